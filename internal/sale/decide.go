package sale

import (
	"errors"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// A Decision is the result of judging a batch.
type Decision struct {
	Outcomes []Outcome // one for each command
	Writes   Writes
	// Shortage is empty unless the snapshot has overdue holds.
	Shortage Shortage
}

// Decide judges a batch of commands, in order, against a snapshot that answers [QueryFor]. The
// event must have the same fence as the snapshot. If their lane moves stock, no release may be due.
func Decide(e *event.Event, s *Snapshot, commands []Command) Decision {
	d := &decider{
		event:    e,
		Snapshot: s,
		changed:  make(map[Key]bool, len(commands)),
		tally:    newTally(e, s, len(commands)),
		seating:  newSeating(e, s, len(commands)),
		unserved: unservedOrders(e, s),
		writes:   Writes{Stamp: s.Now},
	}
	outcomes := make([]Outcome, len(commands))
	for i, c := range commands {
		outcomes[i] = d.decide(c)
	}
	for _, r := range d.writes.Reservations {
		r.UpdateTime = d.writes.Stamp
	}
	d.writes.sort()
	d.tally.addTo(&d.writes)
	d.writes.Seats = d.seating.changes()
	return Decision{Outcomes: outcomes, Writes: d.writes, Shortage: d.shortage()}
}

// A decider holds what one batch has decided so far.
type decider struct {
	event *event.Event
	*Snapshot
	changed  map[Key]bool // reservations and check-ins
	tally    *tally
	seating  *seating
	unserved []unserved
	current  Command // as it was given, with any wrapper around it
	writes   Writes

	shortResources []string
	shortSubjects  []Subject
}

func (d *decider) decide(c Command) Outcome {
	d.current = c
	if d.writes.Weight >= MaxWeight {
		return d.later()
	}
	for _, key := range c.Keys() {
		switch r := d.Reservations[key.ID]; {
		case d.changed[key]:
			// A batch changes a reservation at most once. That keeps its versions consecutive,
			// which the write relies on.
			return d.later()
		case key.Kind != ReservationKey, r == nil:
		case r.Damaged(d.event):
			return refuse(reason.Errorf(reason.Internal, "reservation %q is damaged in the database; run an audit", r.ID))
		case r.overdue(d.Now):
			return d.expire(r)
		}
	}
	return c.decide(d)
}

// later puts off the current command until this batch has committed.
func (d *decider) later() Outcome { return Outcome{Next: d.current, AfterCommit: true} }

// save writes the next versions of reservations, and all that follows from them for the stock, the seats, the allowances
// and the serials. The command answers with the first.
func (d *decider) save(next ...*Reservation) Outcome {
	d.tally.apply(d.effectOf(next...))
	for _, r := range next {
		d.seating.count(r, 1)
		d.seating.count(d.Reservations[r.ID], -1)
		if r.Version == 0 {
			r.CreateTime = d.Now
			r.Deadline = latest(r.Deadline, d.Now)
		}
		r.Version++
		d.changed[Key{ReservationKey, r.ID}] = true
		d.writes.add(r)
	}
	return Outcome{Result: Result{Reservation: next[0]}, AfterCommit: true}
}

// sell saves r as confirmed.
func (d *decider) sell(r *Reservation) Outcome {
	r.State, r.ConfirmTime = Confirmed, d.Now
	d.issue(r.Items)
	return d.save(r)
}

// ErrOldFormat refuses a command until its event has been upgraded. The purchase path does that, and runs the
// command again.
var ErrOldFormat = reason.Errorf(reason.Overloaded, "the event's stored format is being upgraded, and this call did nothing; try again")

// needFormat2 is for a command that stores something which the first release doesn't know.
func (d *decider) needFormat2() *reason.Error {
	if d.event.Format < event.Format2 {
		return ErrOldFormat
	}
	return nil
}

func replay(r *Reservation) Outcome { return Outcome{Result: Result{Reservation: r, Replayed: true}} }

func refuse(err *reason.Error) Outcome { return Outcome{Err: err} }

// refusal returns the error that [refuse] was given, or nil.
func (o Outcome) refusal() *reason.Error {
	err, _ := errors.AsType[*reason.Error](o.Err)
	return err
}

func unchanged(r *Reservation) Outcome { return Outcome{Result: Result{Reservation: r}} }

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
