package sale

import (
	"maps"
	"math"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// A tally tracks the stock and allowances that one batch takes and gives back. What a batch gives
// back is not offered to its own orders, but only to those of later batches.
type tally struct {
	event      *event.Event
	allowances map[string][]Allowance // as read
	stock      map[string]int64       // as read

	taken     map[string]int64 // by resource
	net       map[string]int64 // by resource
	fromShare map[string]int64 // by resource
	uses      map[string][]allowanceUse
	lapses    []event.Entry
}

// An allowanceUse is the batch's effect on one allowance.
type allowanceUse struct {
	AllowanceKey
	taken, given, limit int64
}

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
		uses:       make(map[string][]allowanceUse, commands),
	}
}

// check says why user can't take items, all of which must exist.
func (t *tally) check(user string, items Basket, v view) *reason.Error {
	if err := t.checkLimits(user, items, v); err != nil {
		return err
	}
	return t.checkStock(items, v)
}

func (t *tally) checkLimits(user string, items Basket, v view) *reason.Error {
	var counted int64
	for _, item := range items {
		ticket := t.event.Ticket(item.Ticket)
		for key, limit := range limitsOf(t.event, user, ticket) {
			if limit == 0 {
				continue
			}
			if used := t.used(user, v, func(k AllowanceKey) bool { return k == key }); used+item.Quantity > limit {
				per := "user"
				if key.Period != 0 {
					per = "user and release"
				}
				return reason.Errorf(reason.UserLimit, "ticket %q is limited to %d per %s; this user has %d and asks for %d",
					ticket.ID, limit, per, used, item.Quantity).
					With("ticket_id", ticket.ID).WithCount("limit", limit).WithCount("used", used)
			}
		}
		if !ticket.Exempt {
			counted += item.Quantity
		}
	}
	if limit := t.event.PerUserLimit; limit > 0 && counted > 0 {
		if used := t.used(user, v, t.inEventLimit); used+counted > limit {
			return reason.Errorf(reason.UserLimit, "the event is limited to %d tickets per user; this user has %d and asks for %d",
				limit, used, counted).WithCount("limit", limit).WithCount("used", used)
		}
	}
	return nil
}

func (t *tally) checkStock(items Basket, v view) *reason.Error {
	// Lines of one basket may draw on the same pool.
	wanted := make(map[string]int64)
	left := func(id string) int64 {
		if v == withBatch {
			return t.stock[id] - wanted[id] - t.taken[id]
		}
		return t.stock[id] - wanted[id]
	}
	for _, item := range items {
		ticket := t.event.Ticket(item.Ticket)
		if available, scarcest := ticket.Available(left); available < item.Quantity {
			err := reason.Errorf(reason.SoldOut, "ticket %q has %d left, and the order asks for %d", ticket.ID, available, item.Quantity).
				With("ticket_id", ticket.ID).WithCount("available", available)
			if scarcest != ticket.ID {
				return err.With("pool_id", scarcest)
			}
			return err
		}
		for id, units := range ticket.Resources {
			wanted[id] += units * item.Quantity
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

// inEventLimit reports whether an allowance counts toward the event's limit.
func (t *tally) inEventLimit(k AllowanceKey) bool {
	ticket := t.event.Ticket(k.Scope)
	return ticket != nil && !ticket.Exempt && k.Period == 0
}

// used sums the user's allowances that match.
func (t *tally) used(user string, v view, match func(AllowanceKey) bool) (used int64) {
	for _, a := range t.allowances[user] {
		if match(a.AllowanceKey) {
			used += a.Used
		}
	}
	if v == withBatch {
		for _, u := range t.uses[user] {
			if match(u.AllowanceKey) {
				used += u.taken
			}
		}
	}
	return used
}

// take records items that have passed check, and returns them with their periods.
func (t *tally) take(user string, items Basket) Basket {
	taken := slices.Clone(items)
	for i, item := range items {
		ticket := t.event.Ticket(item.Ticket)
		taken[i].Period = t.event.Releases[ticket.ID].Day
		for id, units := range ticket.Resources {
			t.taken[id] += units * item.Quantity
			t.net[id] -= units * item.Quantity
		}
		for key, limit := range limitsOf(t.event, user, ticket) {
			t.count(allowanceUse{AllowanceKey: key, taken: item.Quantity, limit: limit})
		}
		if t.event.PerUserLimit > 0 && !ticket.Exempt {
			key := AllowanceKey{User: user, Scope: EventScope}
			count := t.used(user, snapshotOnly, func(k AllowanceKey) bool { return k == key })
			room := t.event.PerUserLimit - t.used(user, snapshotOnly, t.inEventLimit)
			t.count(allowanceUse{AllowanceKey: key, taken: item.Quantity, limit: count + room})
		}
	}
	return taken
}

// preferShare marks items that were just taken as ones that Redis had deducted.
func (t *tally) preferShare(items Basket) {
	for _, item := range items {
		t.fromShare[item.Ticket] += item.Quantity
	}
}

// give records that items come back from user.
func (t *tally) give(user string, items Basket) {
	for _, item := range items {
		ticket := t.event.Ticket(item.Ticket)
		for id, units := range ticket.Resources {
			if id == ticket.ID && item.Lapses(t.event) {
				t.lapses = append(t.lapses, event.Entry{Resource: id, Kind: event.LapseEntry, Period: item.Period, Units: item.Quantity})
			} else {
				t.net[id] += units * item.Quantity
			}
		}
		for key := range item.Allowances(user) {
			t.count(allowanceUse{AllowanceKey: key, given: item.Quantity})
		}
	}
}

func (t *tally) count(u allowanceUse) {
	uses := t.uses[u.User]
	i := slices.IndexFunc(uses, func(other allowanceUse) bool { return other.AllowanceKey == u.AllowanceKey })
	if i < 0 {
		t.uses[u.User] = append(uses, u)
		return
	}
	uses[i].taken += u.taken
	uses[i].given += u.given
	uses[i].limit = max(uses[i].limit, u.limit)
}

func (t *tally) addTo(w *Writes) {
	w.Allowances = slices.Grow(w.Allowances, len(t.uses))
	for _, uses := range t.uses {
		for _, u := range uses {
			if u.taken != u.given {
				w.Allowances = append(w.Allowances, AllowanceChange{u.AllowanceKey, u.taken - u.given, u.limit})
			}
		}
	}
	slices.SortFunc(w.Allowances, func(a, b AllowanceChange) int { return a.Compare(b.AllowanceKey) })
	for _, id := range slices.Sorted(maps.Keys(t.net)) {
		w.Stock = append(w.Stock, StockChange{Resource: id, Units: t.net[id], FromShare: t.fromShare[id]})
	}
	w.Ledger = t.lapses
}
