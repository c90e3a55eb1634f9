package sale

import (
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

// StoreAccepted writes to MySQL an order that Redis has accepted. It is a [Reserve] that
// takes from the hot share first, and whose refusal is stored, because its caller has gone.
type StoreAccepted struct {
	Reserve
	WaitTTL time.Duration
	// Epoch is the epoch of the event that the order was accepted for. That event may since have
	// been deleted, and its id used again.
	Epoch int64
}

func (c *StoreAccepted) decide(d *decider) Outcome {
	if c.Epoch != d.event.Epoch {
		return refuse(reason.NoSuchEvent(d.event.ID))
	}
	outcome := c.Reserve.decide(d)
	switch refusal := outcome.refusal(); {
	case d.Reservations[c.ID] != nil: // It is a repeat.
		return outcome
	case outcome.Reservation != nil:
		d.tally.preferShare(c.Items)
		return outcome
	case refusal == nil: // It is decided in a later batch.
		return outcome
	case c.WaitTTL > 0 && worthWaitingOut(refusal.Reason):
		return Outcome{Next: &Submit{Reserve: c.Reserve, WaitTTL: c.WaitTTL}}
	default:
		return d.reject(c.reservation(), refusal)
	}
}
