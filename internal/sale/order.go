package sale

import (
	"cmp"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/shard"
)

// takeOrder judges a new order, direct or queued, and holds or sells it.
func (d *decider) takeOrder(order *Reservation, position int64) Outcome {
	if err := CheckOrder(d.event, order.Items, d.Now); err != nil {
		return refuse(err)
	}
	items, outcome := d.take(order.User, order.Items, position)
	if items == nil {
		return outcome
	}
	order.Items = items
	if order.SellAtOnce {
		return d.sell(*order)
	}
	if order.State == Queued {
		order.HoldStart = d.Now
	}
	order.State, order.Deadline = Held, d.event.HoldUntil(d.Now, d.Now, order.HoldTTL)
	return d.save(order)
}

// take sets items aside for user, and returns them as they were taken. If it
// can't, it returns nil and the outcome of the current command.
func (d *decider) take(user string, items Basket, position int64) (Basket, Outcome) {
	if d.tally.check(user, items, withBatch) != nil {
		if err := d.tally.check(user, items, snapshotOnly); err != nil {
			d.noteShortage(user, items, err)
			return nil, refuse(err)
		}
		// Only this batch's winners are in the way. They may yet fail to commit, and stock may come
		// back before they do. A refusal might thus never have been true, so the order is decided
		// again in the next batch.
		return nil, d.later()
	}
	switch jumps := d.wouldJumpQueue(items, position); {
	case jumps && position == behindEveryone:
		return nil, Outcome{Next: d.moveBehindQueue()}
	case jumps:
		return nil, Outcome{Next: d.current, AfterCommit: !d.writes.Empty()}
	case position == behindEveryone && d.needsLockedRow(items):
		return nil, d.later() // The orders that can do without the row must not wait for it too.
	}
	return d.tally.take(user, items), Outcome{}
}

// needsLockedRow reports whether the rows that are not locked hold too little for items.
func (d *decider) needsLockedRow(items Basket) bool {
	return len(d.Locked) > 0 && demandOf(d.event, items).times(func(id string) int64 {
		return max(0, shard.Total(d.Unlocked(id))-d.tally.taken[id])
	}) == 0
}

// CheckOrder says why the event's settings rule out a new order for items at now. It
// looks at neither the stock nor what the buyer already has.
func CheckOrder(e *event.Event, items Basket, now time.Time) *reason.Error {
	if err := checkTickets(e, items); err != nil {
		return err
	}
	return cmp.Or(checkOpen(e, items, now), checkOrderSize(e, items))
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
		if start := e.Opening(e.Ticket(item.Ticket)); now.Before(start) {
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
	if e.Paused {
		return reason.Errorf(reason.SalePaused, "the sale of event %q is paused; try again later", e.ID)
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
