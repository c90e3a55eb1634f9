package purchase

import (
	"slices"
	"sync"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/shard"
)

// In a rush of new buyers, the read finds nothing that could stop an order. So a group may assume its
// snapshots: that no order is a repeat, no buyer has bought before, no queued order wants the stock, and
// a stock row holds what the replica last knew it to hold. The group then needs only one round trip, in which
// the guards fail any write that a wrong assumption would let through. No order is refused on an assumed
// snapshot: if one would be, or if a guard trips, the group reads and is decided again.

// A batch is clean if every order in it was new and succeeded, and no queued order could have wanted its
// stock. An event's batches write first only after cleanBatchesNeeded clean ones in a row. A wrong
// assumption wastes a write and restarts the count, so at most one batch in five wastes a write.
const cleanBatchesNeeded = 4

// A forecast is what an event's recent batches of new orders say about its next one.
type forecast struct {
	mu    sync.Mutex
	clean int                    // clean batches in a row
	stock map[string][]shard.Row // by resource: the rows as last read, less what this replica may have taken since
}

func (p *Path) forecast(eventID string) *forecast {
	f, ok := p.forecasts.GetIfPresent(eventID)
	if !ok {
		f, _ = p.forecasts.SetIfAbsent(eventID, &forecast{stock: make(map[string][]shard.Row)})
	}
	return f
}

// assume decides every part on an assumed snapshot, and reports whether the group can write first. It can only
// if every order succeeds.
func (a *attempt) assume() bool {
	now, ok := a.store.AssumedNow()
	if !ok || len(a.parts) == 0 {
		return false
	}
	for _, p := range a.parts {
		if p.batch.Attempt() > 1 || p.locked != nil || !sale.GuardsSuffice(p.Event, p.commands, now.Add(sale.ClockSlack)) {
			return false
		}
		rows := a.forecast(p.Event.ID).pickRows(p.Query.Resources)
		p.Snapshot = &sale.Snapshot{Now: now, Stock: rows, Rand: store.Rand, NewSerial: store.NewSerial}
		if p.Snapshot.Stock == nil {
			return false
		}
	}
	for _, p := range a.parts {
		if p.judge(); !p.allNewAndWon() {
			return false
		}
	}
	for _, p := range a.parts {
		a.forecast(p.Event.ID).deduct(p)
	}
	return true
}

// pickRows returns a random row of each resource, or nil if the event's next batch should read.
func (f *forecast) pickRows(resources []string) map[string][]shard.Row {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.clean < cleanBatchesNeeded {
		return nil
	}
	picked := make(map[string][]shard.Row, len(resources))
	for _, id := range resources {
		rows := f.stock[id]
		if len(rows) == 0 {
			return nil
		}
		picked[id] = []shard.Row{rows[store.Rand.IntN(len(rows))]}
	}
	return picked
}

// total returns how many units a resource's rows are thought to hold.
func (f *forecast) total(resource string) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return shard.Total(f.stock[resource])
}

// deduct subtracts a batch's units from the forecast, and forgets the rows that are then empty. If the snapshot
// has several rows of a resource, the store has yet to choose among them, so the units are subtracted from each.
func (f *forecast) deduct(p *part) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, change := range p.Writes.Stock {
		rows, offered := f.stock[change.Resource], p.Snapshot.Stock[change.Resource]
		for i := range rows {
			if len(offered) != 1 || offered[0].No == rows[i].No {
				rows[i].Units += change.Units
			}
		}
		f.stock[change.Resource] = slices.DeleteFunc(rows, func(row shard.Row) bool { return row.Units <= 0 })
	}
}

// learn updates the forecast from a batch whose snapshot was read instead of assumed.
func (a *attempt) learn(p *part) {
	if p.batch.Lane != sale.TakeLane {
		return
	}
	f := a.forecast(p.Event.ID)
	if !p.allNewAndWon() {
		f.reset()
		return
	}
	f.mu.Lock()
	f.clean++
	for id, rows := range p.Snapshot.Stock {
		ordinary, _, _ := event.SplitShare(rows)
		f.stock[id] = slices.Clone(ordinary)
	}
	f.mu.Unlock()
	f.deduct(p)
}

// reset makes the event's next batches read.
func (f *forecast) reset() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.clean = 0
}

// allNewAndWon reports whether the batch is clean.
func (p *part) allNewAndWon() bool {
	s := p.Snapshot
	return len(p.Writes.Reservations) == len(p.commands) && len(s.Reservations) == 0 && len(s.WaitedFor) == 0 && !s.Unlisted
}
