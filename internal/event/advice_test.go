package event_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
)

func TestShardAdvice(t *testing.T) {
	for _, c := range []struct {
		rows   int
		each   event.RowStats
		want   int
		reason string
	}{
		{1, event.RowStats{Remaining: 9000, Takes: 99, Conflicts: 99}, 1, "too few takes to judge by: 99 of 100"},
		{4, event.RowStats{Takes: 100, Conflicts: 90}, 4, "nothing is left"},
		{1, event.RowStats{Remaining: 9000, Takes: 100, Conflicts: 70}, 8, "70% of takes met another batch on their row"},
		{16, event.RowStats{Remaining: 9000, Takes: 100, Conflicts: 21}, 64, "more rows"},
		{512, event.RowStats{Remaining: 9000, Takes: 100, Conflicts: 90}, 1024, "more rows"},
		{16, event.RowStats{Remaining: 9000, Takes: 100, Conflicts: 20, Fallbacks: 25}, 16, "would gain little"},
		{64, event.RowStats{Remaining: 2, Takes: 100, Conflicts: 90, Fallbacks: 26}, 16, "26% of takes needed several rows"},
		{2, event.RowStats{Remaining: 2, Takes: 100, Fallbacks: 90}, 1, "fewer, fuller rows"},
		{4, event.RowStats{Remaining: 2, Takes: 100, Conflicts: 90}, 4, "8 left would not fill 64 rows"},
	} {
		count, why := event.AdviseShards(slices.Repeat([]event.RowStats{c.each}, c.rows))
		assert.Equal(t, c.want, count, why)
		assert.Contains(t, why, c.reason)
	}
}

func TestAdviceIsAValidCountWithNoEmptyRowAdded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, takes := rapid.IntRange(1, 1024).Draw(t, "rows"), rapid.Int64Range(0, 1e9).Draw(t, "takes")
		each := event.RowStats{
			Remaining: rapid.Int64Range(0, 1e6).Draw(t, "remaining"), Takes: takes,
			Conflicts: rapid.Int64Range(0, takes).Draw(t, "conflicts"), Fallbacks: rapid.Int64Range(0, takes).Draw(t, "fallbacks"),
		}
		count, _ := event.AdviseShards(slices.Repeat([]event.RowStats{each}, n))
		require.NoError(t, event.CheckShardCount("advice", int64(count)))
		assert.LessOrEqual(t, int64(count), max(1, each.Remaining)*int64(n))
	})
}
