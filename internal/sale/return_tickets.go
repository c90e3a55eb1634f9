package sale

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// ReturnTickets puts sold tickets back.
type ReturnTickets struct {
	ReturnKey
	Items Basket // nil means all that the buyer still has
}

func (c ReturnTickets) Keys() []Key                    { return reservationKeys(c.Reservation) }
func (ReturnTickets) Lane() Lane                       { return GiveLane }
func (c ReturnTickets) reads(_ *event.Event, q *Query) { q.Returns = append(q.Returns, c.ReturnKey) }

func (c ReturnTickets) decide(d *decider) Outcome {
	r := d.Reservations[c.Reservation]
	all, earlier := c.Items == nil, d.Returns[c.ReturnKey]
	if r != nil && earlier != nil && earlier.All == all && (all || earlier.Items.sameOrder(c.Items)) {
		return Outcome{Result: Result{Reservation: r, Returned: earlier.Items, Replayed: true}}
	}
	if err := checkTickets(d.event, c.Items); err != nil {
		return refuse(err)
	}
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.Reservation))
	case earlier != nil:
		return refuse(reason.Errorf(reason.IDReused, "return %q exists with other items; a new return needs a new id", c.ID).
			With("return_id", c.ID))
	case r.State == Returned:
		return refuse(reason.Errorf(reason.ReturnExceedsSold, "every ticket of reservation %q has been returned", r.ID))
	case r.State != Confirmed:
		return refuse(r.notConfirmed())
	}
	return c.putBack(d, r)
}

// putBack returns tickets of a confirmed reservation, if it still has them.
func (c ReturnTickets) putBack(d *decider, r *Reservation) Outcome {
	all, items := c.Items == nil, slices.Clone(c.Items)
	if all {
		items = r.Items.Kept()
	}
	after := *r
	after.Items = slices.Clone(r.Items)
	for i, item := range items {
		sold := cmp.Or(after.Items.Find(item.Ticket), &Item{})
		if item.Quantity > sold.Kept() {
			return refuse(reason.Errorf(reason.ReturnExceedsSold,
				"reservation %q has %d of ticket %q to return, not %d", r.ID, sold.Kept(), item.Ticket, item.Quantity).
				With("ticket_id", item.Ticket).WithCount("returnable", sold.Kept()))
		}
		sold.Returned += item.Quantity
		items[i].Period = sold.Period
	}
	if len(after.Items.Kept()) == 0 {
		after.State = Returned
	}
	d.tally.give(r.User, items)
	d.writes.Returns = append(d.writes.Returns, &Return{ReturnKey: c.ReturnKey, All: all, Items: items, Time: d.Now})
	outcome := d.save(&after)
	outcome.Returned = items
	return outcome
}

// A ReturnKey identifies a return within an event.
type ReturnKey struct{ Reservation, ID string }

// A Return records tickets that were put back after their sale.
type Return struct {
	ReturnKey
	All   bool
	Items Basket
	Time  time.Time
}

func (k ReturnKey) compare(other ReturnKey) int {
	return cmp.Or(strings.Compare(k.Reservation, other.Reservation), strings.Compare(k.ID, other.ID))
}
