package shard_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/shard"
)

// TestMain makes the properties repeatable. The command line overrides these flags.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestSplitIsWholeAndEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		total, n := rapid.Int64Range(0, 2_000_000_000).Draw(t, "total"), rapid.IntRange(1, 1024).Draw(t, "n")
		rows := shard.Split(total, n)

		require.Len(t, rows, n)
		sum, least, most := int64(0), total, int64(0)
		for i, row := range rows {
			require.Equal(t, i, row.No)
			sum, least, most = sum+row.Units, min(least, row.Units), max(most, row.Units)
		}
		assert.Equal(t, total, sum)
		assert.Equal(t, total, shard.Total(rows))
		assert.LessOrEqual(t, most-least, int64(1))
	})
}

func TestTakeFailsOnlyWhenAllRowsAreShort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var rows []shard.Row
		var total, fullest int64
		holds := make(map[int]int64)
		for i, units := range rapid.SliceOfN(rapid.Int64Range(0, 6), 0, 12).Draw(t, "rows") {
			no := 3*i + 1 // a row's number is not its position
			rows, holds[no] = append(rows, shard.Row{No: no, Units: units}), units
			total, fullest = total+units, max(fullest, units)
		}
		units, before := rapid.Int64Range(1, total+2).Draw(t, "units"), slices.Clone(rows)

		parts, ok := shard.Take(rows, units, rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))

		require.Equal(t, before, rows)
		require.Equal(t, units <= total, ok)
		if !ok {
			assert.Empty(t, parts)
			return
		}
		assert.Equal(t, units <= fullest, len(parts) == 1, "several rows only if none suffices")
		last := -1
		for _, part := range parts {
			assert.Greater(t, part.No, last, "the lock order")
			assert.Positive(t, part.Units)
			assert.LessOrEqual(t, part.Units, holds[part.No])
			last, units = part.No, units-part.Units
		}
		assert.Zero(t, units)
	})
}

func TestTakeSpreadsOverRows(t *testing.T) {
	const takes = 8000
	for name, c := range map[string]struct {
		rows  []shard.Row
		units int64
		want  []float64 // the share of takes that touch each row
	}{
		"equal rows":       {shard.Split(400, 4), 1, []float64{.25, .25, .25, .25}},
		"those that serve": {[]shard.Row{{0, 1}, {1, 900}, {2, 0}, {3, 2}}, 2, []float64{0, .5, 0, .5}},
		"falling back":     {shard.Split(4, 4), 2, []float64{.5, .5, .5, .5}},
	} {
		t.Run(name, func(t *testing.T) {
			rng, shares := rand.New(rand.NewPCG(1, 2)), make([]float64, len(c.rows))
			for range takes {
				parts, _ := shard.Take(c.rows, c.units, rng)
				for _, part := range parts {
					shares[part.No] += 1.0 / takes
				}
			}
			assert.InDeltaSlice(t, c.want, shares, 0.03)
		})
	}
}
