package sale

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// A tally tracks the stock and allowances that one batch takes and gives back. What a batch gives
// back is not offered to its other orders, but only to those of later batches.
type tally struct {
	event      *event.Event
	allowances map[Subject][]Allowance // as read
	stock      map[string]int64        // as read

	taken     map[string]int64 // by resource
	net       map[string]int64 // by resource
	fromShare map[string]int64 // by resource
	uses      map[Subject][]allowanceTally
	lapses    []event.Entry
}

// An allowanceTally is the batch's effect on one allowance.
type allowanceTally struct {
	AllowanceKey
	taken, given int64
	// room is how much other batches may add before a limit that this batch has relied on would be broken.
	room int64
}

// unlimited is the room of an allowance that guards no limit.
const unlimited = math.MaxInt64

// A view says whether a check counts what the batch has taken so far.
type view bool

const (
	snapshotOnly view = false
	withBatch    view = true
)

func newTally(e *event.Event, s *Snapshot, commands int) *tally {
	return &tally{
		event:      e,
		allowances: s.Allowances,
		stock:      s.Totals(),
		taken:      make(map[string]int64),
		net:        make(map[string]int64),
		fromShare:  make(map[string]int64),
		uses:       make(map[Subject][]allowanceTally, commands),
	}
}

// check says why the limits, the stock or the seats rule out a claim.
func (t *tally) check(c claim, v view) *reason.Error {
	if _, err := t.checkLimits(c, v); err != nil {
		return err
	}
	if err := c.seats.in(v); err != nil && err.Reason == reason.SeatTaken {
		return err
	}
	return cmp.Or(t.checkStock(c.effect, v), c.seats.in(v))
}

// checkLimits returns the first of the limits that a claim would break, and the refusal.
func (t *tally) checkLimits(c claim, v view) (limit, *reason.Error) {
	for _, l := range c.limits {
		if rise, used := l.rise(t.event, c.effect), t.usedUnder(l, v); rise > 0 && used+rise > l.most && !c.override {
			return l, l.refusal(used, rise)
		}
	}
	return limit{}, nil
}

func (t *tally) checkStock(ef effect, v view) *reason.Error {
	// Lines of one basket may draw on the same pool, and an amendment may use what it gives back itself.
	wanted := make(map[string]int64)
	for id, units := range ef.moves(t.event) {
		wanted[id] += min(0, units)
	}
	left := func(id string) int64 {
		if v == withBatch {
			return t.stock[id] - wanted[id] - t.taken[id]
		}
		return t.stock[id] - wanted[id]
	}
	for _, c := range ef.tickets {
		if c.taken < 0 {
			continue
		}
		ticket := t.event.Ticket(c.ticket)
		available, scarcest := ticket.Available(func(id string) int64 { return left(t.event.StockFor(id, c.origin)) })
		if available < c.taken {
			err := reason.Errorf(reason.SoldOut, "ticket %q has %d left, and the order asks for %d", ticket.ID, available, c.taken).
				With("ticket_id", ticket.ID).WithCount("available", available)
			if scarcest != ticket.ID {
				return err.With("pool_id", scarcest)
			}
			return err
		}
		for id, units := range ticket.Resources {
			wanted[t.event.StockFor(id, c.origin)] += units * c.taken
		}
	}
	return nil
}

// leftOrUnknown returns what is left of a resource after the batch's takes. A resource that was not
// read counts as unlimited.
func (t *tally) leftOrUnknown(resource string) int64 {
	units, read := t.stock[resource]
	if !read {
		return math.MaxInt64
	}
	return units - t.taken[resource]
}

func (t *tally) usedUnder(l limit, v view) int64 {
	return t.sum(l.subject, v, func(key AllowanceKey) bool { return l.covers(t.event, key) })
}

func (t *tally) used(key AllowanceKey, v view) int64 {
	return t.sum(key.Subject, v, func(other AllowanceKey) bool { return other == key })
}

