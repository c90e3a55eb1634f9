// Package event holds an event's settings, the edits that change them, and its calendar.
// It is pure: it is told the time and the stock, and says what to store.
//
// Every change to an event is made on a [Draft].
package event

import (
	"maps"
	"slices"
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

// An Event is a [Record] that is ready to sell from. It is shared between
// goroutines, and never changed.
type Event struct {
	Record
	tickets     map[string]*Ticket
	pools       map[string]*Pool
	identities  map[string]identity // by ticket
	shardCounts map[string]int
	takers      map[string][]string  // by resource: the tickets that take from it
	openings    map[string]time.Time // by ticket: when its sale starts
	nextDue     time.Time
}

// NewEvent indexes a record.
func NewEvent(r Record) *Event {
	e := &Event{
		Record:      r,
		tickets:     make(map[string]*Ticket, len(r.Tickets)),
		pools:       make(map[string]*Pool, len(r.Pools)),
		identities:  r.identities(),
		shardCounts: maps.Collect(r.Resources()),
		takers:      make(map[string][]string, len(r.Tickets)),
		openings:    make(map[string]time.Time, len(r.Tickets)),
	}
	for i, p := range e.Pools {
		e.pools[p.ID] = &e.Pools[i]
	}
	for i := range e.Tickets {
		t := &e.Tickets[i]
		e.tickets[t.ID] = t
		for id := range t.Resources {
			e.takers[id] = append(e.takers[id], t.ID)
		}
		opening := latest(e.SaleStart, t.SaleStart)
		if t.Daily != nil {
			progress := e.Releases[t.ID]
			if progress.Day == 0 {
				opening = latest(opening, t.Daily.instant(t.Daily.FirstDay))
			}
			e.nextDue = earliest(e.nextDue, t.Daily.due(progress))
		}
		e.openings[t.ID] = opening
	}
	return e
}

// ResourceIDs returns, in order, every ticket and pool that has stock rows.
func (e *Event) ResourceIDs() []string { return slices.Sorted(maps.Keys(e.shardCounts)) }

// ShardCount returns the rows of a ticket or pool, or 0 if it has no stock.
func (e *Event) ShardCount(resource string) int { return e.shardCounts[resource] }

// TicketsOn returns the tickets that take from a resource.
func (e *Event) TicketsOn(resource string) []string { return e.takers[resource] }

// ReleaseDue reports whether a daily release or lapse must be performed before
// anything is decided at now.
func (e *Event) ReleaseDue(now time.Time) bool { return reached(e.nextDue, now) }

// Ticket returns a ticket, or nil if the event has none with the id.
func (e *Event) Ticket(id string) *Ticket { return e.tickets[id] }

// Pool returns a pool, or nil if the event has none with the id.
func (e *Event) Pool(id string) *Pool { return e.pools[id] }

// Opening returns when a ticket's sale starts, or zero if it always has been open.
func (e *Event) Opening(t *Ticket) time.Time { return e.openings[t.ID] }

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
