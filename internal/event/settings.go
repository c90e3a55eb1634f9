package event

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"math"
	"slices"
	"time"
)

// Settings are what an organiser declares about an event. Their JSON is a stored
// format.
type Settings struct {
	Tickets     []Ticket     `json:"tickets"`
	Pools       []Pool       `json:"pools,omitempty"`
	Allocations []Allocation `json:"allocations,omitempty"`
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

// A Ticket is something that buyers order. Its own stock is a Capacity or a Daily release. A ticket
// that Draws on pools may have no stock of its own.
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
	// Issued is the flag as it was declared. [Event.Issues] also takes holder limits and seats into account.
	Issued         bool   `json:"issued,omitempty"`
	PerHolderLimit int64  `json:"per_holder_limit,omitempty"`
	Waves          []Wave `json:"releases,omitempty"`
	Paused         bool   `json:"paused,omitempty"`
	Seating
	Window
}

// A Pool is capacity that tickets share.
type Pool struct {
	ID         string `json:"pool_id"`
	Capacity   int64  `json:"capacity"`
	ShardCount int64  `json:"shard_count"`
	// The limits count tickets, whatever units each draws.
	PerUserLimit   int64 `json:"per_user_limit,omitempty"`
	PerHolderLimit int64 `json:"per_holder_limit,omitempty"`

	Waves []Wave `json:"releases,omitempty"`
	Seating
}

// Limited reports whether the pool has a limit per user or per holder.
func (p Pool) Limited() bool { return p.PerUserLimit > 0 || p.PerHolderLimit > 0 }

// A Draw is what one ticket takes from one pool.
type Draw struct {
	Pool  string `json:"pool_id"`
	Units int64  `json:"units"`
}

// HasStock reports whether the ticket has stock rows of its own.
func (t *Ticket) HasStock() bool { return t.Capacity != nil || t.Daily != nil }

// DrawsOn reports whether the ticket takes from a pool.
func (t *Ticket) DrawsOn(pool string) bool {
	return slices.ContainsFunc(t.Draws, func(d Draw) bool { return d.Pool == pool })
}

// Resources yields each resource that the ticket takes from, with the units that one ticket takes.
func (t *Ticket) Resources(yield func(id string, units int64) bool) {
	if t.HasStock() && !yield(t.ID, 1) {
		return
	}
	for _, draw := range t.Draws {
		if !yield(draw.Pool, draw.Units) {
			return
		}
	}
}

// declared yields every ticket and pool that has stock rows, with its shard count.
func (s *Settings) declared() iter.Seq2[string, int] {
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

// Etag identifies the settings. Sales, releases and adjustments don't change it.
func (s *Settings) Etag() string {
	text, err := json.Marshal(s)
	if err != nil {
		panic(err) // Validation admits only times that JSON can hold.
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

const (
	defaultMaxQueued        = 100_000
	defaultMaxQueuedPerUser = 20
	maxQueueLength          = 1_000_000
)

// QueueSettings shape an event's queue. A zero bound means the default.
type QueueSettings struct {
	MaxQueued        int64 `json:"max_queued,omitempty"`
	MaxQueuedPerUser int64 `json:"max_queued_per_user,omitempty"`
	Shuffle          bool  `json:"shuffle_before_opening,omitempty"`
}

// QueueBound returns how many orders may be queued.
func (q QueueSettings) QueueBound() int64 { return cmp.Or(q.MaxQueued, defaultMaxQueued) }

// UserQueueBound returns how many orders one user may have queued.
func (q QueueSettings) UserQueueBound() int64 {
	return cmp.Or(q.MaxQueuedPerUser, defaultMaxQueuedPerUser)
}

// Available returns how many of the ticket its own stock and its pools allow, and which of those
// resources allows the fewest.
func (t *Ticket) Available(left func(resource string) int64) (n int64, scarcest string) {
	n = math.MaxInt64
	for id, units := range t.Resources {
		if allows := left(id) / units; allows < n {
			n, scarcest = allows, id
		}
	}
	return n, scarcest
}

// HoldUntil returns the deadline of a hold that began at start and is to last for
// ttl from now. A zero ttl means the event's.
func (s *Settings) HoldUntil(start, now time.Time, ttl time.Duration) time.Time {
	if ttl == 0 {
		ttl = s.HoldTTL
	}
	return earliest(now.Add(ttl), start.Add(s.MaxHoldTTL)).Truncate(time.Microsecond)
}
