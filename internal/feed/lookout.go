package feed

import (
	"context"
	"maps"
	"slices"
	"time"
)

const (
	// The lookout looks every busyInterval, or every quietInterval once it has found nothing for quietAfter.
	busyInterval  = 50 * time.Millisecond
	quietInterval = 200 * time.Millisecond
	quietAfter    = 2 * time.Second
	// lookTimeout is short, because the tails can't report an outage before they are woken.
	lookTimeout = time.Second
	lookPage    = 1000 // events in one query
)

// A lookout finds other replicas' changes for all of a hub's tails with one query, so that an
// idle tail costs nothing.
type lookout struct {
	hub                 *Hub
	lookedAt, lastFound time.Time
	failovers           int64 // the store's count at the last look
}

// look wakes the tails that have something to do.
func (l *lookout) look(ctx context.Context) error {
	if time.Since(l.lastFound) > quietAfter && time.Since(l.lookedAt) < quietInterval-busyInterval/2 {
		return nil
	}
	l.lookedAt = time.Now()
	l.hub.mu.Lock()
	tails := maps.Clone(l.hub.byEvent)
	l.hub.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	failovers := l.hub.store.Failovers()
	failedOver := failovers != l.failovers
	l.failovers = failovers
	for page := range slices.Chunk(slices.Collect(maps.Keys(tails)), lookPage) {
		// After a failure, every tail finds its event missing here, and asks the database itself.
		peeks, err := l.hub.store.PeekFeeds(ctx, page...)
		for _, id := range page {
			peek, known := peeks[id], tails[id].current()
			changed := peek.Pending || peek.FeedHead != known.head
			if changed && err == nil {
				l.lastFound = l.lookedAt
			}
			if changed || failedOver || known.err != nil {
				tails[id].wake.Send()
			}
		}
	}
	return nil
}