// sum adds up those of a subject's allowances that match.
func (t *tally) sum(subject Subject, v view, match func(AllowanceKey) bool) (used int64) {
	for _, a := range t.allowances[subject] {
		if match(a.AllowanceKey) {
			used += a.Used
		}
	}
	if v == withBatch {
		for _, u := range t.uses[subject] {
			if match(u.AllowanceKey) {
				used += u.taken
			}
		}
	}
	return used
}

// guard has the database enforce the limits on a claim that has passed check, and has yet to be applied. An override
// sets no cap, but raises the guards, so that concurrent orders notice it.
func (t *tally) guard(c claim) {
	counted := make(map[Subject]int64) // what this claim has added to each subject's GuardScope
	for _, l := range c.limits {
		rise := l.rise(t.event, c.effect)
		if rise <= 0 {
			continue
		}
		use := t.use(l.guard())
		if !c.override {
			use.room = min(use.room, l.most-t.usedUnder(l, withBatch)-rise)
		}
		// The event's and the pools' limits share one row, so it rises by the largest of their rises, not by their sum.
		if more := rise - counted[l.subject]; use.Scope == GuardScope && more > 0 {
			use.taken, counted[l.subject] = use.taken+more, rise
		}
	}
}

// apply records an effect.
func (t *tally) apply(ef effect) {
	for _, c := range ef.counts {
		use := t.use(c.AllowanceKey)
		use.taken, use.given = use.taken+max(0, c.n), use.given+max(0, -c.n)
	}
	needs := make(map[string]int64)
	for id, units := range ef.moves(t.event) {
		needs[id] += units
	}
	for id, units := range needs {
		if units != 0 {
			t.taken[id] += max(0, units)
			t.net[id] -= units
		}
	}
	for _, c := range ef.tickets {
		t.addLapses(c)
	}
}

func (t *tally) addLapses(c ticketChange) {
	for id, units := range t.event.Ticket(c.ticket).Resources {
		entry := event.Entry{Resource: id, Kind: event.LapseEntry, Units: units * c.lapsed(t.event, id)}
		if id == c.ticket && c.closed(t.event) {
			entry.Period = c.period // Mending takes any day that a lapse names to have closed, so a write-off names none.
		}
		if entry.Units > 0 {
			t.lapses = append(t.lapses, entry)
		}
	}
}

// preferShare marks items that were just taken as ones that Redis had deducted.
func (t *tally) preferShare(items Basket) {
	for _, item := range items {
		t.fromShare[item.Ticket] += item.Quantity
	}
}

// use returns the batch's use of an allowance. The result is valid until the next call.
func (t *tally) use(key AllowanceKey) *allowanceTally {
	uses := t.uses[key.Subject]
	i := slices.IndexFunc(uses, func(u allowanceTally) bool { return u.AllowanceKey == key })
	if i < 0 {
		i, uses = len(uses), append(uses, allowanceTally{AllowanceKey: key, room: unlimited})
		t.uses[key.Subject] = uses
	}
	return &uses[i]
}

func (t *tally) addTo(w *Writes) {
	w.Allowances = slices.Grow(w.Allowances, len(t.uses))
	for _, uses := range t.uses {
		for _, u := range uses {
			change := AllowanceChange{AllowanceKey: u.AllowanceKey, Units: u.taken - u.given}
			if u.room != unlimited {
				change.Cap = t.used(u.AllowanceKey, withBatch) + u.room
			}
			if change.Units != 0 {
				w.Allowances = append(w.Allowances, change)
			}
		}
	}
	slices.SortFunc(w.Allowances, func(a, b AllowanceChange) int { return a.Compare(b.AllowanceKey) })
	for _, id := range slices.Sorted(maps.Keys(t.net)) {
		w.Stock = append(w.Stock, StockChange{Resource: id, Units: t.net[id], FromShare: t.fromShare[id]})
	}
	w.Ledger = t.lapses
	w.LocksFence = w.LocksFence || len(t.lapses) > 0 // The settings say which resources the tickets lapse in.
}
