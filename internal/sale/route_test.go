package sale_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
)

func TestRouteWithShare(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var rows []shard.Row
		for no, units := range rapid.SliceOfN(rapid.Int64Range(0, 10), 1, 6).Draw(t, "rows") {
			rows = append(rows, shard.Row{No: no, Units: units})
		}
		ordinary, share := shard.Total(rows), int64(0)
		if rapid.Bool().Draw(t, "hot") {
			share = rapid.Int64Range(0, 40).Draw(t, "share")
			rows = append(rows, shard.Row{No: event.ShareRow, Units: share})
		}
		left := make(map[int]int64)
		for _, row := range rows {
			left[row.No] = row.Units
		}
		units := rapid.Int64Range(1, ordinary+share+3).Draw(t, "units")
		// It may exceed the take, when the batch also gives stock back.
		accepted := rapid.Int64Range(0, units+3).Draw(t, "accepted")

		change := sale.StockChange{Units: -units, FromShare: accepted}
		parts, ok := change.Route(rows, rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
		require.Equal(t, units <= ordinary+share, ok, "only too little stock may fail a take")
		if !ok {
			return
		}
		assert.Equal(t, units, shard.Total(parts))
		for i, part := range parts {
			assert.Positive(t, part.Units)
			left[part.No] -= part.Units
			assert.GreaterOrEqual(t, left[part.No], int64(0))
			assert.True(t, i == 0 || parts[i-1].No < part.No, "rows are locked in order")
		}
		fromShare := share - left[event.ShareRow]
		assert.GreaterOrEqual(t, fromShare, min(accepted, units, share), "accepted orders take from the share first")
		if fromShare > accepted {
			assert.Equal(t, ordinary, units-fromShare, "others take from it only once the rows are empty")
		}
	})
}
