package sale

import "github.com/stockshard/stockshard/internal/event"

// Expire ends a hold if it is overdue. [Decide] does that before any command's own work,
// so this command has none.
type Expire struct{ ID string }

func (c Expire) Keys() []Key              { return reservationKeys(c.ID) }
func (Expire) Lane() Lane                 { return GiveLane }
func (Expire) reads(*event.Event, *Query) {}

func (c Expire) decide(d *decider) Outcome { return unchanged(d.Reservations[c.ID]) }

// expire ends an overdue hold that the current command has met. The command runs again
// afterwards, so that nobody is told of an expiry before it has committed.
func (d *decider) expire(r *Reservation) Outcome {
	if !d.current.Lane().MovesStock() {
		return Outcome{Next: expireFirst{d.current}}
	}
	d.tally.give(r.User, r.Items)
	expired := *r
	expired.State = Expired
	d.save(&expired)
	return d.later()
}

// expireFirst takes a command that moves no stock through the lane that can expire its
// hold, and then back to its own.
type expireFirst struct{ Command }

func (expireFirst) Lane() Lane { return GiveLane }

func (c expireFirst) decide(*decider) Outcome { return Outcome{Next: c.Command} }
