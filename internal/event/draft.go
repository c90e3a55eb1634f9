package event

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Draft is an event being changed, while its row and its stock are locked.
type Draft struct {
	Record // Revision is 0 for an event that doesn't exist yet
	Now    time.Time
	// Unlocked is the newest format that the database allows.
	Unlocked Format
	Stock    map[string]int64 // what is left of each resource
	Shares   map[string]int64 // the part of that on each hot ticket's share

	Ledger  []Entry  // to append
	Changes []string // descriptions of the changes, for people to read
	// Fenced says that a batch decided before this change must not commit.
	Fenced bool
}

// NewDraft starts a change to r. It copies all that it may alter.
func NewDraft(r Record, stock map[string]int64, now time.Time) *Draft {
	d := &Draft{Record: r, Now: now, Stock: make(map[string]int64, len(stock)), Shares: make(map[string]int64)}
	d.Format = max(r.Format, Format1) // An event that doesn't exist yet has none.
	d.Tickets, d.Pools = slices.Clone(r.Tickets), slices.Clone(r.Pools)
	d.Releases = make(map[string]Progress, len(r.Releases))
	maps.Copy(d.Releases, r.Releases)
	maps.Copy(d.Stock, stock)
	return d
}

// Changed reports whether there is anything to store.
func (d *Draft) Changed() bool { return d.Fenced || len(d.Changes) > 0 }

// Note describes a change for people, who see it in the reply and in the history.
func (d *Draft) Note(format string, args ...any) {
	d.Changes = append(d.Changes, fmt.Sprintf(format, args...))
}

// CheckLive refuses an event that doesn't exist, or soon won't.
func (r *Record) CheckLive() error {
	switch {
	case r.Revision == 0:
		return reason.NoSuchEvent(r.ID)
	case r.Deleting:
		return reason.Errorf(reason.EventBeingDeleted, "event %q is being deleted; delete it again to finish", r.ID)
	}
	return nil
}

// SetPaused stops or resumes new orders.
func (d *Draft) SetPaused(paused bool) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	if d.Paused != paused {
		d.Note("paused: %t -> %t", d.Paused, paused)
		d.Paused, d.Fenced = paused, true
	}
	return nil
}

// SetShardCount re-splits the stock of a ticket or pool. No decision depends on the rows, so the
// fence doesn't change, and purchases in flight go on.
func (d *Draft) SetShardCount(resource string, n int64) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	var count *int64
	kind := "ticket"
	if t := d.ticket(resource); t != nil {
		if !t.HasStock() {
			return reason.Invalid("ticket_id", "%q has no stock of its own; reshard its pool %q", resource, t.Draws[0].Pool)
		}
		count = &t.ShardCount
	} else if p := d.pool(resource); p != nil {
		count, kind = &p.ShardCount, "pool"
	} else {
		return d.NoSuchTicket(resource)
	}
	if *count != n {
		d.Note("%s %s: shard_count: %d -> %d", kind, resource, *count, n)
		*count = n
	}
	return d.checkRows("shard_count")
}

func (s *Settings) checkRows(field string) error {
	if rows := s.rows(); rows > maxStockRows {
		return reason.Invalid(field, "would give the event %d stock rows; the most is %d", rows, maxStockRows)
	}
	return nil
}

func (s *Settings) rows() (rows int) {
	for _, n := range s.Resources() {
		rows += n
	}
	return rows
}

// BeginDelete closes an event for good, so that its rows can be purged.
func (d *Draft) BeginDelete() error {
	if d.Deleting {
		return nil
	}
	if err := d.CheckLive(); err != nil {
		return err
	}
	if d.Damage == nil && !d.Paused && !d.Ended(d.Now) { // A damaged event can't be paused first.
		return reason.Errorf(reason.EventOnSale, "the sale of event %q has not ended; pause it before you delete it", d.ID)
	}
	d.Deleting, d.Fenced = true, true
	d.Note("delete event %s", d.ID)
	return nil
}
