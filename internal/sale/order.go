package sale

import (
	"cmp"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// takeOrder judges a new order, direct or queued, and holds or sells it. It leaves order as it is.
func (d *decider) takeOrder(order *Reservation, position int64) Outcome {
	if err := d.checkNewOrder(order); err != nil {
		return refuse(err)
	}
	taken := d.holding(order)
	claim := d.claimOf(order.Override, position, taken)
	claim.seats = d.seating.seatOrder(taken.Items, nil)
	if order.Override {
		if err := d.checkStalledWaiters(claim); err != nil {
			return refuse(err)
		}
	}
	if outcome, ok := d.grant(claim); !ok {
		return outcome
	}
	if order.SellAtOnce {
		return d.sell(taken)
	}
	if order.State == Queued {
		taken.HoldStart = d.Now
	}
	taken.Deadline = d.event.HoldUntil(d.Now, d.Now, order.HoldTTL)
	return d.save(taken)
}

// holding returns an order as it would be with its tickets held. The order must have passed [checkBasket].
func (d *decider) holding(order *Reservation) *Reservation {
	held := *order
	held.State, held.Items, held.Change = Held, asTaken(d.event, order.Items), Change{Kind: ReservedChange}
	return &held
}

// reject saves an order as refused, for a caller who is no longer there to be told.
func (d *decider) reject(order *Reservation, refusal *reason.Error) Outcome {
	order.State, order.Reason, order.Change = Rejected, refusal.Reason, Change{Kind: RejectedChange}
	return d.save(order)
}

func (d *decider) checkNewOrder(order *Reservation) *reason.Error {
	if err := cmp.Or(checkBasket(d.event, order.Items), d.checkCode(order.Code)); err != nil || order.Override {
		return err
	}
	return cmp.Or(checkOpen(d.event, order.Items, d.Now), checkOrderSize(d.event, order.Items))
}

// CheckOrder says why the event's settings rule out a new order for items at now. It
// looks at neither the stock nor what the buyer already has.
func CheckOrder(e *event.Event, items Basket, now time.Time) *reason.Error {
	if err := checkBasket(e, items); err != nil {
		return err
	}
	return cmp.Or(checkOpen(e, items, now), checkOrderSize(e, items))
}

// checkBasket says why no order can have items, whatever the time, and even with an override.
func checkBasket(e *event.Event, items Basket) *reason.Error {
	if err := checkTickets(e, items); err != nil {
		return err
	}
	return checkIssuable(e, items)
}

// checkIssuable says what is wrong with the holders, the seats or the number of issued tickets. The items' tickets must exist.
func checkIssuable(e *event.Event, items Basket) *reason.Error {
	return cmp.Or(checkHolders(e, "items", items), checkSeatNames(e, "items", items), checkIssuedCount(e, nil, items))
}

func checkTickets(e *event.Event, items Basket) *reason.Error {
	for _, item := range items {
		if e.Ticket(item.Ticket) == nil {
			return e.NoSuchTicket(item.Ticket)
		}
	}
	return nil
}

// checkOpen says why a new order for items can't be placed at now. The items' tickets must exist.
// Each cause is checked for every item before the next cause is, so that the errors keep their
// order of precedence.
func checkOpen(e *event.Event, items Basket, now time.Time) *reason.Error {
	for _, item := range items {
		if err := checkAllocation(e, item, now); err != nil {
			return err
		}
	}
	for _, item := range items {
		if start := e.Opening(e.Ticket(item.Ticket), item.Allocation); now.Before(start) {
			return reason.Errorf(reason.SaleNotStarted, "the sale of ticket %q starts at %s", item.Ticket, event.FormatTime(start)).
				With("ticket_id", item.Ticket).With("sale_start_time", event.FormatTime(start))
		}
	}
	for _, item := range items {
		if t := e.Ticket(item.Ticket); e.ClosedAt(t, now) {
			end := e.Closing(t)
			return reason.Errorf(reason.SaleEnded, "the sale of ticket %q ended at %s", item.Ticket, event.FormatTime(end)).
				With("ticket_id", item.Ticket).With("sale_end_time", event.FormatTime(end))
		}
	}
	for _, item := range items {
		if e.Paused {
			return reason.Errorf(reason.SalePaused, "the sale of event %q is paused; try again later", e.ID)
		}
		if e.Ticket(item.Ticket).Paused {
			return reason.Errorf(reason.SalePaused, "the sale of ticket %q is paused; try again later", item.Ticket).
				With("ticket_id", item.Ticket)
		}
	}
	return nil
}

func checkOrderSize(e *event.Event, items Basket) *reason.Error {
	for _, item := range items {
		if limit := e.Ticket(item.Ticket).MaxPerOrder; limit > 0 && item.Quantity > limit {
			return reason.Errorf(reason.OrderLimit,
				"ticket %q is limited to %d per order, and the order asks for %d", item.Ticket, limit, item.Quantity).
				With("ticket_id", item.Ticket).WithCount("limit", limit)
		}
	}
	return nil
}
