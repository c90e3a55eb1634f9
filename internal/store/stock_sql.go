package store

import (
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

func lockStockSQL(eventID string, changes []sale.StockChange) string {
	var s statement
	s.sql("SELECT resource_id, row_no, remaining, fence FROM stock FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID)
	s.in("resource_id", len(changes), func(i int) { s.str(changes[i].Resource) })
	return s.sql(" ORDER BY resource_id, row_no FOR UPDATE").String()
}

// addStock writes the chosen rows. A row whose fence has changed is not matched, which shows in the
// row count.
func (sc *script) addStock(e *event.Event, changes []rowChange) {
	for _, c := range changes {
		s := sc.next(expectation{len(c.parts), ErrStockMoved}).sql("UPDATE stock FORCE INDEX (PRIMARY) SET ")
		if c.take {
			s.setTaken(c)
		} else {
			s.sql("remaining = remaining + ").int(c.parts[0].Units)
		}
		s.sql(" WHERE event_id = ").str(e.ID).sql(" AND resource_id = ").str(c.resource).sql(" AND fence = ").int(e.Fence)
		s.in("row_no", len(c.parts), func(i int) { s.int(int64(c.parts[i].No)) })
	}
}

// setTaken takes the parts from their rows. The column is unsigned, so a row that has run short
// fails the statement. The same write updates the counters that DBAs see.
func (s *statement) setTaken(c rowChange) {
	s.sql("takes = takes + 1, fallbacks = fallbacks + ").bool(c.fellBack()).sql(", conflicts = conflicts + ")
	if c.locked || c.fellBack() {
		s.bool(c.locked)
	} else {
		s.sql("(remaining <> ").int(c.seen).sql(")")
	}
	s.sql(", remaining = remaining - CASE row_no")
	for _, part := range c.parts {
		s.sql(" WHEN ").int(int64(part.No)).sql(" THEN ").int(part.Units)
	}
	s.sql(" END")
}
