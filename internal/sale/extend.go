package sale

import (
	"cmp"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// Extend moves a hold's deadline later.
type Extend struct {
	ID      string
	HoldTTL time.Duration // 0 means the event's
}

func (c Extend) Keys() []Key              { return reservationKeys(c.ID) }
func (Extend) Lane() Lane                 { return KeepLane }
func (Extend) reads(*event.Event, *Query) {}

func (c Extend) decide(d *decider) Outcome {
	r := d.Reservations[c.ID]
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.ID))
	case r.State != Held:
		return refuse(r.refusal())
	}
	extended := r.next(ExtendedChange)
	extended.Deadline = d.event.HoldUntil(latest(r.CreateTime, r.HoldStart), d.Now, c.HoldTTL)
	outcome := unchanged(r)
	if extended.Deadline.After(r.Deadline) {
		outcome = d.save(extended)
	}
	outcome.CutShort = outcome.Reservation.Deadline.Sub(d.Now) < cmp.Or(c.HoldTTL, d.event.HoldTTL).Truncate(time.Microsecond)
	return outcome
}
