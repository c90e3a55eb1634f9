package cases

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func init() {
	register(Case{Name: "catalogue", Summary: "purchases, adjustments and reads in events of 200 and 20,000 tickets", run: catalogue})
}

const (
	smallCatalogue, largeCatalogue = 200, 20_000
	// bestSellers is how many tickets the buyers choose from, so that a batch has as many different ones in either event.
	bestSellers = 100
	restockers  = 4
)

// A shop is an event with so many tickets.
type shop int

func item(i int) string { return "item-" + strconv.Itoa(i) }

func (n shop) setup() rig.Setup {
	return rig.Setup{GoClient: true, Edit: func(e *pb.Event) {
		e.Tickets = make([]*pb.Ticket, n)
		for i := range e.GetTickets() {
			e.Tickets[i] = &pb.Ticket{TicketId: item(i), Capacity: new(int64(1_000_000)), ShardCount: new(int64(1)), PerUserLimit: 4}
		}
	}}
}

// entries returns what is measured in the shop.
func (n shop) entries(b *bench) []*entry {
	measure := func(what string, callers int, call func(context.Context, *rig.Sale) error) *entry {
		name := fmt.Sprintf("%s among %d tickets", what, n)
		return &entry{name: name, load: func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
			return throughput(ctx, callers, b.warmUp(), b.Length/2, func(ctx context.Context) error { return call(ctx, s) }), nil
		}}
	}
	return []*entry{
		measure("purchases", crowd, func(ctx context.Context, s *rig.Sale) error {
			o := s.NewOrder()
			o.Ticket = item(rand.IntN(bestSellers) * int(n) / bestSellers)
			return s.HoldOrder(ctx, o)
		}),
		measure("adjustments", restockers, func(ctx context.Context, s *rig.Sale) error {
			_, err := s.Servers[0].Admin.AdjustStock(ctx, &pb.AdjustStockRequest{
				EventId: rig.Event, AdjustmentId: s.NewOrder().ID, Deltas: []*pb.StockDelta{{Id: item(rand.IntN(int(n))), Quantity: 1}},
			})
			return err
		}),
		measure("reads of one of the first 200", crowd, func(ctx context.Context, s *rig.Sale) error {
			_, err := s.Available(ctx, rig.Event, item(rand.IntN(smallCatalogue)))
			return err
		}),
		measure("reads of any one", crowd, func(ctx context.Context, s *rig.Sale) error {
			_, err := s.Available(ctx, rig.Event, item(rand.IntN(int(n))))
			return err
		}),
	}
}

// catalogue keeps both sales open, and measures each in turn.
func catalogue(ctx context.Context, b *bench) error {
	small, large := shop(smallCatalogue).entries(b), shop(largeCatalogue).entries(b)
	err := b.sale(ctx, shop(smallCatalogue).setup(), func(a *rig.Sale) error {
		return b.sale(ctx, shop(largeCatalogue).setup(), func(z *rig.Sale) error {
			for kind := range small {
				for _, i := range b.turns(2) {
					if err := b.measure(ctx, []*entry{small[kind], large[kind]}[i], []*rig.Sale{a, z}[i]); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	b.reportEntries(slices.Concat(small, large)...)
	for kind, e := range large {
		b.report(results.Share(fmt.Sprintf("%s against %d", e.name, smallCatalogue), e.rate(), small[kind].rate()))
	}
	return nil
}
