// Package event holds an event's settings, the edits that change them, and its calendar.
// It is pure: it is told the time and the stock, and says what to store.
//
// Every change to an event is made on a [Draft].
package event

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Record is an event as it is stored.
type Record struct {
	ID     string
	Format Format
	Settings
	// Releases has an entry for each daily ticket that has had a release.
	Releases map[string]Progress
	// Through is the instant up to which waves have been released and allocations ended.
	Through time.Time
	// Revision rises with each change, even if the event is deleted and created again.
	Revision int64
	// Fence is the revision of the last change that purchases must obey. Stock
	// rows carry it, so a batch that was decided before the change can't commit.
	Fence int64
	// Epoch tells the event from any other that has had its id. It is random.
	Epoch    int64
	Deleting bool
	// WasHot says that Redis may hold orders for it, even if no ticket is hot now.
	WasHot bool
	// Damage is nil unless part of the record can't be read. Such an event can only be listed,
	// mended or deleted.
	Damage *Damage
}

// ChangeTime returns when the event last changed, by the database's clock.
func (r *Record) ChangeTime() time.Time { return time.UnixMicro(r.Revision) }

// Resources yields every ticket, pool and holdback that has stock rows, with its shard count.
func (r *Record) Resources() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for id, rows := range r.declared() {
			if !yield(id, rows) {
				return
			}
		}
		for h := range r.Holdbacks {
			if !yield(h.ID, int(shardCountFor(h.Quantity))) {
				return
			}
		}
	}
}

// An Event is a [Record] that is ready to sell from. It is shared between
// goroutines, and never changed.
type Event struct {
	Record
	index
	issueModes  map[string]issueMode // by ticket
	shardCounts map[string]int
	takers      map[string][]string // by resource: the tickets that take from it
	holdbacks   map[pair]Holdback
	holdbacksOf map[string][]Holdback // by ticket or pool
	cutFrom     map[string]string     // by holdback: its ticket or pool
	seatPlans   map[string]*SeatPlan
	covered     map[pair]bool
	openings    map[string]time.Time // by ticket: when its sale starts
	nextDue     time.Time
	paging      func() *paging
}

// NewEvent indexes a record.
func NewEvent(r Record) *Event {
	e := &Event{
		Record:      r,
		index:       newIndex(&r.Settings),
		issueModes:  r.issueModes(),
		shardCounts: maps.Collect(r.Resources()),
		takers:      make(map[string][]string, len(r.Tickets)),
		holdbacks:   make(map[pair]Holdback),
		holdbacksOf: make(map[string][]Holdback),
		cutFrom:     make(map[string]string),
		seatPlans:   r.seatPlans(),
		covered:     make(map[pair]bool),
		openings:    make(map[string]time.Time, len(r.Tickets)),
	}
	e.paging = sync.OnceValue(e.paginate)
	for i := range e.Tickets {
		t := &e.Tickets[i]
		for id := range t.Resources {
			e.takers[id] = append(e.takers[id], t.ID)
		}
		e.openings[t.ID] = latest(latest(e.SaleStart, t.SaleStart), e.firstRelease(t))
		if t.Daily != nil {
			e.nextDue = earliest(e.nextDue, t.Daily.due(e.Releases[t.ID]))
		}
	}
	for id := range e.declared() {
		e.nextDue = earliest(e.nextDue, e.Supply(id).nextWave(e.Through))
	}
	for h := range e.Holdbacks {
		e.holdbacks[pair{h.Allocation.ID, h.Resource}], e.takers[h.ID] = h, e.takers[h.Resource]
		e.holdbacksOf[h.Resource], e.cutFrom[h.ID] = append(e.holdbacksOf[h.Resource], h), h.Resource
		e.nextDue = earliest(e.nextDue, h.Allocation.End)
	}
	for _, a := range e.Allocations {
		for _, ticket := range a.Tickets {
			e.covered[pair{a.ID, ticket}] = true
		}
	}
	return e
}

// firstRelease returns when a ticket gets its first daily release, or zero if it needs none or has had one.
func (e *Event) firstRelease(t *Ticket) time.Time {
	if t.Daily == nil || e.Releases[t.ID].Day != 0 {
		return time.Time{}
	}
	return t.Daily.instant(t.Daily.FirstDay)
}

// CountResources returns how many tickets, pools and holdbacks have stock rows.
func (e *Event) CountResources() int { return len(e.shardCounts) }

// ResourceIDs returns, in order, every ticket, pool and holdback that has stock rows.
func (e *Event) ResourceIDs() []string { return slices.Sorted(maps.Keys(e.shardCounts)) }

// ShardCount returns the rows of a ticket, pool or holdback, or 0 if it has no stock.
func (e *Event) ShardCount(resource string) int { return e.shardCounts[resource] }

// TicketsOn returns the tickets that take from a resource.
func (e *Event) TicketsOn(resource string) []string { return e.takers[resource] }

// ReleaseDue reports whether a release, a lapse or the end of an allocation must be performed before
// anything is decided at now.
func (e *Event) ReleaseDue(now time.Time) bool { return reached(e.nextDue, now) }

// Opening returns when a ticket's sale starts under an allocation, or under none. It is zero if it always has been open.
func (e *Event) Opening(t *Ticket, allocation string) time.Time {
	if a := e.Allocation(allocation); a != nil && !a.Start.IsZero() {
		return latest(a.Start, e.firstRelease(t))
	}
	return e.openings[t.ID]
}

// Closing returns when a ticket's sale ends, or zero if it never does.
func (s *Settings) Closing(t *Ticket) time.Time { return earliest(s.SaleEnd, t.SaleEnd) }

// ClosedAt reports whether a ticket's sale has ended by now.
func (s *Settings) ClosedAt(t *Ticket, now time.Time) bool { return reached(s.Closing(t), now) }

// Ended reports whether the sale of every ticket is over.
func (s *Settings) Ended(now time.Time) bool {
	return !slices.ContainsFunc(s.Tickets, func(t Ticket) bool { return !s.ClosedAt(&t, now) })
}

// reached reports whether instant is set and now has come to it.
func reached(instant, now time.Time) bool { return !instant.IsZero() && !now.Before(instant) }

// earliest ignores a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// NoSuchTicket returns the error for a ticket that the event lacks.
func (r *Record) NoSuchTicket(id string) *reason.Error {
	return reason.Errorf(reason.TicketNotFound, "event %q has no ticket %q", r.ID, id).With("ticket_id", id)
}
