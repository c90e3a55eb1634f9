package cases

import (
	"context"
	"slices"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "tail", Summary: "the last 5% of a 60,000-ticket sale, against its middle", run: tail})
}

func tail(ctx context.Context, b *bench) error {
	const (
		tickets = 60_000
		orders  = tickets/2 + 10*crowd // orders average two tickets, so these are more than enough to sell out
	)
	var (
		middle, last []float64
		unsold       int64
		failed       int
	)
	for round := range b.Rounds {
		err := b.sale(ctx, rig.Setup{Capacity: tickets}, func(s *rig.Sale) error {
			calls := driver.Total(ctx, crowd, orders, s.Hold)
			unsold, failed = unsold+tickets-s.Acknowledged(), failed+len(calls.Except(driver.OK, driver.SoldOut))
			sales := calls.Only(driver.OK)
			if len(sales) == 0 {
				return allSucceeded(calls, tickets/2)
			}
			slices.SortFunc(sales, func(a, b driver.Sample) int { return a.End.Compare(b.End) })
			rate := func(fromPercent, toPercent int) float64 {
				from, to := (len(sales)-1)*fromPercent/100, (len(sales)-1)*toPercent/100
				return float64(to-from) / sales[to].End.Sub(sales[from].End).Seconds()
			}
			middle, last = append(middle, rate(25, 75)), append(last, rate(95, 100))
			b.progress("round %d of %d: %.0f a second in the middle, %.0f at the end", round+1, b.Rounds, middle[round], last[round])
			return nil
		})
		if err != nil {
			return err
		}
	}
	b.report(
		results.Median("from 25% to 75%", middle, results.PerSecond),
		results.Median("the last 5%", last, results.PerSecond),
		results.Share("the last against the middle", driver.Median(last), driver.Median(middle)),
		results.Count("tickets left unsold", unsold).Exactly(0).Guaranteed(),
		results.Count("errors", failed).Exactly(0),
	)
	return nil
}
