package sale

import (
	"fmt"

	"github.com/stockshard/stockshard/internal/event"
)

// Void ends an order in whatever way its state allows. Tickets go back on sale, except those that have been used.
type Void struct{ ID string }

func (c Void) Keys() []Key              { return reservationKeys(c.ID) }
func (Void) Lane() Lane                 { return GiveLane }
func (Void) reads(*event.Event, *Query) {}

func (c Void) decide(d *decider) Outcome {
	r := d.Reservations[c.ID]
	switch {
	case r == nil, r.Final():
		return unchanged(r)
	case r.State != Confirmed:
		return Cancel{ID: c.ID}.decide(d)
	}
	// No caller's id begins with a space, and no other change has this version.
	refund := ReturnTickets{RequestKey: RequestKey{c.ID, fmt.Sprintf(" void %d", r.Version)}}
	for ticket, t := range r.Items.Issued() {
		if !t.Revoked && len(t.CheckIns) > 0 {
			refund.Items = refund.Items.with(Item{Ticket: ticket, Quantity: 1, Issued: []IssuedTicket{{Serial: t.Serial}}})
		}
	}
	refund.WriteOff = refund.Items != nil
	outcome := refund.putBack(d, r)
	if outcome.Err == nil && refund.WriteOff {
		return d.later() // The next batch returns the rest.
	}
	return outcome
}
