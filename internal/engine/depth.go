package engine

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// Counting a line reads all of it. A recent count will do while the line is so far
// from its bound that it can't have got there since.
const (
	depthLasts  = 500 * time.Millisecond
	depthMargin = 20_000
)

type depthCache struct{ counts *otter.Cache[string, depth] }

type depth struct {
	orders    int64
	countedAt time.Time
}

func newDepthCache() depthCache {
	return depthCache{otter.Must(&otter.Options[string, depth]{MaximumSize: 10_000})}
}

func (c depthCache) recent(ev *event.Event) (orders int64, ok bool) {
	d, _ := c.counts.GetIfPresent(ev.ID)
	return d.orders, time.Since(d.countedAt) < depthLasts && d.orders+depthMargin < ev.QueueBound()
}

// read is [store.Store.Read], without counting the line where a recent count will do.
func (e *Engine) read(ctx context.Context, ev *event.Event, q sale.Query) (*sale.Snapshot, error) {
	if !q.Depth {
		return e.store.Read(ctx, ev.ID, q)
	}
	started := time.Now()
	orders, known := e.depths.recent(ev)
	q.Depth = !known
	snapshot, err := e.store.Read(ctx, ev.ID, q)
	switch {
	case err != nil:
	case known:
		snapshot.Depth = orders
	default:
		e.depths.counts.Set(ev.ID, depth{snapshot.Depth, started})
	}
	return snapshot, err
}
