package engine

import (
	"errors"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
)

// Looking up each order's id and buyer is a fifth of the database's work, and in a rush
// of new buyers it finds nothing. So after a long streak of batches in which all committed, a batch
// skips the look-ups and leaves repeats and limits to the write's guards. One that trips
// a guard, or would refuse anyone, ends the streak and is decided again in full. That
// costs one batch per streak at worst.
const longStreak = 16

var errStreakEnded = errors.New("a batch that skipped its look-ups needs them")

// streaks counts, by event, the batches in a row that held only new orders, which all won.
type streaks struct {
	byEvent *otter.Cache[string, *atomic.Int64]
}

func newStreaks() streaks {
	return streaks{otter.Must(&otter.Options[string, *atomic.Int64]{MaximumSize: 10_000})}
}

func (s streaks) of(eventID string) *atomic.Int64 {
	streak, ok := s.byEvent.GetIfPresent(eventID)
	if !ok {
		streak, _ = s.byEvent.SetIfAbsent(eventID, new(atomic.Int64))
	}
	return streak
}
