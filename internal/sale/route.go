package sale

import (
	"math/rand/v2"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/shard"
)

// Route chooses the rows for a take. Orders that Redis accepted take from the share first, and all
// others take from ordinary rows first. Either kind goes on to the other rows if it must, so Route
// reports false only if all rows together hold too little.
func (c StockChange) Route(rows []shard.Row, rng *rand.Rand) (parts []shard.Row, ok bool) {
	units := -c.Units
	ordinary, share, _ := event.SplitShare(rows)
	fromShare := min(share, units, max(c.FromShare, units-shard.Total(ordinary)))
	if units > fromShare {
		if parts, ok = shard.Take(ordinary, units-fromShare, rng); !ok {
			return nil, false
		}
	}
	if fromShare > 0 {
		parts = append(parts, shard.Row{No: event.ShareRow, Units: fromShare})
	}
	return parts, true
}
