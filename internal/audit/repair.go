package audit

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// Drift is what must be added to each counter to make it agree with the
// reservations. Orders don't change it, so it can be applied during a sale.
type Drift struct {
	Revision           int64            // of the event that was audited
	Stock              map[string]int64 // has an entry, maybe 0, for each resource whose rows are wrong
	Seats              map[string]SeatDrift
	Ledger             []event.Entry
	Allowances         []sale.AllowanceChange // sorted
	Enqueued, Dequeued []sale.QueueEntry
	MissingSerials     []sale.SerialOwner
	StraySerials       []string
	Feed               FeedDrift
}

// addFix adds to one of a drift's lists, unless this round of the repair has enough of its kind.
func addFix[T any](fixes *[]T, fix T) {
	if len(*fixes) < maxFixes {
		*fixes = append(*fixes, fix)
	}
}

// Empty reports whether a repair has nothing to do.
func (drift *Drift) Empty() bool {
	rows := len(drift.Allowances) + len(drift.Enqueued) + len(drift.Dequeued) + len(drift.MissingSerials) + len(drift.StraySerials)
	return len(drift.Stock)+len(drift.Seats)+len(drift.Ledger)+rows == 0 && !drift.Feed.Wrong
}

// Repair corrects a draft's stock, seats and ledger, and adds notes about the other rows, which the store
// corrects. The draft must be at the drift's revision.
func (drift *Drift) Repair(d *event.Draft) {
	resources := maps.Collect(d.Resources())
	for _, id := range slices.Sorted(maps.Keys(drift.Stock)) {
		before := d.Stock[id]
		d.Stock[id] = max(0, before+drift.Stock[id])
		if resources[id] == 0 {
			d.Note("stock of %s: removed its rows", id)
		} else {
			d.Note("stock of %s: rewrote its rows, %d -> %d", id, before, d.Stock[id])
		}
	}
	drift.repairSeats(d)
	for _, e := range drift.Ledger {
		d.AppendLedger(e)
		d.Note("ledger of %s: appended %s %+d", e.Resource, e.Kind, e.Units)
	}
	if n := len(drift.Allowances); n > 0 {
		d.Note("allowances: recounted %d", n)
	}
	if len(drift.Enqueued)+len(drift.Dequeued) > 0 {
		d.Note("line: added %d entries and removed %d", len(drift.Enqueued), len(drift.Dequeued))
	}
	if len(drift.MissingSerials)+len(drift.StraySerials) > 0 {
		d.Note("serials: listed %d and removed %d", len(drift.MissingSerials), len(drift.StraySerials))
	}
	if drift.Feed.Wrong {
		d.Note("change feed: kept the changes after %d, and rewrote its row in feeds", drift.Feed.Damaged)
	}
	d.Fenced = true
}
