package audit

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
)

func (a *Auditor) balanceAll(books Books) {
	ledger := make(map[string]Balance)
	for _, e := range books.Ledger {
		b := ledger[e.Resource]
		if e.Kind == event.LapseEntry {
			b.Lapsed += e.Units
		} else {
			b.Released += e.Units
		}
		ledger[e.Resource] = b
	}
	for _, t := range a.event.Tickets {
		if t.HasStock() {
			a.report.Tickets = append(a.report.Tickets, a.balance(t.ID, books.Stock[t.ID], ledger[t.ID]))
			continue
		}
		b := Balance{ID: t.ID, Held: a.held[t.ID], Sold: a.sold[t.ID], Lapsed: a.writtenOff[t.ID]}
		b.Available, _ = t.Available(func(id string) int64 { return books.Stock[id].Remaining })
		b.Released = b.Available + b.Held + b.Sold + b.Lapsed
		a.report.Tickets = append(a.report.Tickets, b)
	}
	for _, p := range a.event.Pools {
		a.report.Pools = append(a.report.Pools, a.balance(p.ID, books.Stock[p.ID], ledger[p.ID]))
	}

	ids := slices.AppendSeq(slices.Collect(maps.Keys(ledger)), maps.Keys(books.Stock))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if a.event.ShardCount(id) == 0 {
			a.checkRows(id, id, books.Stock[id])
			a.checkLedger(id, ledger[id], Balance{ID: id})
		}
	}
}

// balance checks a resource's stock and ledger, each against what the settings and
// the reservations imply, so that a repair knows which of them is wrong.
func (a *Auditor) balance(id string, stock StockSummary, ledger Balance) Balance {
	from, capacity := a.event.StockOf(id)
	name, progress := from.Kind()+" "+id, a.event.Releases[id]
	want := Balance{
		ID: id, Released: capacity + progress.Released,
		Held: a.held[id], Sold: a.sold[id], Lapsed: progress.Closed - a.closed[id] + a.writtenOff[id],
	}
	want.Available = want.Released - want.Held - want.Sold - want.Lapsed
	if over := -min(want.Available, progress.Closed-a.closed[id]); over > 0 {
		a.problem("%s: oversold by %d", name, over)
	}
	if left := max(0, want.Available); stock.Remaining != left {
		a.problem("%s: stock rows hold %d, but %d released - %d held - %d sold - %d lapsed leaves %d",
			name, stock.Remaining, want.Released, want.Held, want.Sold, want.Lapsed, want.Available)
		a.report.Drift.Stock[id] = want.Available - stock.Remaining // A repair stops at zero.
	}
	a.checkRows(name, id, stock)
	a.checkLedger(name, ledger, want)
	return Balance{
		ID: id, Released: ledger.Released, Available: stock.Remaining,
		Held: want.Held, Sold: want.Sold, Lapsed: ledger.Lapsed, Share: stock.Share,
	}
}

func (a *Auditor) checkRows(name, id string, stock StockSummary) {
	if want := a.event.ShardCount(id); stock.Rows != want || stock.Stray > 0 {
		a.problem("%s: expected %d stock rows, found %d, of which %d have a wrong number or fence", name, want, stock.Rows, stock.Stray)
		a.report.Drift.Stock[id] += 0
	}
}

func (a *Auditor) checkLedger(name string, got, want Balance) {
	drift := &a.report.Drift
	if got.Released != want.Released {
		a.problem("%s: the ledger has %d released, but the settings give %d", name, got.Released, want.Released)
		drift.Ledger = append(drift.Ledger, event.Entry{Resource: want.ID, Kind: event.CapacityEntry, Units: want.Released - got.Released})
	}
	if got.Lapsed != want.Lapsed {
		a.problem("%s: the ledger has %d lapsed, but closed days and write-offs leave %d", name, got.Lapsed, want.Lapsed)
		drift.Ledger = append(drift.Ledger, event.Entry{Resource: want.ID, Kind: event.LapseEntry, Units: want.Lapsed - got.Lapsed})
	}
}
