package sale

import (
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Purge deletes an order that ended without a sale, unless it has changed since a given time.
type Purge struct {
	ID    string
	Since time.Time
}

func (c Purge) Keys() []Key              { return reservationKeys(c.ID) }
func (Purge) Lane() Lane                 { return KeepLane }
func (Purge) reads(*event.Event, *Query) {}

// decide saves one last version, which names nobody. That guards the deletion against a concurrent change, and tells
// the feed's readers to forget the order.
func (c Purge) decide(d *decider) Outcome {
	r := d.Reservations[c.ID]
	if r == nil || !r.abandoned() || r.UpdateTime.After(c.Since) {
		return Outcome{}
	}
	last := r.next(PurgedChange)
	last.User, last.Items, last.Details = "", nil, Details{}
	if last.State == Expired {
		last.State = Cancelled // It can no longer be reacquired.
	}
	d.writes.Purged = append(d.writes.Purged, r.ID)
	return d.save(last)
}

func (r *Reservation) abandoned() bool {
	return r.State == Expired || r.State == Cancelled || r.State == Rejected
}
