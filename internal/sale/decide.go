package sale

import (
	"slices"
	"strings"
)

// A Command asks for a change to one reservation.
type Command interface {
	// Reservation returns the id of the reservation.
	Reservation() string
	// Buyer returns the user whose allowances it may raise, if any.
	Buyer() string
	// Lane says which commands it is batched with.
	Lane() Lane

	// reads adds to q what the command needs beside its reservation.
	reads(e *Event, q *Query)
	// decide is given the reservation as stored, or nil. It is never overdue, and
	// no earlier command of the batch has changed it.
	decide(d *decider, r *Reservation) Outcome
}

// A Lane groups commands by what they do to stock, so that those which need no
// stock row never wait for one.
type Lane uint8

// The lanes.
const (
	Keeps Lane = iota // touches no stock
	Gives             // may put stock back
	Takes             // may take stock
)

func (l Lane) String() string { return [...]string{"keep", "give", "take"}[l] }

// An Outcome is what became of a command in one batch.
type Outcome struct {
	Result
	Err error
	// Next, if set, means that there is no answer yet. It runs in a later batch.
	Next Command
	// AfterCommit means that the outcome holds only once the batch has committed.
	// Otherwise it follows from the snapshot alone, whatever the batch's fate.
	AfterCommit bool
}

// A Result is a command's answer when it succeeds.
type Result struct {
	Reservation *Reservation
	Replayed    bool
	Returned    Basket
}

// Decide judges a batch of commands, in order, against a snapshot that answers
// [QueryFor]. The event must have the snapshot's fence and no release due.
func Decide(e *Event, s *Snapshot, commands []Command) ([]Outcome, Writes) {
	d := &decider{
		event:    e,
		Snapshot: s,
		changed:  make(map[string]bool, len(commands)),
		tally:    newTally(e, s, len(commands)),
	}
	outcomes := make([]Outcome, len(commands))
	for i, c := range commands {
		outcomes[i] = d.decide(c)
	}
	slices.SortFunc(d.writes.Reservations, func(a, b *Reservation) int { return strings.Compare(a.ID, b.ID) })
	slices.SortFunc(d.writes.Returns, func(a, b *Return) int { return a.compare(b.ReturnKey) })
	d.tally.addTo(&d.writes)
	return outcomes, d.writes
}

type decider struct {
	event *Event
	*Snapshot
	changed map[string]bool // by reservation
	tally   *tally
	writes  Writes
}

func (d *decider) decide(c Command) Outcome {
	r := d.Reservations[c.Reservation()]
	switch {
	case d.changed[c.Reservation()]:
		// One change per batch keeps versions consecutive, which the write relies on.
		return Outcome{Next: c, AfterCommit: true}
	case r == nil:
	case !d.event.sound(r):
		return refuse(Errorf(Internal, "reservation %q is damaged in the database; run an audit", r.ID))
	case r.overdue(d.Now) && c.Lane() == Keeps:
		return Outcome{Next: expireFirst{c}}
	case r.overdue(d.Now):
		// Nobody is told of an expiry before it has committed.
		d.tally.give(r.User, r.Items)
		expired := *r
		expired.State = Expired
		d.save(&expired)
		return Outcome{Next: c, AfterCommit: true}
	}
	return c.decide(d, r)
}

// save writes r as the next version of its reservation.
func (d *decider) save(r *Reservation) Outcome {
	if r.Version == 0 {
		r.CreateTime = d.Now
		r.Deadline = latest(r.Deadline, d.Now)
	}
	r.Version++
	r.UpdateTime = d.Now
	d.changed[r.ID] = true
	d.writes.Reservations = append(d.writes.Reservations, r)
	return Outcome{Result: Result{Reservation: r}, AfterCommit: true}
}

// sell writes r as confirmed.
func (d *decider) sell(r Reservation) Outcome {
	r.State, r.ConfirmTime = Confirmed, d.Now
	return d.save(&r)
}

// take sets items aside for user, and returns them as they were taken. If it
// can't, it returns nil and the outcome for c.
func (d *decider) take(c Command, user string, items Basket) (Basket, Outcome) {
	if d.tally.check(user, items, withBatch) == nil {
		return d.tally.take(user, items), Outcome{}
	}
	if err := d.tally.check(user, items, snapshotOnly); err != nil {
		return nil, refuse(err)
	}
	// Only this batch's winners are in the way. They may yet fail, and stock may
	// come back before they commit, so a refusal might never have been true.
	return nil, Outcome{Next: c, AfterCommit: true}
}

func refuse(err *Error) Outcome { return Outcome{Err: err} }

func unchanged(r *Reservation) Outcome { return Outcome{Result: Result{Reservation: r}} }

// sound reports whether a stored reservation can be acted on. Only an edit by hand
// makes one that can't, and it must not fail the rest of its batch.
func (e *Event) sound(r *Reservation) bool {
	return !r.Unreadable && !slices.ContainsFunc(r.Items, func(item Item) bool {
		if e.tickets[item.Ticket] == nil && (CheckName("", item.Ticket) != nil || (r.live() && item.kept() > 0)) {
			return true
		}
		return item.Quantity < 1 || item.Returned < 0 || item.kept() < 0
	})
}
