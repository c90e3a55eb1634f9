package harness

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Rush makes n calls at once, and counts what they return.
func Rush(n int, call func(i int) string) map[string]int {
	results := make([]string, n)
	start := make(chan struct{})
	var callers sync.WaitGroup
	for i := range n {
		callers.Go(func() {
			<-start
			results[i] = call(i)
		})
	}
	close(start)
	callers.Wait()
	counts := make(map[string]int)
	for _, result := range results {
		counts[result]++
	}
	return counts
}

// RushGently is [Rush] with 50 calls at a time. It repeats a call that is shed even so.
func RushGently(n int, call func(i int) string) map[string]int {
	slots := make(chan struct{}, 50)
	return Rush(n, func(i int) string {
		slots <- struct{}{}
		defer func() { <-slots }()
		for {
			if result := call(i); result != "OVERLOADED" {
				return result
			}
			time.Sleep(tick)
		}
	})
}

// RushBuyers sends n new buyers at once to A and B. As a client would, each comes back if
// it is shed, which depends on how busy the machine is.
func (c *Cluster) RushBuyers(n int, basket string) map[string]int {
	return Rush(n, func(i int) string {
		id, reason := c.NewID(), "OVERLOADED"
		for attempt := 0; reason == "OVERLOADED" && attempt < 100; attempt++ {
			time.Sleep(time.Duration(attempt) * tick)
			reason = c.Either(i).Buy(id, "buyer of "+id, basket)
		}
		return reason
	})
}

// Fill sells n orders of one ticket "t" each.
func (c *Cluster) Fill(n int) {
	c.T.Helper()
	const atOnce = 300
	for ; n > 0; n -= atOnce {
		require.Equal(c.T, map[string]int{OK: min(n, atOnce)}, c.RushBuyers(min(n, atOnce), "t=1"))
	}
}

// Trade has buyers hold, confirm, cancel and return ticket "t" on A and B, and runs each
// step while they do. No call may fail. It returns how many tickets stayed sold.
func (c *Cluster) Trade(steps ...func()) int64 {
	c.T.Helper()
	var sold, rounds atomic.Int64
	var traders sync.WaitGroup
	var stopped atomic.Bool
	stop := func() {
		stopped.Store(true)
		traders.Wait()
	}
	defer stop()
	const n = 12
	for i := range n {
		traders.Go(func() {
			for round := i; !stopped.Load(); round++ {
				kept, reason := c.tradeOnce(round)
				if reason != OK {
					c.T.Errorf("a call failed in mid-trade: %s", reason)
					stopped.Store(true)
				}
				sold.Add(kept)
				rounds.Add(1)
			}
		})
	}
	for _, step := range append(steps, stop) {
		goal := rounds.Load() + 2*n
		require.Eventually(c.T, func() bool { return rounds.Load() >= goal || stopped.Load() }, Patience, time.Millisecond)
		step()
	}
	return sold.Load()
}

func (c *Cluster) tradeOnce(round int) (kept int64, reason string) {
	id, quantity, next := c.NewID(), int64(1+round%3), c.Either(round+1)
	_, err := c.Either(round).Stock.Reserve(c.T.Context(), &pb.ReserveRequest{
		EventId: c.EventID, ReservationId: id, UserId: id, Items: []*pb.Item{Item("t", quantity)}, Confirm: round%4 == 0,
	})
	switch {
	case err != nil:
		return 0, Reason(err)
	case round%4 == 0:
		return quantity - 1, next.Return(id, "r", "t=1")
	case round%4 == 1:
		return 0, next.Cancel(id)
	default:
		return quantity, next.Confirm(id)
	}
}

// UntilWritesFirst has new buyers hold one ticket "t" each, until an order skips its read. It returns how many tickets they hold.
func (r *Replica) UntilWritesFirst() (held int64) {
	r.T.Helper()
	c := r.cluster
	reads := c.Proxy.Record(r.T, dbtest.Every(tag.PurchaseRead))
	defer reads.Release()
	Await(r.T, "an order to skip its read", func() bool {
		before := reads.Count()
		r.MustHold(c.NewID(), "t=1")
		held++
		return reads.Count() == before
	})
	return held
}
