package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
			a.report.Tickets = append(a.report.Tickets, a.balance(t.ID, books, ledger[t.ID]))
			continue
		}
		b := Balance{ID: t.ID, Held: a.held[t.ID], Sold: a.sold[t.ID], Lapsed: a.writtenOff[t.ID]}
		public, _ := t.Available(func(id string) int64 { return books.Stock[id].Remaining })
		b.Available, _ = t.Available(func(id string) int64 { return books.Stock[id].Remaining + a.setAside(id, books) })
		b.SetAside = b.Available - public
		b.Released = b.Available + b.Held + b.Sold + b.Lapsed
		allowed, _ := t.Available(func(id string) int64 { return ledger[id].Released })
		b.PoolsAllow = &allowed
		a.report.Tickets = append(a.report.Tickets, b)
	}
	for _, p := range a.event.Pools {
		a.report.Pools = append(a.report.Pools, a.balance(p.ID, books, ledger[p.ID]))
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
func (a *Auditor) balance(id string, books Books, ledger Balance) Balance {
	name, closed, stock := a.event.Supply(id).Source.Kind()+" "+id, a.event.Releases[id].AllClosed(), books.Stock[id]
	want := Balance{
		ID: id, Released: a.event.Released(id, books.Adjusted[id]),
		Held: a.held[id], Sold: a.sold[id], Lapsed: closed - a.closed[id] + a.writtenOff[id],
	}
	want.Available = want.Released - want.Held - want.Sold - want.Lapsed
	if over := -min(want.Available, closed-a.closed[id]); over > 0 {
		a.problem("%s: oversold by %d", name, over)
	}
	terms := []string{fmt.Sprintf("%d released - %d held - %d sold - %d lapsed", want.Released, want.Held, want.Sold, want.Lapsed)}
	for _, h := range a.event.HoldbacksOf(id) {
		left, name := h.Quantity-a.heldBack[h.ID], fmt.Sprintf("%s, in allocation %s", name, h.Allocation.ID)
		if left < 0 {
			a.problem("%s: oversold by %d", name, -left)
		}
		a.checkStock(name, h.ID, books.Stock[h.ID], left, fmt.Sprintf("%d set aside - %d taken", h.Quantity, a.heldBack[h.ID]))
		want.SetAside += max(0, left)
		terms = append(terms, fmt.Sprintf("%d for %s", max(0, left), h.Allocation.ID))
	}
	a.checkStock(name, id, stock, want.Available-want.SetAside, strings.Join(terms, " - "))
	a.checkLedger(name, ledger, want)
	return Balance{
		ID: id, Released: ledger.Released, Available: stock.Remaining + a.setAside(id, books), SetAside: a.setAside(id, books),
		Held: want.Held, Sold: want.Sold, Lapsed: ledger.Lapsed, Share: stock.Share,
	}
}

// setAside returns what the rows of a ticket's or a pool's holdbacks hold.
func (a *Auditor) setAside(id string, books Books) (units int64) {
	for _, h := range a.event.HoldbacksOf(id) {
		units += books.Stock[h.ID].Remaining
	}
	return units
}

// checkStock checks that a resource's rows hold what is left. sum shows people how that was worked out.
func (a *Auditor) checkStock(name, id string, stock StockSummary, left int64, sum string) {
	if stock.Remaining != max(0, left) {
		a.problem("%s: stock rows hold %d, but %s leaves %d", name, stock.Remaining, sum, left)
		a.report.Drift.Stock[id] = left - stock.Remaining // A repair stops at zero.
	}
	a.checkRows(name, id, stock)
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
