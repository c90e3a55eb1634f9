package sale

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"time"
)

// Settings are what an organiser declares about an event. Their JSON is a stored
// format.
type Settings struct {
	Tickets []Ticket `json:"tickets"`
	Pools   []Pool   `json:"pools,omitempty"`
	Window
	PerUserLimit int64         `json:"per_user_limit,omitempty"`
	HoldTTL      time.Duration `json:"hold_ttl_ns"`
	MaxHoldTTL   time.Duration `json:"max_hold_ttl_ns"`
	Paused       bool          `json:"paused,omitempty"`
	QueueSettings
}

// A Window is when new orders are taken. A zero time leaves that side open.
type Window struct {
	SaleStart time.Time `json:"sale_start_time,omitzero"`
	SaleEnd   time.Time `json:"sale_end_time,omitzero"`
}

// A Ticket is something that buyers order. Its stock is a Capacity, a Daily
// release, or none of its own beside Draws.
type Ticket struct {
	ID           string        `json:"ticket_id"`
	Capacity     *int64        `json:"capacity,omitempty"`
	Daily        *DailyRelease `json:"daily_release,omitempty"`
	Draws        []Draw        `json:"draws,omitempty"`
	ShardCount   int64         `json:"shard_count,omitempty"`
	PerUserLimit int64         `json:"per_user_limit,omitempty"`
	MaxPerOrder  int64         `json:"max_per_order,omitempty"`
	Hot          bool          `json:"hot,omitempty"`
	SharePercent int64         `json:"hot_share_percent,omitempty"`
	Exempt       bool          `json:"exempt_from_event_limit,omitempty"`
	Window
}

// A Pool is capacity that tickets share.
type Pool struct {
	ID         string `json:"pool_id"`
	Capacity   int64  `json:"capacity"`
	ShardCount int64  `json:"shard_count"`
}

// A Draw is what one ticket takes from one pool.
type Draw struct {
	Pool  string `json:"pool_id"`
	Units int64  `json:"units"`
}

// HasStock reports whether the ticket has stock rows of its own.
func (t *Ticket) HasStock() bool { return t.Capacity != nil || t.Daily != nil }

// resources yields each stock that one ticket takes from, with the units taken.
func (t *Ticket) resources(yield func(id string, units int64) bool) {
	if t.HasStock() && !yield(t.ID, 1) {
		return
	}
	for _, draw := range t.Draws {
		if !yield(draw.Pool, draw.Units) {
			return
		}
	}
}

// Resources yields every ticket and pool that has stock rows, with its shard count.
func (s *Settings) Resources() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for i := range s.Tickets {
			if t := &s.Tickets[i]; t.HasStock() && !yield(t.ID, int(t.ShardCount)) {
				return
			}
		}
		for _, p := range s.Pools {
			if !yield(p.ID, int(p.ShardCount)) {
				return
			}
		}
	}
}

// Etag identifies the settings. Sales and daily releases don't change it.
func (s *Settings) Etag() string {
	text, err := json.Marshal(s)
	if err != nil {
		panic(err) // validation admits only times that JSON can hold
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// A Record is an event as it is stored.
type Record struct {
	ID string
	Settings
	// Releases has an entry for each daily ticket that has had a release.
	Releases map[string]Progress
	// Revision rises with each change, also across a deletion.
	Revision int64
	// Fence is the revision of the last change that purchases must obey. Stock
	// rows carry it, so a batch that was decided before the change can't commit.
	Fence int64
	// Epoch tells the event from any other that has had its id. It is random.
	Epoch    int64
	Deleting bool
	// WasHot says that Redis may hold orders for it, even if no ticket is hot now.
	WasHot bool
}

// An Event is a [Record] that is ready to sell from. It is shared between
// goroutines, and never changed.
type Event struct {
	Record
	tickets     map[string]*Ticket
	shardCounts map[string]int
	openings    map[string]time.Time // by ticket: when its sale starts
	nextDue     time.Time
}

// NewEvent indexes a record.
func NewEvent(r Record) *Event {
	e := &Event{
		Record:      r,
		tickets:     make(map[string]*Ticket, len(r.Tickets)),
		shardCounts: maps.Collect(r.Resources()),
		openings:    make(map[string]time.Time, len(r.Tickets)),
	}
	for i := range e.Tickets {
		t := &e.Tickets[i]
		e.tickets[t.ID] = t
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

// ShardCount returns the rows of a ticket or pool, or 0 if it has no stock.
func (e *Event) ShardCount(resource string) int { return e.shardCounts[resource] }

// ReleaseDue reports whether a daily release or lapse must be performed before
// anything is decided at now.
func (e *Event) ReleaseDue(now time.Time) bool { return reached(e.nextDue, now) }

func (e *Event) saleEnd(t *Ticket) time.Time { return earliest(e.SaleEnd, t.SaleEnd) }

// Ended reports whether the sale of every ticket is over.
func (s *Settings) Ended(now time.Time) bool {
	return !slices.ContainsFunc(s.Tickets, func(t Ticket) bool { return !reached(earliest(s.SaleEnd, t.SaleEnd), now) })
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
