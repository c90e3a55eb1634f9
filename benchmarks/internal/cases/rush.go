package cases

import (
	"context"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "rush", Summary: "20,000 buyers at once for 1,000 tickets, over two replicas", Default: true, run: rush})
}

func rush(ctx context.Context, b *bench) error {
	const buyers, tickets = 20_000, 1000
	b.progress("%d buyers", buyers)
	return b.sale(ctx, rig.Setup{Capacity: tickets, Replicas: 2}, func(s *rig.Sale) error {
		calls := driver.Burst(ctx, buyers, s.Buy)
		b.report(
			// A third of the buyers want one ticket, so none can be left over.
			results.Count("tickets sold", s.Acknowledged()).Exactly(tickets).Guaranteed(),
			results.Count("answers other than success or SOLD_OUT", len(calls.Except(driver.OK, driver.SoldOut))).Exactly(0),
			results.Time("time to the last sale", calls.Only(driver.OK).Latency(100)),
			results.Time("time to the last answer", calls.Latency(100)),
		)
		b.note("Answers: %s.", calls.Outcomes())
		return nil
	})
}
