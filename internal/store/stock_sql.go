package store

import (
	"strconv"

	"github.com/stockshard/stockshard/internal/sale"
)

// These stand in for what a row is expected to hold, if it is known beforehand whether its take
// counts as a conflict. No row can hold either.
const (
	noConflictSQL fragment = "-1"
	conflictSQL   fragment = "-2"
)

func lockStockSQL(eventID string, changes []sale.StockChange) string {
	var s statement
	s.sql("SELECT resource_id, row_no, remaining, fence FROM stock FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID)
	s.in("resource_id", len(changes), func(i int) { s.str(changes[i].Resource) })
	return s.sql(" ORDER BY resource_id, row_no FOR UPDATE").String()
}

// addStock writes the chosen rows, and returns how many rows the statement must say it affected.
//
// It is an upsert because that changes many rows, each by its own amount, without any planning. The
// row that it offers only carries the change: the units in remaining, 1 in takes for a take, and in
// conflicts what the row is expected to hold. Three things make it fail:
//
//   - A take is more than its row holds, which the unsigned column refuses.
//   - A row has another fence, which makes the statement take more than any row can hold.
//   - A row is gone, so that the offered one is inserted. That affects one row, and an update two.
func (sc *script) addStock(changes []rowChange) (affected int) {
	for _, c := range changes {
		affected += 2 * len(c.parts)
	}
	if affected == 0 {
		return 0
	}
	s := sc.next(expectation{affected, ErrStockMoved}).
		sql("INSERT INTO stock (event_id, resource_id, row_no, remaining, fence, takes, conflicts, fallbacks) VALUES ")
	for _, c := range changes {
		for _, part := range c.parts {
			s.row(c.event.ID).str(c.resource).sql(",").int(int64(part.No)).sql(",").int(part.Units).sql(",").
				int(c.event.Fence).sql(",").bool(c.take).sql(",").sql(c.expected).sql(",").bool(c.fellBack()).sql(")")
		}
	}
	s.sql(" ON DUPLICATE KEY UPDATE takes = takes + VALUES(takes), fallbacks = fallbacks + VALUES(fallbacks), " +
		"conflicts = conflicts + (VALUES(conflicts) NOT IN (" + noConflictSQL + ", remaining)), " +
		"remaining = IF(VALUES(takes), remaining - VALUES(remaining), remaining + VALUES(remaining)) " +
		"- (fence <> VALUES(fence)) * 9223372036854775807")
	return affected
}

// addRowReadings reads the rows of takes that had no snapshot, so that their conflicts can be counted.
func (sc *script) addRowReadings(changes []rowChange) {
	for i := range changes {
		c, variable := &changes[i], "@stockshard_row"+intLiteral(int64(i))
		sc.next(expectation{}).sql("SELECT remaining INTO ").sql(variable).sql(" FROM stock WHERE event_id = ").str(c.event.ID).
			sql(" AND resource_id = ").str(c.resource).sql(" AND row_no = ").int(int64(c.parts[0].No))
		c.expected = "COALESCE(" + variable + ", 0)" // If the row is gone, the variable may never have been set.
	}
}

func intLiteral(n int64) fragment { return fragment(strconv.FormatInt(n, 10)) }
