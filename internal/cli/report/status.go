package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// With more stock rows than this, a line for each would push the summary off the screen.
	maxTableRows = 64
	gridColumns  = 16
	worstRows    = 8
)

// EventList shows the events that can be read, and then says which can't.
func EventList(list *stockshardv1.ListEventsResponse) string {
	var sections []string
	if len(list.GetEvents()) > 0 || len(list.GetDamagedEvents()) == 0 {
		sections = append(sections, Events(list.GetEvents()))
	}
	if damaged := list.GetDamagedEvents(); len(damaged) > 0 {
		t := newTable("DAMAGED EVENT", "PROBLEM")
		for _, e := range damaged {
			t.add(e.GetEventId(), e.GetProblem())
		}
		sections = append(sections, t.String()+"Mend one with \"stockshard apply FILE\", or remove it with \"stockshard delete EVENT\".\n")
	}
	return strings.Join(sections, "\n")
}

// Events lists events, one a line.
func Events(events []*stockshardv1.Event) string {
	if len(events) == 0 {
		return "No events. Create one with \"stockshard apply FILE\".\n"
	}
	t := newTable("EVENT", "TICKETS", "POOLS", "PAUSED", "SALE START", "SALE END")
	for _, e := range events {
		t.add(e.GetEventId(), len(e.GetTickets()), len(e.GetPools()), yesOrNo(e.GetPaused()),
			showTime(e.GetSaleStartTime()), showTime(e.GetSaleEndTime()))
	}
	return t.String()
}

// Status shows an event, what is left of each ticket, and the rows that hold it.
// Without allRows, stock that is split very finely is condensed.
func Status(event *stockshardv1.GetEventResponse, availability *stockshardv1.GetAvailabilityResponse, allRows bool) string {
	tickets := newTable("TICKET", "STATE", "AVAILABLE", "NEXT RELEASE")
	for _, t := range availability.GetTickets() {
		tickets.add(t.GetTicketId(), short(t.GetSaleState(), "SALE_STATE_"), t.GetAvailable(), showTime(t.GetNextReleaseTime()))
	}
	sections := []string{Events([]*stockshardv1.Event{event.GetEvent()}), tickets.String()}

	for _, stock := range event.GetStock() {
		if rows := stock.GetRows(); allRows || len(rows) <= maxTableRows {
			sections = append(sections, summary(stock)+rowTable(rows))
		} else {
			sections = append(sections, summary(stock)+remainderGrid(rows)+contended(rows))
		}
	}
	return strings.Join(sections, "\n")
}

func summary(stock *stockshardv1.Stock) string {
	var remaining, takes, conflicts, fallbacks int64
	for _, row := range stock.GetRows() {
		remaining += row.GetRemaining()
		takes += row.GetTakes()
		conflicts += row.GetConflicts()
		fallbacks += row.GetFallbacks()
	}
	return fmt.Sprintf("%s: %d left in %s; %s, %s, %s\nAdvised shard count: %d (%s)\n",
		stock.GetResourceId(), remaining, Count(int64(len(stock.GetRows())), "row"),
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
