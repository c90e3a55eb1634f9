// Package traffic sells one event after another through the client package, and
// records what each caller asked and was told.
package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A crowd fills batches.
func crowd(n int) shape {
	s := shape{buyers: 1500, orders: 15_000, stock: 4000, mostRows: 64, calm: 100, meddleEvery: 2 * time.Second}
	if n%4 == 2 {
		// Only now and then, since a line makes all orders take turns.
		s.orders, s.stock, s.percentQueued = 3000, 800, 1
	}
	return s
}

// A small event spends most of its life nearly sold out, and its history is short.
var small = shape{short: true, buyers: 5, orders: 25, stock: 5, mostRows: 6, calm: 1, percentQueued: 20, meddleEvery: 100 * time.Millisecond}

// deleteEvery says how many of the small events are deleted in the end.
const deleteEvery = 3

// Config describes the traffic of a run.
type Config struct {
	Addrs []string
	Meter *Meter
	Seed  uint64
	// Spacing is how many operations there are to each pair of small events. Their calls
	// share few transactions, so without a bound they would take the whole machine.
	Spacing int64
	// Stop is closed when no more orders are wanted.
	Stop <-chan struct{}
	// Judge is given each event's history, even one cut short because ctx has ended. It is
	// called concurrently.
	Judge func(ctx context.Context, e *history.Event) error
}

// traffic is all the callers of a run.
type traffic struct {
	Config
	once, retrying *client.Client
	abort          context.CancelCauseFunc
	admitted       atomic.Int64 // how many buyers of a crowd
	sales          sync.WaitGroup

	keptMu sync.Mutex
	kept   map[string][]history.Version // the final listing of each event not deleted
}

// Run sells events until it is told to stop, and then sells out those that are open.
// Last, it makes sure that no later fault has changed a finished event, and audits each.
// It ends at the first error.
func Run(ctx context.Context, cfg Config) (err error) {
	t := &traffic{Config: cfg, kept: make(map[string][]history.Version)}
	if t.once, err = client.New(client.Config{Addrs: cfg.Addrs, MaxAttempts: 1, AttemptTimeout: lastTimeout}); err != nil {
		return err
	}
	defer t.once.Close()
	// An attempt that a slow machine cut short would pass for one that a restart had lost.
	if t.retrying, err = client.New(client.Config{Addrs: cfg.Addrs, AttemptTimeout: lastTimeout}); err != nil {
		return err
	}
	defer t.retrying.Close()
	ctx, t.abort = context.WithCancelCause(ctx)
	defer t.abort(nil)

	go t.pace(ctx)
	t.sales.Go(func() {
		for n := 1; t.goesOn(ctx); n++ {
			t.sell(ctx, t.newOperator(fmt.Sprint("crowd-", n), crowd(n)), false)
		}
	})
	for _, lane := range []string{"small-a-", "small-b-"} {
		t.sales.Go(func() {
			for n := int64(1); t.goesOn(ctx); n++ {
				o := t.newOperator(fmt.Sprint(lane, n), small)
				for due := n*t.Spacing - o.upTo(t.Spacing); t.Meter.Operations() < due && t.goesOn(ctx); {
					sleep(ctx, 20*time.Millisecond)
				}
				t.sell(ctx, o, n%deleteEvery == 1)
			}
		})
	}
	if t.sales.Wait(); ctx.Err() == nil {
		t.review(ctx)
	}
	return context.Cause(ctx)
}

func (t *traffic) goesOn(ctx context.Context) bool { return ctx.Err() == nil && !isClosed(t.Stop) }

// sell returns once an event's buyers have left. The rest of its life goes on beside the next.
func (t *traffic) sell(ctx context.Context, o *operator, thenDelete bool) {
	served := make(chan struct{})
	t.sales.Go(func() {
		event := o.run(ctx, served)
		switch err := t.Judge(ctx, event); {
		case err != nil:
			o.fail(err)
		case thenDelete:
			o.deleteEvent(ctx)
		default:
			t.keep(event)
		}
	})
	<-served
}

func (t *traffic) keep(e *history.Event) {
	t.keptMu.Lock()
	defer t.keptMu.Unlock()
	t.kept[e.ID] = e.Listed
}

func (t *traffic) review(ctx context.Context) {
	if got, want := t.newOperator("", shape{}).listEvents(ctx), slices.Sorted(maps.Keys(t.kept)); !slices.Equal(got, want) {
		t.abort(fmt.Errorf("the events are %q, and should be %q", got, want))
	}
	var group errgroup.Group
	group.SetLimit(4)
	for id, listed := range t.kept {
		group.Go(func() error {
			o := t.newOperator(id, shape{})
			if !slices.Equal(o.list(ctx), listed) {
				o.fail(errors.New("its reservations have changed since it sold out"))
			}
			o.audit(ctx)
			return nil
		})
	}
	_ = group.Wait() // failures abort the run
}

func (c *caller) listEvents(ctx context.Context) (ids []string) {
	request := &pb.ListEventsRequest{}
	for {
		var page *pb.ListEventsResponse
		c.must(ctx, history.Request{RPC: history.ListEvents}, func(ctx context.Context, via *client.Client, _ *history.Call) (err error) {
			page, err = via.Admin().ListEvents(ctx, request)
			return err
		})
		for _, event := range page.GetEvents() {
			ids = append(ids, event.GetEventId())
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return ids
		}
	}
}
