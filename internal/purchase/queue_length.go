package purchase

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/sale"
)

// Counting a queue reads all of it. So a recent count is used again, if the queue was then so far
// from its bound that it can't have reached it since.
const (
	queueLengthLasts  = 500 * time.Millisecond
	queueLengthMargin = 20_000
)

type queueLength struct {
	orders    int64
	countedAt time.Time
}

func (l queueLength) reusable(e *event.Event) bool {
	return time.Since(l.countedAt) < queueLengthLasts && l.orders+queueLengthMargin < e.QueueBound()
}

// readSnapshots answers the parts' queries from the database, except that it uses a recent count of a
// queue if it can.
func (a *attempt) readSnapshots(ctx context.Context) ([]*sale.Snapshot, error) {
	started := time.Now()
	queries, recent := make([]sale.Query, len(a.parts)), make([]queueLength, len(a.parts))
	for i, p := range a.parts {
		queries[i] = p.Query
		if p.Query.QueueLength {
			recent[i], _ = a.queueLengths.GetIfPresent(p.Event.ID)
			queries[i].QueueLength = !recent[i].reusable(p.Event)
		}
	}
	defer a.metrics.TimeDatabase(metrics.ReadStep)()
	snapshots, err := a.store.Read(ctx, queries...)
	for i, snapshot := range snapshots {
		if queries[i].QueueLength {
			a.queueLengths.Set(queries[i].Event, queueLength{snapshot.QueueLength, started})
		} else {
			snapshot.QueueLength = recent[i].orders
		}
	}
	return snapshots, err
}
