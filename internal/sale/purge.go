package sale

import (
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// PurgeOrder deletes an order that ended without a sale, unless it has changed since a given time.
type PurgeOrder struct {
	ID    string
	Since time.Time
}

func (c PurgeOrder) Keys() []Key              { return reservationKeys(c.ID) }
func (PurgeOrder) Lane() Lane                 { return PurgeLane }
func (PurgeOrder) reads(*event.Event, *Query) {}

// decide saves one last version, which names nobody. That guards the deletion against a concurrent change, and tells
// the feed's readers to forget the order.
func (c PurgeOrder) decide(d *decider) Outcome {
	r := d.Reservations[c.ID]
	if r == nil || !r.abandoned() || r.UpdateTime.After(c.Since) {
		return Outcome{}
	}
	last := r.next(PurgedChange)
	last.User, last.Items, last.Details = "", nil, Details{}
	if last.State == Expired {
		last.State = Cancelled // It can no longer be reacquired.
	}
	if d.writes.Empty() {
		// The id's next order may skip its read, and then has an assumed time. This change must come before it in the feed.
		d.writes.Stamp = d.Now.Add(-ClockSlack)
	}
	d.writes.Purged = append(d.writes.Purged, r.ID)
	return d.save(last)
}

func (r *Reservation) abandoned() bool {
	return r.State == Expired || r.State == Cancelled || r.State == Rejected
}
