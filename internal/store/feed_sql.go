package store

import "github.com/stockshard/stockshard/internal/store/tag"

// numberChangesSQL gives rows the numbers that follow last, in order.
func numberChangesSQL(eventID string, rows []changeRow, last int64) string {
	s := new(statement).sql("UPDATE changes FORCE INDEX (PRIMARY) SET seq = CASE batch_id")
	for i, row := range rows {
		s.sql(" WHEN ").int(int64(row.BatchID)).sql(" THEN ").int(last + 1 + int64(i))
	}
	s.sql(" END").whereChanges(eventID, rows)
	return s.String()
}

// trimScript deletes rows, which must be the oldest of the feed, and records the last number that
// it deleted.
func trimScript(eventID string, rows []changeRow) *script {
	sc := &script{tag: tag.FeedTrim}
	sc.next(expectation{}).sql("DELETE changes FROM changes FORCE INDEX (PRIMARY)").whereChanges(eventID, rows)
	sc.next(expectation{}).sql("UPDATE feeds SET trimmed_seq = ").int(rows[len(rows)-1].Seq).sql(" WHERE event_id = ").str(eventID)
	return sc
}

func (s *statement) whereChanges(eventID string, rows []changeRow) {
	s.sql(" WHERE event_id = ").str(eventID)
	s.in("stamp", len(rows), func(i int) { s.time(rows[i].Stamp) })
	s.in("batch_id + 0", len(rows), func(i int) { s.int(int64(rows[i].BatchID)) })
}
