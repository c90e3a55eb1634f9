package store

import (
	"strconv"

	"github.com/stockshard/stockshard/internal/sale"
)

// A take counts as a conflict if its row doesn't hold what the batch expected. If the answer is known before the
// write, one of these is sent as the expected value. No row can hold either.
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
// VALUES are not meant to be inserted, and only describe the change: remaining has the units to take or
// give, takes is 1 for a take, and conflicts has what the row is expected to hold. The write fails if:
//
//   - A take is more than its row holds, which the unsigned column refuses.
//   - A row has another fence. The statement then subtracts more than any row holds, with the same result.
//   - A row is gone, so that the VALUES are inserted. This is no SQL error, but the row count shows it,
//     because an insert counts as one affected row and an update as two.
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

// addRowReadings reads each chosen row into a session variable, and makes that the value which the row is
// expected to hold. A batch that writes first has no other reading by which to count its conflicts.
func (sc *script) addRowReadings(changes []rowChange) {
	for i := range changes {
		c, variable := &changes[i], "@stockshard_row"+intLiteral(int64(i))
		sc.next(expectation{}).sql("SELECT remaining INTO ").sql(variable).sql(" FROM stock WHERE event_id = ").str(c.event.ID).
			sql(" AND resource_id = ").str(c.resource).sql(" AND row_no = ").int(int64(c.parts[0].No))
		c.expected = "COALESCE(" + variable + ", 0)" // If the row is gone, the variable may never have been set.
	}
}

func intLiteral(n int64) fragment { return fragment(strconv.FormatInt(n, 10)) }
