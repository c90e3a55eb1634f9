package sale

import (
	"errors"
	"slices"
	"strings"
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
// event must have the same fence as the snapshot, and no release may be due.
func Decide(e *event.Event, s *Snapshot, commands []Command) Decision {
	d := &decider{
		event:    e,
		Snapshot: s,
		changed:  make(map[string]bool, len(commands)),
		tally:    newTally(e, s, len(commands)),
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
	slices.SortFunc(d.writes.Reservations, func(a, b *Reservation) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(d.writes.Returns, func(a, b *Return) int { return a.compare(b.ReturnKey) })
	d.tally.addTo(&d.writes)
	return Decision{Outcomes: outcomes, Writes: d.writes, Shortage: d.shortage()}
}

// A decider holds what one batch has decided so far.
type decider struct {
	event *event.Event
	*Snapshot
	changed  map[string]bool // by reservation
	tally    *tally
	unserved []unserved
	current  Command // as it was given, with any wrapper around it
	writes   Writes

	shortResources, shortUsers []string
}

func (d *decider) decide(c Command) Outcome {
	d.current = c
	for _, key := range c.Keys() {
		if key.Kind != ReservationKey {
			continue
		}
		switch r := d.Reservations[key.ID]; {
		case d.changed[key.ID]:
			// A batch changes a reservation at most once. That keeps its versions consecutive,
			// which the write relies on.
			return d.later()
		case r == nil:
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

// save writes r as the next version of its reservation.
func (d *decider) save(r *Reservation) Outcome {
	if r.Version == 0 {
		r.CreateTime = d.Now
		r.Deadline = latest(r.Deadline, d.Now)
	}
	r.Version++
	d.writes.Stamp = latest(d.writes.Stamp, r.UpdateTime.Add(time.Microsecond))
	d.changed[r.ID] = true
	d.writes.Reservations = append(d.writes.Reservations, r)
	return Outcome{Result: Result{Reservation: r}, AfterCommit: true}
}

// sell writes r as confirmed.
func (d *decider) sell(r Reservation) Outcome {
	r.State, r.ConfirmTime = Confirmed, d.Now
	return d.save(&r)
}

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
