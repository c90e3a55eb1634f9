package traffic

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A shape is the size and the mix of an event's traffic.
type shape struct {
	short         bool
	buyers        int
	orders        int64
	stock         int64 // seats, and about as many shirts and passes
	mostRows      int64 // the highest shard count that a reshard sets
	percentQueued int
	// calm divides the chance of each race. Large events need that, because one lost race rolls back its
	// whole batch.
	calm        int
	meddleEvery time.Duration
	// hot marks the tickets that have stock of their own, and has buyers submit orders for them.
	hot bool
	// noEventLimit leaves out the event's limit per user, because no batch writes first under that limit.
	noEventLimit bool
	// changes has buyers amend, transfer, check in and write off their tickets.
	changes    bool
	holders    history.Holders
	allocation history.Allocation
	// seated gives the seats a plan, which only grows.
	seated bool
	// erases ends the sale with an erasure. That reads the feed of every event, so only the first few events do it.
	erases bool
	// The passes' release comes within releaseWithin of the start, at a whole second.
	releaseWithin time.Duration
	carryOver     bool
}

// A sale is one event, and its history so far.
type sale struct {
	*traffic
	shape
	id      string
	release history.Release

	mu      sync.Mutex
	calls   []history.Call
	feed    []history.Sighting
	cursors []string         // of each change in feed
	expired []time.Duration  // the times at which the cursor expired
	fed     map[string]int64 // each order's latest version in feed

	pulled     []history.Version
	pullLosses []time.Duration
	lastPulled map[string]int64 // each order's latest version in pulled
}

func (t *traffic) newOperator(id string, shape shape) *operator {
	name := fnv.New64a()
	name.Write([]byte(id))
	s := &sale{traffic: t, shape: shape, id: id, fed: make(map[string]int64), lastPulled: make(map[string]int64)}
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
// is incomplete if ctx has ended. serve places its orders.
func (o *operator) run(ctx context.Context, serve func()) *history.Event {
	due := time.Now().Add(time.Second + o.within(o.releaseWithin)).Truncate(time.Second)
	o.release = history.Release{Due: due.UnixMicro(), Quantity: (o.stock + 1) / 2, CarryOver: o.carryOver}
	epoch := time.Now().Add(-o.Meter.Now()).UnixMicro()
	o.marked = o.hot
	s := history.Settings{Seats: o.stock, Venue: o.stock + o.upTo(2*o.stock), Shirts: o.stock/2 + o.upTo(o.stock)}
	s.SeatsPerUser, s.TicketsPerUser = o.limits()
	o.setOpen(o.id, o.sale)
	o.apply(ctx, s)
	o.addCodes(ctx)

	var watcher sync.WaitGroup
	watching, stopWatching := context.WithCancel(ctx)
	watcher.Go(func() { o.watch(watching) })
	serve()

	o.await(ctx, "holds and queued orders to end", func() bool {
		return !slices.ContainsFunc(o.list(ctx), isOpen)
	})
	wait.For(ctx, time.Until(due))
	o.sellOut(ctx)
	listed := o.list(ctx)
	o.await(ctx, "both feeds to catch up", func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return !slices.ContainsFunc(listed, func(v history.Version) bool { return min(o.fed[v.Order], o.lastPulled[v.Order]) < v.Number })
	})
	stopWatching()
	watcher.Wait()
	o.setOpen(o.id, nil)
	return &history.Event{
		ID: o.id, Short: o.short, Hot: o.hot, Holders: o.holders, Allocation: o.allocation, Seated: o.seated,
		Release: o.release, Epoch: epoch, Promotions: o.Meter.Promotions(),
		Calls: o.calls, Feed: o.feed, ExpiredCursors: o.expired, Pulled: o.pulled, PullLosses: o.pullLosses, Listed: listed,
	}
}

func isOpen(v history.Version) bool { return v.State == history.Held || v.State == history.Queued }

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
					wait.For(ctx, paceInterval)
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

func (s *sale) await(ctx context.Context, what string, done func() bool) {
	for began := time.Now(); !done() && wait.For(ctx, 150*time.Millisecond); {
		if time.Since(began) > patience {
			s.fail(fmt.Errorf("waited %s for %s", patience, what))
		}
	}
}

func (c *caller) list(ctx context.Context) (versions []history.Version) {
	request := &pb.ListReservationsRequest{EventId: c.id, PageSize: 1000}
	for {
		var page *pb.ListReservationsResponse
		c.must(ctx, history.ListReservations, func(ctx context.Context, via *client.Client) (err error) {
			page, err = via.ListReservations(ctx, request)
			return err
		})
		for _, r := range page.GetReservations() {
			versions = append(versions, versionOf(r))
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return versions
		}
	}
}
