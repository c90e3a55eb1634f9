package audit

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/sale"
)

// Queue gives the auditor the stored queue. It must come before the reservations.
func (a *Auditor) Queue(entries []sale.QueueEntry) {
	a.queue = make(map[sale.QueueEntry]bool, len(entries))
	for _, entry := range entries {
		a.queue[entry] = true
	}
}

func (a *Auditor) countQueued(r *sale.Reservation) {
	entry := r.QueueEntry()
	if a.queue[entry] {
		delete(a.queue, entry)
		return
	}
	a.problem("reservation %q: it is queued, but missing from the line", r.ID)
	addFix(&a.report.Drift.Enqueued, entry)
}

// checkQueue reports the entries that are left over after the last reservation.
func (a *Auditor) checkQueue() {
	for _, entry := range slices.SortedFunc(maps.Keys(a.queue), sale.QueueEntry.Compare) {
		a.problem("the line has an entry for %q that matches no queued reservation", entry.Reservation)
		addFix(&a.report.Drift.Dequeued, entry)
	}
}
