package feed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

func TestWatchThatFallsBehindEndsAndSkipsNothing(t *testing.T) {
	t.Parallel()
	w := &Watch{watcher: &watcher{id: "o", wake: background.NewSignal()}}
	for version := range int64(3 * maxBehind) {
		w.watcher.push(update{reservation: &sale.Reservation{ID: "o", Version: version + 1}})
	}
	assert.Len(t, w.watcher.updates, maxBehind+1)
	for version := range int64(maxBehind) {
		r, err := w.Next(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, version+1, r.Version)
	}
	_, err := w.Next(t.Context(), nil)
	assert.Equal(t, reason.Overloaded, reason.Of(err))
}

func TestOwnCommitIsShownEarlyOnlyInItsTurn(t *testing.T) {
	t.Parallel()
	w := &Watch{watcher: &watcher{id: "o", wake: background.NewSignal()}}
	now := make(chan time.Time)
	close(now)
	shown := func(version int64, early bool) bool {
		w.watcher.push(update{reservation: &sale.Reservation{ID: "o", Version: version}, early: early})
		r, err := w.Next(t.Context(), now)
		require.NoError(t, err)
		return r != nil
	}
	assert.True(t, shown(1, false))
	assert.True(t, shown(2, true))
	assert.False(t, shown(2, false), "the feed repeats it")
	assert.False(t, shown(4, true), "another replica's change is still to come")
	assert.True(t, shown(3, false))
	assert.True(t, shown(4, false))
}
