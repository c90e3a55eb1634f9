package event

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/seat"
)

// maxNotes keeps the reply to an edit of a large event, and its entry in the history, to a size that clients take.
const maxNotes = 5000

// A Draft is an event being changed, while its row and its stock are locked.
type Draft struct {
	Record // Revision is 0 for an event that doesn't exist yet
	index
	Now time.Time
	// Unlocked is the newest format that the database allows.
	Unlocked Format
	Stock    map[string]int64       // what is left of each resource
	Shares   map[string]int64       // the part of that on each hot ticket's share
	Adjusted map[string]int64       // the sum of each resource's adjustments
	Seats    map[string][]seat.Word // the free seats of each ticket and pool that has a plan

	Ledger []Entry // to append
	// Unadjusted lists the resources whose adjustments no longer stand, because their stock has been removed.
	Unadjusted []string
	// Changes and Warnings are for people to read.
	Changes, Warnings []string
	notes             int
	// Fenced says that a batch decided before this change must not commit.
	Fenced bool
}

// NewDraft starts a change to r. It copies all that it may alter.
func NewDraft(r Record, counts Counts, now time.Time) *Draft {
	d := &Draft{Record: r, Now: now, Stock: make(map[string]int64, len(counts.Left)), Shares: make(map[string]int64)}
	d.Seats = make(map[string][]seat.Word)
	d.Format = max(r.Format, Format1) // An event that doesn't exist yet has none.
	r.Tickets, r.Pools = slices.Clone(r.Tickets), slices.Clone(r.Pools)
	d.adopt(r.Settings)
	d.Releases, d.Adjusted = make(map[string]Progress, len(r.Releases)), maps.Clone(counts.Adjusted)
	maps.Copy(d.Releases, r.Releases)
	maps.Copy(d.Stock, counts.Left)
	return d
}

func (d *Draft) adopt(s Settings) {
	d.Settings = s
	d.index = newIndex(&d.Settings)
}

// Changed reports whether there is anything to store.
func (d *Draft) Changed() bool { return d.Fenced || len(d.Changes) > 0 }

// Note describes a change for people, who see it in the reply and in the history.
func (d *Draft) Note(format string, args ...any) {
	d.notes++
	if d.notes > maxNotes {
		d.Changes[maxNotes-1] = fmt.Sprintf("and %d more changes", d.notes-maxNotes+1)
	} else {
		d.Changes = append(d.Changes, fmt.Sprintf(format, args...))
	}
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

// SetPaused stops or resumes new orders of a ticket, or of the whole event if ticket is empty.
func (d *Draft) SetPaused(ticket string, paused bool) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	flag, prefix := &d.Paused, ""
	if ticket != "" {
		if d.Ticket(ticket) == nil {
			return d.NoSuchTicket(ticket)
		}
		flag, prefix = &d.Ticket(ticket).Paused, "ticket "+ticket+": "
	}
	if *flag != paused {
		d.Note("%spaused: %t -> %t", prefix, *flag, paused)
		*flag, d.Fenced = paused, true
	}
	return d.Upgrade(d.format())
}

// SetShardCount re-splits the stock of a ticket or pool. No decision depends on the rows, so the
// fence doesn't change, and purchases in flight go on.
func (d *Draft) SetShardCount(resource string, n int64) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	var count *int64
	kind := "ticket"
	if t := d.Ticket(resource); t != nil {
		if !t.HasStock() {
			return reason.Invalid("ticket_id", "%q has no stock of its own; reshard its pool %q", resource, t.Draws[0].Pool)
		}
		count = &t.ShardCount
	} else if p := d.Pool(resource); p != nil {
		count, kind = &p.ShardCount, "pool"
	} else {
		return d.NoSuchTicket(resource)
	}
	if *count != n {
		d.Note("%s %s: shard_count: %d -> %d", kind, resource, *count, n)
		*count = n
	}
	if err := d.checkRows("shard_count"); err != nil {
		return err
	}
	return d.Upgrade(d.format())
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
