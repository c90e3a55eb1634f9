package feed

import (
	"context"
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// A restore, or a failover to a standby that was behind, loses changes that readers and
// watchers may have seen. Their numbers and versions are then used again, so a stream that
// simply carried on would pass over the new changes.

var (
	errLostChanges = reason.Errorf(reason.CursorExpired, "the database has lost changes from before this cursor, as after a restore; "+
		"replace what you have with ListReservations, whatever its versions, and read again with no cursor")
	errLostState = reason.Errorf(reason.CursorExpired, "the database has lost a state of this reservation that was already reported, "+
		"as after a restore; watch it again, and believe the new state whatever its version")
)

// checkWatchers ends each watch that has been given a state which the database no longer
// has. It returns the current states of the watched reservations.
func (t *tail) checkWatchers(ctx context.Context) (current []*sale.Reservation, err error) {
	// The watchers' states are noted before the read, because a commit may give them newer ones during it.
	given := make(map[*watcher]*sale.Reservation)
	t.mu.Lock()
	for _, watchers := range t.watchers {
		for _, w := range watchers {
			given[w] = w.newest
		}
	}
	t.mu.Unlock()

	for page := range slices.Chunk(slices.Collect(maps.Keys(given)), readPage) {
		stored, err := t.readWatched(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, w := range page {
			switch now := stored[w.id]; {
			case given[w] == nil:
			case now == nil:
				w.push(update{err: reason.NoSuchReservation(w.id)})
			case !follows(now, given[w]):
				w.push(update{err: errLostState})
			}
		}
		current = slices.AppendSeq(current, maps.Values(stored))
	}
	return current, nil
}

// follows reports whether a reservation is as it was earlier, or can have changed from that.
func follows(now, earlier *sale.Reservation) bool {
	if now.Version == earlier.Version {
		return now.State == earlier.State && now.UpdateTime.Equal(earlier.UpdateTime)
	}
	return now.Version > earlier.Version && now.CreateTime.Equal(earlier.CreateTime)
}
