package sale

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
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
	reads(e *event.Event, q *Query)
	// decide is given the reservation as stored, or nil. It is never overdue, and
	// no earlier command of the batch has changed it.
	decide(d *decider, r *Reservation) Outcome
}

// A Lane groups commands by what they do to stock, so that those which need no
// stock row never wait for one.
type Lane uint8

// The lanes.
const (
	Keeps  Lane = iota // touches no stock
	Gives              // may put stock back
	Takes              // may take stock
	Queues             // joins the line, and touches no stock
	Serves             // takes stock for the line first, one batch at a time
)

// MovesStock reports whether the lane's batches may write stock rows.
func (l Lane) MovesStock() bool { return l != Keeps && l != Queues }

func (l Lane) String() string { return [...]string{"keep", "give", "take", "queue", "serve"}[l] }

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
func Decide(e *event.Event, s *Snapshot, commands []Command) ([]Outcome, Writes) {
	d := &decider{
		event:    e,
		Snapshot: s,
		changed:  make(map[string]bool, len(commands)),
		tally:    newTally(e, s, len(commands)),
		rivals:   rivals(e, s),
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
	slices.SortFunc(d.writes.Returns, func(a, b *Return) int { return a.Compare(b.ReturnKey) })
	d.tally.addTo(&d.writes)
	return outcomes, d.writes
}

type decider struct {
	event *event.Event
	*Snapshot
	changed map[string]bool // by reservation
	tally   *tally
	rivals  []rival
	current Command // as it was given, wrappers and all
	writes  Writes
}

func (d *decider) decide(c Command) Outcome {
	d.current = c
	r := d.Reservations[c.Reservation()]
	switch {
	case d.changed[c.Reservation()]:
		// One change per batch keeps versions consecutive, which the write relies on.
		return Outcome{Next: c, AfterCommit: true}
	case r == nil:
	case !Sound(d.event, r):
		return refuse(reason.Errorf(reason.Internal, "reservation %q is damaged in the database; run an audit", r.ID))
	case r.overdue(d.Now) && !c.Lane().MovesStock():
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

// place judges a new order, direct or queued, and holds or sells it.
func (d *decider) place(order *Reservation, position int64) Outcome {
	if err := checkTickets(d.event, order.Items); err != nil {
		return refuse(err)
	}
	if err := cmp.Or(checkOpen(d.event, order.Items, d.Now), checkOrderSize(d.event, order.Items)); err != nil {
		return refuse(err)
	}
	items, outcome := d.take(order.User, order.Items, position)
	if items == nil {
		return outcome
	}
	order.Items = items
	if order.SellAtOnce {
		return d.sell(*order)
	}
	if order.State == Queued {
		order.HoldStart = d.Now
	}
	order.State, order.Deadline = Held, d.event.HoldUntil(d.Now, d.Now, order.HoldTTL)
	return d.save(order)
}

// take sets items aside for user, and returns them as they were taken. If it
// can't, it returns nil and the outcome of the current command.
func (d *decider) take(user string, items Basket, position int64) (Basket, Outcome) {
	if d.tally.check(user, items, withBatch) != nil {
		if err := d.tally.check(user, items, snapshotOnly); err != nil {
			return nil, refuse(err)
		}
		// Only this batch's winners are in the way. They may yet fail, and stock may
		// come back before they commit, so a refusal might never have been true.
		return nil, Outcome{Next: d.current, AfterCommit: true}
	}
	switch {
	case !d.behind(items, position):
		return d.tally.take(user, items), Outcome{}
	case position == math.MaxInt64:
		return nil, Outcome{Next: inLine{d.current, d.end()}}
	}
	return nil, Outcome{Next: d.current, AfterCommit: !d.writes.Empty()}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func refuse(err *reason.Error) Outcome { return Outcome{Err: err} }

func unchanged(r *Reservation) Outcome { return Outcome{Result: Result{Reservation: r}} }

// Sound reports whether a stored reservation can be acted on. Only an edit by hand
// makes one that can't, and it must not fail the rest of its batch.
func Sound(e *event.Event, r *Reservation) bool {
	return !r.Unreadable && !slices.ContainsFunc(r.Items, func(item Item) bool {
		if e.Ticket(item.Ticket) == nil && (reason.CheckName("", item.Ticket) != nil || (r.Live() && item.Kept() > 0)) {
			return true
		}
		return item.Quantity < 1 || item.Returned < 0 || item.Kept() < 0
	})
}
