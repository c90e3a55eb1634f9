package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/internal/cli/derive"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// With more stock rows than this, a line for each would push the summary off the screen.
	maxTableRows = 64
	gridColumns  = 16
	worstRows    = 8
)

// StockRows shows the rows that hold an event's stock. Without all, stock that is split very finely is condensed.
func StockRows(stocks []*stockshardv1.Stock, all bool) string {
	var text strings.Builder
	for _, stock := range stocks {
		if rows := stock.GetRows(); all || len(rows) <= maxTableRows {
			text.WriteString("\n" + summary(stock) + rowTable(rows))
		} else {
			text.WriteString("\n" + summary(stock) + remainderGrid(rows) + contended(rows))
		}
	}
	return text.String()
}

func summary(stock *stockshardv1.Stock) string {
	takes := derive.Sum(stock, (*stockshardv1.StockRow).GetTakes)
	conflicts := derive.Sum(stock, (*stockshardv1.StockRow).GetConflicts)
	fallbacks := derive.Sum(stock, (*stockshardv1.StockRow).GetFallbacks)
	return fmt.Sprintf("%s: %d left in %s; %s, %s, %s\nAdvised shard count: %d (%s)\n",
		stock.GetResourceId(), derive.Remaining(stock), Count(int64(len(stock.GetRows())), "row"),
		Count(takes, "take"), Count(conflicts, "conflict"), Count(fallbacks, "fallback"),
		stock.GetAdvisedShardCount(), stock.GetAdvice()) + hotShare(stock.GetHotShare())
}

func rowTable(rows []*stockshardv1.StockRow) string {
	t := newTable("ROW", "REMAINING", "TAKES", "CONFLICTS", "FALLBACKS")
	for _, row := range rows {
		t.add(row.GetRow(), row.GetRemaining(), row.GetTakes(), row.GetConflicts(), row.GetFallbacks())
	}
	return t.String()
}

func remainderGrid(rows []*stockshardv1.StockRow) string {
	width := 0
	for _, row := range rows {
		width = max(width, len(strconv.FormatInt(row.GetRemaining(), 10)))
	}
	t := newTable("ROWS", "REMAINING")
	for line := range slices.Chunk(rows, gridColumns) {
		cells := make([]string, len(line))
		for i, row := range line {
			cells[i] = fmt.Sprintf("%*d", width, row.GetRemaining())
		}
		t.add(fmt.Sprintf("%d-%d", line[0].GetRow(), line[len(line)-1].GetRow()), strings.Join(cells, " "))
	}
	return t.String()
}

func contended(rows []*stockshardv1.StockRow) string {
	trouble := func(row *stockshardv1.StockRow) int64 { return row.GetConflicts() + row.GetFallbacks() }
	rows = slices.DeleteFunc(slices.Clone(rows), func(row *stockshardv1.StockRow) bool { return trouble(row) == 0 })
	if len(rows) == 0 {
		return ""
	}
	slices.SortStableFunc(rows, func(a, b *stockshardv1.StockRow) int { return cmp.Compare(trouble(b), trouble(a)) })
	return "The rows with the most conflicts and fallbacks (--all-rows lists every row):\n" + rowTable(rows[:min(len(rows), worstRows)])
}
