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
	// smallBatch is the largest batch whose duration shows how fast the database is. A larger batch
	// is slow because of the backlog that made it large.
	smallBatch = 32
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

// reportSpeed tells admission how long a batch took, if that shows the database's speed.
func (p *Path) reportSpeed(b *batch.Batch, took time.Duration) {
	if len(b.Calls) <= smallBatch && b.Lane != sale.ServeLane {
		p.budget.ObserveBatch(b.Event, took)
	}
}

// reportScarcity tells admission if the stock that the batch has read is nearly gone.
func (a *attempt) reportScarcity() {
	if a.batch.Lane != sale.TakeLane {
		return
	}
	var left int64
	for _, rows := range a.snapshot.Stock {
		left += shard.Total(rows)
	}
	if left <= scarceStock {
		a.budget.LiftLimit(a.event.ID)
	}
}
