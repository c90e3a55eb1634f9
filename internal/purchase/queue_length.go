package purchase

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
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

// readSnapshot answers a query from the database, except that it uses a recent count of the queue
// if it can.
func (p *Path) readSnapshot(ctx context.Context, e *event.Event, q sale.Query) (*sale.Snapshot, error) {
	if !q.QueueLength {
		return p.store.Read(ctx, e.ID, q)
	}
	started := time.Now()
	recent, _ := p.queueLengths.GetIfPresent(e.ID)
	q.QueueLength = !recent.reusable(e)
	snapshot, err := p.store.Read(ctx, e.ID, q)
	switch {
	case err != nil:
	case q.QueueLength:
		p.queueLengths.Set(e.ID, queueLength{snapshot.QueueLength, started})
	default:
		snapshot.QueueLength = recent.orders
	}
	return snapshot, err
}
