package cases

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func init() {
	register(Case{Name: "named", Summary: "real-name orders against plain ones, and check-ins in events of two sizes", run: named})
}

var realName = rig.Setup{Edit: func(e *pb.Event) { e.Tickets[0].PerHolderLimit = 1 }}

func named(ctx context.Context, b *bench) error {
	plain := &entry{name: "plain sales", load: func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
		return throughput(ctx, crowd, b.warmUp(), b.Length, s.Buy), nil
	}}
	withHolders := &entry{name: "sales with 1-3 holders", setup: realName}
	withHolders.load = func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
		return throughput(ctx, crowd, b.warmUp(), b.Length, func(ctx context.Context) error {
			_, err := s.BuyNamed(ctx)
			return err
		}), nil
	}
	if err := b.race(ctx, plain, withHolders); err != nil {
		return err
	}
	b.report(results.Share("real-name against plain", withHolders.rate(), plain.rate()))
	return b.compareGates(ctx)
}

// compareGates keeps two sales open, and scans some of each one's tickets in turn.
func (b *bench) compareGates(ctx context.Context) error {
	few := b.fewOrders()
	small := &entry{name: fmt.Sprintf("check-ins among %d orders", few)}
	large := &entry{name: fmt.Sprintf("check-ins among %d orders", 10*few)}
	err := b.saleAtTheGates(ctx, few, small, func(a *rig.Sale) error {
		return b.saleAtTheGates(ctx, 10*few, large, func(z *rig.Sale) error {
			for _, i := range b.turns(2) {
				if err := b.measure(ctx, []*entry{small, large}[i], []*rig.Sale{a, z}[i]); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	b.reportEntries(small, large)
	b.report(results.Share("check-ins in the large event against the small", large.rate(), small.rate()))
	return nil
}

// saleAtTheGates sells real-name orders, and sets e's load to scan a random part of their tickets.
func (b *bench) saleAtTheGates(ctx context.Context, orders int, e *entry, then func(*rig.Sale) error) error {
	return b.sale(ctx, realName, func(s *rig.Sale) error {
		b.progress("selling %d orders", orders)
		var (
			mu      sync.Mutex
			serials []string
		)
		sales := driver.Total(ctx, crowd, orders, func(ctx context.Context) error {
			sold, err := s.BuyNamed(ctx)
			mu.Lock()
			defer mu.Unlock()
			serials = append(serials, sold...)
			return err
		})
		rand.Shuffle(len(serials), func(i, j int) { serials[i], serials[j] = serials[j], serials[i] })
		var scanned atomic.Int64
		e.load = func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
			start := time.Now()
			calls := driver.Total(ctx, crowd, b.scansInARound(), func(ctx context.Context) error {
				return s.CheckIn(ctx, serials[scanned.Add(1)-1])
			})
			return summarize(calls, driver.Window{From: start, To: time.Now()}), nil
		}
		if err := allSucceeded(sales, orders); err != nil {
			return err
		}
		return then(s)
	})
}

// fewOrders is the size of the smaller event. An order has two tickets on average.
func (b *bench) fewOrders() int { return int(2000 * b.Length.Seconds()) }

func (b *bench) scansInARound() int { return (2*b.fewOrders() - 2) / b.Rounds }
