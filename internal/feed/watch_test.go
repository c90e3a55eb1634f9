package feed

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
)

func TestWatchThatFallsBehindEndsAndSkipsNothing(t *testing.T) {
	t.Parallel()
	w := &Watch{watcher: &watcher{id: "o", wake: make(chan struct{}, 1)}}
	for version := range int64(3 * backlog) {
		w.watcher.push(update{reservation: &sale.Reservation{ID: "o", Version: version + 1}})
	}
	assert.Len(t, w.watcher.updates, backlog+1)
	for version := range int64(backlog) {
		r, err := w.Next(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, version+1, r.Version)
	}
	_, err := w.Next(t.Context(), nil)
	assert.Equal(t, sale.Overloaded, sale.ReasonOf(err))
}
