package cases

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "watchers", Summary: "what 50 and 5,000 watchers of queued orders cost the database", run: watchers})
}

const (
	fewWatchers, manyWatchers = 50, 5000
	// Watchers arrive evenly over connectTime, however many they are.
	connectTime = 2 * time.Second
	// joinRate is how many orders join the queue each second, so that watchers have changes to follow.
	joinRate = 20
)

// A cost is the work that MySQL did, by its own counters.
type cost struct{ queries, rows int64 }

type watchCosts struct{ connecting, still, joining cost }

func watchers(ctx context.Context, b *bench) error {
	var costs []watchCosts
	for _, n := range []int{fewWatchers, manyWatchers} {
		b.progress("%d watchers", n)
		err := b.sale(ctx, rig.Setup{Capacity: 3, Rows: 1}, func(s *rig.Sale) error {
			c, err := b.watch(ctx, s, n)
			costs = append(costs, c)
			return err
		})
		if err != nil {
			return err
		}
	}
	few, many := costs[0], costs[1]
	b.reportCosts("connecting", few.connecting, many.connecting)
	b.reportCosts("still line", few.still, many.still)
	b.reportCosts("growing line", few.joining, many.joining)
	b.report(nearlyEqual("still line", few.still, many.still)...)
	b.report(nearlyEqual("growing line", few.joining, many.joining)...)
	b.note("In both runs %d orders wait for a ticket that is all held. Watchers connect over %s, "+
		"and are then counted for %s with no change, and as long again while %d orders join each second.",
		manyWatchers, connectTime, 2*b.Length, joinRate)
	b.note("The counts are MySQL's own, with the replica's background work and those orders.")
	return nil
}

func (b *bench) reportCosts(when string, few, many cost) {
	b.report(
		results.Count(when+": queries, 50 watchers", few.queries),
		results.Count(when+": queries, 5,000 watchers", many.queries),
		results.Count(when+": rows read, 50 watchers", few.rows),
		results.Count(when+": rows read, 5,000 watchers", many.rows),
	)
}

func nearlyEqual(when string, few, many cost) []results.Figure {
	const most = 1.5
	return []results.Figure{
		results.Number(when+": queries, 5,000 against 50", float64(many.queries)/float64(few.queries), results.Times).AtMost(most),
		results.Number(when+": rows read, 5,000 against 50", float64(many.rows)/float64(few.rows), results.Times).AtMost(most),
	}
}

// watch fills the queue, and watches n of its orders.
func (b *bench) watch(ctx context.Context, s *rig.Sale, n int) (c watchCosts, err error) {
	all := s.NewOrder()
	all.Units = 3
	if err := s.HoldOrder(ctx, all); err != nil {
		return c, err
	}
	orders := make(chan rig.Order, manyWatchers)
	joins := driver.Total(ctx, crowd, manyWatchers, func(ctx context.Context) error {
		o := s.NewOrder()
		orders <- o
		return s.Join(ctx, o)
	})
	if err := allSucceeded(joins, manyWatchers); err != nil {
		return c, err
	}
	// Let the replica finish its work on those orders, so that it isn't counted as the watchers' cost.
	if err := driver.SleepUntil(ctx, time.Now().Add(3*time.Second)); err != nil {
		return c, err
	}

	var (
		streams sync.WaitGroup
		ended   atomic.Int64
	)
	defer streams.Wait()
	ctx, hangUp := context.WithTimeout(ctx, connectTime+4*b.Length+time.Minute)
	defer hangUp()
	arrivals := driver.Phase{Rate: float64(n) / connectTime.Seconds(), Length: connectTime}
	c.connecting, err = b.costOf(ctx, arrivals, func(ctx context.Context) error {
		follow, err := s.WatchQueued(ctx, <-orders)
		if err == nil {
			streams.Go(func() {
				follow()
				ended.Add(1)
			})
		}
		return err
	})
	if err != nil {
		return c, err
	}
	// The cost of new orders would hide the cost of watching, so the first count has none.
	if c.still, err = b.costOf(ctx, driver.Phase{Length: 2 * b.Length}, nil); err != nil {
		return c, err
	}
	c.joining, err = b.costOf(ctx, driver.Phase{Rate: joinRate, Length: 2 * b.Length}, func(ctx context.Context) error {
		return s.Join(ctx, s.NewOrder())
	})
	if err == nil && ended.Load() > 0 {
		err = fmt.Errorf("%d of %d watches ended early", ended.Load(), n)
	}
	return c, err
}

// costOf counts MySQL's work during a phase of calls, which must all succeed.
func (b *bench) costOf(ctx context.Context, phase driver.Phase, call driver.Call) (cost, error) {
	read := func() (cost, error) {
		queries, queriesErr := b.rig.Queries(ctx)
		rows, rowsErr := b.rig.RowsRead(ctx)
		return cost{queries, rows}, errors.Join(queriesErr, rowsErr)
	}
	before, err := read()
	if err != nil {
		return cost{}, err
	}
	start, schedule := time.Now(), driver.Schedule{phase}
	calls := driver.Open(ctx, start, schedule, maxOutstanding, call)
	if err := errors.Join(allSucceeded(calls, schedule.Calls()), driver.SleepUntil(ctx, start.Add(phase.Length))); err != nil {
		return cost{}, err
	}
	after, err := read()
	return cost{after.queries - before.queries, after.rows - before.rows}, err
}
