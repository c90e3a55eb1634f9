package sale

import "github.com/stockshard/stockshard/internal/event"

// Expire ends a hold if it is overdue. [Decide] does that before it runs any command, so this
// command has nothing more to do.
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
	expired := r.next(ExpiredChange)
	expired.State = Expired
	d.save(expired)
	return d.later()
}

// expireFirst wraps a command whose own lane can't move stock. It takes the command to the give
// lane, where its hold is expired, and then sends it back to its own lane.
type expireFirst struct{ Command }

func (expireFirst) Lane() Lane { return GiveLane }

func (c expireFirst) decide(*decider) Outcome { return Outcome{Next: c.Command} }
