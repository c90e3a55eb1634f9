package traffic

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A shape is the size and the mix of an event's traffic.
type shape struct {
	short         bool
	buyers        int
	orders        int64
	stock         int64 // seats, and about as many shirts
	mostRows      int64 // that a reshard gives
	percentQueued int
	// calm makes races so many times rarer. One lost race rolls back its whole batch.
	calm        int
	meddleEvery time.Duration
}

// A sale is one event, and its history so far.
type sale struct {
	*traffic
	shape
	id string

	mu    sync.Mutex
	calls []history.Call
	feed  []history.Sighting
	fed   map[string]int64 // each order's latest version in feed
}

func (t *traffic) newOperator(id string, shape shape) *operator {
	name := fnv.New64a()
	name.Write([]byte(id))
	s := &sale{traffic: t, shape: shape, id: id, fed: make(map[string]int64)}
	first := &caller{sale: s, rand: rand.New(rand.NewPCG(t.Seed, name.Sum64()))}
	return &operator{caller: first.fork()}
}

// fail ends the run.
func (s *sale) fail(err error) { s.abort(fmt.Errorf("event %s: %w", s.id, err)) }

func (s *sale) record(call history.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
}

// run takes an event from its creation to its last unit, and returns its history, which
// is incomplete if ctx has ended. It closes served when the buyers have left.
func (o *operator) run(ctx context.Context, served chan<- struct{}) *history.Event {
	s := history.Settings{Seats: o.stock, Venue: o.stock + o.upTo(2*o.stock), Shirts: o.stock/2 + o.upTo(o.stock)}
	s.SeatsPerUser, s.TicketsPerUser = o.limits()
	o.apply(ctx, s)

	var watcher sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	watcher.Go(func() { o.watch(watching) })
	o.serve(ctx)
	close(served)

	o.await(ctx, "holds and queued orders to end", func() bool {
		return !slices.ContainsFunc(o.list(ctx), func(v history.Version) bool { return v.State == history.Held || v.State == history.Queued })
	})
	o.sellOut(ctx)
	listed := o.list(ctx)
	o.await(ctx, "the feed to catch up", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return !slices.ContainsFunc(listed, func(v history.Version) bool { return o.fed[v.Order] < v.Number })
	})
	stopWatching()
	watcher.Wait()
	return &history.Event{ID: o.id, Short: o.short, Calls: o.calls, Feed: o.feed, Listed: listed}
}

// serve returns when the buyers have placed all their orders, or been told to stop.
func (o *operator) serve(ctx context.Context) {
	var buyers sync.WaitGroup
	var placed atomic.Int64
	for i := range o.buyers {
		buyer := o.fork()
		buyers.Go(func() {
			for placed.Load() < o.orders && o.goesOn(ctx) {
				if o.admits(i) {
					buyer.buy(ctx, fmt.Sprint("o", placed.Add(1)))
				} else {
					sleep(ctx, paceInterval)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		buyers.Wait()
	}()
	o.meddle(ctx, done)
	<-done
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *sale) watch(ctx context.Context) {
	request := &pb.WatchChangesRequest{EventId: s.id}
	for ok := true; ok; ok = sleep(ctx, 50*time.Millisecond) {
		cursor := request.GetCursor()
		for change, err := range s.retrying.WatchChanges(ctx, request) {
			if errors.Is(err, client.ErrCursorExpired) {
				s.fail(err)
			}
			if err != nil {
				break // if that goes on, the wait for the feed fails
			}
			seen := history.Sighting{Version: versionOf(change.GetReservation()), At: s.Meter.Now()}
			cursor = change.GetCursor()
			s.mu.Lock()
			s.feed, s.fed[seen.Order] = append(s.feed, seen), seen.Number
			s.mu.Unlock()
		}
		request.Cursor = cursor
	}
}

func (s *sale) await(ctx context.Context, what string, done func() bool) {
	for began := time.Now(); !done() && sleep(ctx, 150*time.Millisecond); {
		if time.Since(began) > patience {
			s.fail(fmt.Errorf("waited %s for %s", patience, what))
		}
	}
}

func (c *caller) list(ctx context.Context) (versions []history.Version) {
	request := &pb.ListReservationsRequest{EventId: c.id, PageSize: 1000}
	for {
		var page *pb.ListReservationsResponse
		c.must(ctx, history.Request{RPC: history.ListReservations}, func(ctx context.Context, via *client.Client, _ *history.Call) (err error) {
			page, err = via.ListReservations(ctx, request)
			return err
		})
		for _, r := range page.GetReservations() {
			versions = append(versions, versionOf(r))
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return versions
		}
	}
}
