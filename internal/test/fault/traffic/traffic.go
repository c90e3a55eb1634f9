// Package traffic sells one event after another through the client package, and
// records what each caller asked and was told.
package traffic

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
)

// crowd returns the shape of the nth large event, which has enough buyers to fill batches.
func crowd(n int) shape {
	s := shape{
		buyers: 1500, orders: 15_000, stock: 4000, mostRows: 64, calm: 100, meddleEvery: 2 * time.Second,
		releaseWithin: 4 * time.Second, carryOver: n/4%2 == 0, seated: n%5 == 2 || n%5 == 4,
	}
	// Crowds that submit are smaller, since a queue makes all orders take turns.
	switch n % 4 {
	case 1, 3:
		s.orders, s.stock, s.hot = 8000, 3000, true
	case 2:
		s.orders, s.stock, s.percentQueued = 3000, 800, 1
	}
	if n%3 == 2 {
		s.changes, s.holders = true, 20_000
	}
	if n%3 != 1 {
		s.allocation = history.Allocation{Shirts: s.stock / 10, Codes: 2000}
	}
	return s
}

// A small event spends most of its life nearly sold out, and its history is short.
func small(n int64) shape {
	s := shape{
		short: true, buyers: 5, orders: 25, stock: 5, mostRows: 6, calm: 1, percentQueued: 20, meddleEvery: 100 * time.Millisecond,
		releaseWithin: 3 * time.Second, carryOver: n/2%2 == 0, hot: n%2 == 1, erases: n == 1, seated: n%7 >= 4,
	}
	if n%3 != 0 {
		s.changes, s.holders = true, 3
	}
	if n%5 < 3 {
		s.allocation = history.Allocation{Shirts: 2, Codes: 1}
	}
	return s
}

// A plain event has so few buyers and races that most of its batches skip their read.
func plain(n int64) shape {
	return shape{
		buyers: 4, orders: 150, stock: 200, mostRows: 4, calm: 30, noEventLimit: true, meddleEvery: 500 * time.Millisecond,
		releaseWithin: 3 * time.Second, carryOver: n%2 == 0, holders: history.Holders(n % 2 * 200),
	}
}

// Config describes the traffic of a run.
type Config struct {
	Addrs []string
	Meter *Meter
	Seed  uint64
	// Spacing is how many operations pass between one round of small and plain events and the next. Their calls share
	// few transactions, so without a bound they would take the whole machine.
	Spacing int64
	// Disturb is called once, beside the traffic. No more orders are placed after it has returned.
	Disturb func(ctx context.Context, p *Probe) error
	// Judge is given each event's history, even one cut short because ctx has ended. It is
	// called concurrently.
	Judge func(ctx context.Context, e *history.Event) error
}

// traffic is all the callers of a run.
type traffic struct {
	Config
	once, retrying *client.Client
	abort          context.CancelCauseFunc
	stop           chan struct{} // closed when Disturb has returned
	admitted       atomic.Int64  // how many of a large event's buyers may order at once
	sales          sync.WaitGroup

	openMu sync.Mutex
	open   map[string]*sale // by event, until its history is complete

	keptMu sync.Mutex
	kept   map[string]ending // each event not deleted
}

// Run sells events until Disturb returns, and then sells out those that are open.
// Last, it makes sure that no later fault has changed a finished event, and audits each.
// It ends at the first error.
func Run(ctx context.Context, cfg Config) (err error) {
	t := &traffic{Config: cfg, stop: make(chan struct{}), open: make(map[string]*sale), kept: make(map[string]ending)}
	t.once, err = client.New(client.Config{Addrs: cfg.Addrs, MaxAttempts: 1, AttemptTimeout: lastTimeout})
	if err != nil {
		return err
	}
	defer t.once.Close()
	// The timeout is long, or an attempt that timed out on a slow machine would look like one that a
	// restart had lost.
	t.retrying, err = client.New(client.Config{Addrs: cfg.Addrs, AttemptTimeout: lastTimeout})
	if err != nil {
		return err
	}
	defer t.retrying.Close()
	ctx, t.abort = context.WithCancelCause(ctx)
	defer t.abort(nil)

	go t.pace(ctx)
	go t.pull(ctx)
	t.sales.Go(func() {
		o := t.newOperator("probe", probed)
		t.sell(ctx, o, o.serveProbe)
	})
	t.sales.Go(func() {
		for n := 1; t.goesOn(ctx); n++ {
			o := t.newOperator(fmt.Sprint("crowd-", n), crowd(n))
			t.sell(ctx, o, o.serve)
		}
	})
	for prefix, shapeOf := range map[string]func(int64) shape{"small-a-": small, "small-b-": small, "plain-": plain} {
		t.sales.Go(func() {
			for n := int64(1); t.goesOn(ctx); n++ {
				o := t.newOperator(fmt.Sprint(prefix, n), shapeOf(n))
				for due := n*t.Spacing - o.upTo(t.Spacing); t.Meter.Operations() < due && t.goesOn(ctx); {
					wait.For(ctx, 20*time.Millisecond)
				}
				t.sell(ctx, o, o.serve)
			}
		})
	}
	t.sales.Wait()
	if ctx.Err() == nil {
		t.review(ctx)
	}
	return context.Cause(ctx)
}

func (t *traffic) goesOn(ctx context.Context) bool { return ctx.Err() == nil && !isClosed(t.stop) }

// sell runs one event, and returns once serve has returned. The event is then sold out and judged in the
// background, while the next one begins.
func (t *traffic) sell(ctx context.Context, o *operator, serve func(context.Context)) {
	served := make(chan struct{})
	t.sales.Go(func() {
		event := o.run(ctx, func() {
			defer close(served)
			serve(ctx)
		})
		switch err := t.Judge(ctx, event); {
		case err != nil:
			o.fail(err)
		case o.short && o.hot:
			if o.erases {
				o.erase(ctx)
			}
			// Replicas go on reading the log of a hot event that never ends, and these events are many.
			o.deleteEvent(ctx)
		default:
			o.keep(event)
		}
	})
	<-served
}
