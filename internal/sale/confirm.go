package sale

import (
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// Confirm sells a hold.
type Confirm struct {
	ID string
	// Reacquire takes the tickets again if the hold has expired and they are still there.
	Reacquire bool
}

func (c Confirm) Keys() []Key              { return reservationKeys(c.ID) }
func (Confirm) Lane() Lane                 { return KeepLane }
func (Confirm) reads(*event.Event, *Query) {}

func (c Confirm) decide(d *decider) Outcome {
	r := d.Reservations[c.ID]
	switch {
	case r == nil:
		return refuse(reason.NoSuchReservation(c.ID))
	case r.State == Held:
		return d.sell(r.next(ConfirmedChange))
	case r.State == Confirmed, r.State == Returned:
		return unchanged(r)
	case r.State == Expired && c.Reacquire:
		return Outcome{Next: reacquire{r}}
	}
	return refuse(r.refusal())
}
