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
	"github.com/stockshard/stockshard/internal/faulttest/history"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// lanes are the events that are on sale at any time. A crowd fills batches. A small
// event spends most of its life nearly sold out, and its history is short.
var lanes = map[string]func(n int) shape{
	"crowd":   crowd,
	"small-a": small,
	"small-b": small,
}

func crowd(n int) shape {
	s := shape{buyers: 600, orders: 6000, stock: 1500, calm: 20, meddleEvery: 600 * time.Millisecond}
	if n%4 == 2 {
		s.percentQueued = 1 // only now and then, since a line makes all orders take turns
	}
	return s
}

func small(int) shape {
	return shape{short: true, buyers: 5, orders: 25, stock: 5, calm: 1, percentQueued: 20, meddleEvery: 100 * time.Millisecond}
}

// deleteEvery says how many of the small events are deleted in the end.
const deleteEvery = 3

// Traffic is all the callers of a run.
type Traffic struct {
	once, retrying *client.Client
	meter          *Meter
	seed           uint64
	abort          context.CancelCauseFunc
	admitted       atomic.Int64 // how many buyers of a crowd

	keptMu sync.Mutex
	kept   map[string][]history.Version // the final listing of each event not deleted
}

// Run sells events until stop is closed, and then sells out those that are open. It
// passes each history to judge, even one cut short by a failure, and ends at the first
// error. judge is called concurrently.
//
// Last, it makes sure that no later fault has changed a finished event, and audits each.
func Run(ctx context.Context, addrs []string, meter *Meter, seed uint64, stop <-chan struct{}, judge func(context.Context, *history.Event) error) (err error) {
	t := &Traffic{meter: meter, seed: seed, kept: make(map[string][]history.Version)}
	if t.once, err = client.New(client.Config{Addrs: addrs, MaxAttempts: 1, AttemptTimeout: lastTimeout}); err != nil {
		return err
	}
	defer t.once.Close()
	if t.retrying, err = client.New(client.Config{Addrs: addrs}); err != nil {
		return err
	}
	defer t.retrying.Close()
	ctx, t.abort = context.WithCancelCause(ctx)
	defer t.abort(nil)

	go t.pace(ctx)
	var all sync.WaitGroup
	for name, shapeOf := range lanes {
		all.Go(func() {
			for n := 1; ctx.Err() == nil && !isClosed(stop); n++ {
				o, served := t.newOperator(fmt.Sprintf("%s-%d", name, n), shapeOf(n)), make(chan struct{})
				all.Go(func() {
					event := o.run(ctx, stop, func() { close(served) })
					if err := judge(ctx, event); err != nil {
						o.fail(err)
					} else if o.short && n%deleteEvery == 1 {
						o.deleteEvent(ctx)
					} else {
						t.keep(event)
					}
				})
				<-served
			}
		})
	}
	if all.Wait(); ctx.Err() == nil {
		t.review(ctx)
	}
	return context.Cause(ctx)
}

func (t *Traffic) keep(e *history.Event) {
	t.keptMu.Lock()
	defer t.keptMu.Unlock()
	t.kept[e.ID] = e.Listed
}

func (t *Traffic) review(ctx context.Context) {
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
