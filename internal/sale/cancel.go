package sale

import (
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// Cancel ends an order that has not been sold.
type Cancel struct {
	ID           string
	AllowMissing bool
}

func (c Cancel) Keys() []Key              { return reservationKeys(c.ID) }
func (Cancel) Lane() Lane                 { return GiveLane }
func (Cancel) reads(*event.Event, *Query) {}

func (c Cancel) decide(d *decider) Outcome {
	r := d.Reservations[c.ID]
	switch {
	case r == nil && c.AllowMissing:
		return d.save(&Reservation{ID: c.ID, State: Cancelled, Change: Change{Kind: CancelledChange}})
	case r == nil:
		return refuse(reason.NoSuchReservation(c.ID))
	case r.State == Cancelled, r.State == Rejected:
		return unchanged(r)
	case r.State == Confirmed, r.State == Returned:
		return refuse(r.refusal())
	}
	cancelled := r.next(CancelledChange)
	switch r.State {
	case Held:
		cancelled.Change.Removed = r.Items
	case Queued:
		d.dequeue(r)
		cancelled.Deadline = d.Now
	default:
	}
	cancelled.State = Cancelled
	return d.save(cancelled)
}
