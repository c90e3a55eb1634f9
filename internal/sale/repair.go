package sale

import (
	"maps"
	"slices"
)

// Drift is what must be added to each counter to make it agree with the
// reservations. Orders don't change it, so it can be applied during a sale.
type Drift struct {
	Revision     int64            // of the event that was audited
	Stock        map[string]int64 // has an entry, maybe 0, for each resource whose rows are wrong
	Ledger       []Entry
	Allowances   []AllowanceChange // sorted
	Joined, Left []Spot
	Feed         FeedDrift
}

// Empty reports whether a repair has nothing to do.
func (d *Drift) Empty() bool {
	return len(d.Stock)+len(d.Ledger)+len(d.Allowances)+len(d.Joined)+len(d.Left) == 0 && !d.Feed.Wrong
}

// Repair corrects the stock and the ledger, and notes the allowances that are
// corrected beside it. The draft must be at the drift's revision.
func (d *Draft) Repair(drift Drift) {
	for _, id := range slices.Sorted(maps.Keys(drift.Stock)) {
		before := d.Stock[id]
		d.Stock[id] = max(0, before+drift.Stock[id])
		if from, _ := d.stockOf(id); from == noStock {
			d.note("stock of %s: removed its rows", id)
		} else {
			d.note("stock of %s: rewrote its rows, %d -> %d", id, before, d.Stock[id])
		}
	}
	for _, e := range drift.Ledger {
		d.record(e)
		d.note("ledger of %s: appended %s %+d", e.Resource, e.Kind, e.Units)
	}
	if n := len(drift.Allowances); n > 0 {
		d.note("allowances: recounted %d", n)
	}
	if len(drift.Joined)+len(drift.Left) > 0 {
		d.note("line: added %d entries and removed %d", len(drift.Joined), len(drift.Left))
	}
	if drift.Feed.Wrong {
		d.note("change feed: kept the changes after %d, and rewrote its row in feeds", drift.Feed.Damaged)
	}
	d.Fenced = true
}
