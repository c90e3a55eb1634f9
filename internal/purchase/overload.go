package purchase

import (
	"time"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
)

// This file holds all that passes between the purchase path and admission.

const (
	// scarceStock is so little stock that it sells out before a backlog of orders for it could do
	// harm.
	scarceStock = 5000
	// smallGroup is the most calls that a group may have for its duration to show how fast the database is. A larger
	// group is slow because of the backlog that made it large.
	smallGroup = 32
)

// shedLate refuses the new orders that an overload has kept waiting too long.
func (p *Path) shedLate(b *batch.Batch) {
	limit := p.budget.MaxWait(b.Event)
	if limit == 0 {
		return
	}
	b.Shed(func(c sale.Command, waited time.Duration) bool {
		switch c.(type) {
		case *sale.Reserve, *sale.Submit:
			return waited > limit
		default:
			return false
		}
	}, admission.ErrOverloaded)
}

// reportSpeed tells admission how long the attempt took, if that shows the database's speed.
func (a *attempt) reportSpeed(took time.Duration) {
	calls := 0
	for _, p := range a.group {
		calls += len(p.batch.Calls)
	}
	for _, p := range a.group {
		if calls <= smallGroup && p.batch.Lane != sale.ServeLane {
			a.budget.ObserveBatch(p.batch.Event, took)
		}
	}
}

// reportScarcity tells admission if the stock that a batch of new orders takes from is nearly gone.
func (a *attempt) reportScarcity(p *part) {
	if p.batch.Lane != sale.TakeLane || len(p.Snapshot.Stock) == 0 {
		return
	}
	var left int64
	for id, rows := range p.Snapshot.Stock {
		if a.writeFirst {
			left += a.forecast(p.Event.ID).total(id) // An assumed snapshot has only one of the rows.
		} else {
			left += shard.Total(rows)
		}
	}
	if left <= scarceStock {
		a.budget.LiftLimit(p.Event.ID)
	}
}
