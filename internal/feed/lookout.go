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
	// lookTimeout is short, because a tail notices an outage only when a failed look wakes it.
	lookTimeout = time.Second
	lookPage    = 1000 // events in one query
)

// A lookout polls the feeds of all of a hub's tails together, to find the changes of other replicas. So
// a tail sends no queries of its own while its event doesn't change.
type lookout struct {
	hub                 *Hub
	lookedAt, lastFound time.Time
	failovers           int64 // the store's count of failovers at the last look
}

// look wakes each tail whose feed has changed or whose last poll failed. After a failover it wakes them all.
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
		// If this fails, peeks is empty, so every feed seems to have changed. Each tail is then woken, and
		// meets the failure in its own poll.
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
