package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/cli/derive"
	"github.com/stockshard/stockshard/internal/cli/rehearse"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// maxAdvised keeps the report of a large catalogue on a screen.
const maxAdvised = 20

// Crowd says what has become of a rehearsal's orders.
func Crowd(c rehearse.Counts) string {
	return fmt.Sprintf("%d paid for %s, %d abandoned, %d refused, %d shed, %d unknown",
		c.Paid, Count(c.Tickets, "ticket"), c.Abandoned, c.Refused, c.Shed, c.Unknown)
}

// Rehearsal shows how a rehearsal went. The tickets and pools that were contended most come first.
func Rehearsal(r *rehearse.Result) string {
	ending := "It sold out."
	if !r.SoldOut {
		ending = "It reached --orders or --duration before it sold out."
	}
	conflicts := func(stock *stockshardv1.Stock) int64 { return derive.Sum(stock, (*stockshardv1.StockRow).GetConflicts) }
	stocks := slices.SortedStableFunc(slices.Values(r.Stock), func(a, b *stockshardv1.Stock) int {
		return cmp.Compare(conflicts(b), conflicts(a))
	})
	advice := newTable("STOCK", "SHARDS", "ADVISED", "WHY")
	for _, stock := range stocks[:min(len(stocks), maxAdvised)] {
		advice.add(stock.GetResourceId(), len(stock.GetRows()), stock.GetAdvisedShardCount(), stock.GetAdvice())
	}
	const precision = 100 * time.Microsecond
	return fmt.Sprintf("%s\n%s\nOrders:  %s\nRate:    %.0f holds a second, over %s\n"+
		"Latency: %s for half of the holds, and %s for 99%%\n\n%s",
		Audit(r.Audit), ending, Crowd(r.Counts), r.HoldsPerSecond(), r.Took.Round(time.Millisecond),
		r.Median.Round(precision), r.P99.Round(precision), advice)
}
