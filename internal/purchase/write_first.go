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
// snapshots: no repeat, no earlier purchase, no waiter, and a stock row as it was last known. It then
// needs one round trip, in which a guard checks each assumption. An assumption never refuses an order:
// if one would lose, or a guard trips, the group is read and decided again.

// cleanBatchesNeeded is how many of an event's batches in a row must have been right to assume, before one
// does. A wrong assumption wastes a write, so this bounds the waste to one attempt in five.
const cleanBatchesNeeded = 4

// A forecast is what an event's recent batches of new orders say about its next one.
type forecast struct {
	mu    sync.Mutex
	clean int                    // batches in a row in which every order was new and won
	stock map[string][]shard.Row // the least that this replica's own takes can have left
}

func (p *Path) forecast(eventID string) *forecast {
	f, ok := p.forecasts.GetIfPresent(eventID)
	if !ok {
		f, _ = p.forecasts.SetIfAbsent(eventID, &forecast{stock: make(map[string][]shard.Row)})
	}
	return f
}

// assume decides every part on an assumed snapshot, and reports whether all their orders won.
func (a *attempt) assume() bool {
	now, ok := a.store.AssumedNow()
	if !ok || len(a.parts) == 0 {
		return false
	}
	for _, p := range a.parts {
		if p.batch.Attempt() > 1 || p.locked != nil || !sale.GuardsSuffice(p.Event, p.commands, now.Add(store.ClockSlack)) {
			return false
		}
		p.Snapshot = &sale.Snapshot{Now: now, Stock: a.forecast(p.Event.ID).pickRows(p.Query.Resources), Rand: store.Rand}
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

// deduct takes a batch's units from each row that the batch may have chosen, and forgets the rows that are then empty.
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

// learn updates the forecast from a batch that was read.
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

func (p *part) allNewAndWon() bool {
	s := p.Snapshot
	return len(p.Writes.Reservations) == len(p.commands) && len(s.Reservations) == 0 && len(s.WaitedFor) == 0 && !s.Unlisted
}
