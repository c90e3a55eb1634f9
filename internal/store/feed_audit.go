package store

import (
	"database/sql"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

func summarizeFeed(tx *gorm.DB, eventID string) (sum audit.FeedSummary, err error) {
	head, err := readFeedHead(tx, eventID)
	switch {
	case err == nil:
		sum = audit.FeedSummary{Heads: 1, LastSeq: head.LastSeq, TrimmedSeq: head.TrimmedSeq}
	case reason.Of(err) != reason.EventNotFound:
		return sum, err
	}
	const query = "SELECT seq, reservations, details FROM changes FORCE INDEX (by_seq) WHERE event_id = ? AND seq IS NOT NULL ORDER BY seq"
	rows, err := tx.Raw(query, eventID).Rows()
	if err != nil {
		return sum, err
	}
	defer rows.Close()
	for rows.Next() {
		var row changeRow
		if err := rows.Scan(&row.Seq, &row.Reservations, &row.Details); err != nil {
			return sum, err
		}
		_, err := row.changes()
		sum.Count(row.Seq, err == nil)
	}
	return sum, rows.Err()
}

// repairFeed drops the changes up to the last one that is damaged or missing, and makes the head
// agree with the rest. A reader that would have skipped a change then finds its cursor expired.
func repairFeed(tx *gorm.DB, r *event.Record, drift audit.FeedDrift) error {
	if !drift.Wrong {
		return nil
	}
	head, err := readFeedHead(forUpdate(tx, tag.EditRepair), r.ID)
	if reason.Of(err) == reason.EventNotFound {
		head = FeedHead{EventID: r.ID, Epoch: r.Revision + 1} // No earlier head can have had this epoch.
		err = tx.Create(&head).Error
	}
	if err != nil {
		return err
	}
	for deleted := int64(scanPage); deleted == scanPage; { // Vitess limits how many rows one statement may change.
		result := tx.Exec("DELETE FROM changes WHERE event_id = ? AND seq <= ? LIMIT ?", r.ID, drift.Damaged, scanPage)
		if result.Error != nil {
			return result.Error
		}
		deleted = result.RowsAffected
	}
	var first, last sql.NullInt64
	if err := tx.Raw("SELECT MIN(seq), MAX(seq) FROM changes WHERE event_id = ?", r.ID).Row().Scan(&first, &last); err != nil {
		return err
	}
	head.LastSeq = max(head.LastSeq, last.Int64, drift.Damaged)
	head.TrimmedSeq = head.LastSeq
	if first.Valid {
		head.TrimmedSeq = first.Int64 - 1
	}
	return tx.Exec("UPDATE feeds SET last_seq = ?, trimmed_seq = ? WHERE event_id = ?", head.LastSeq, head.TrimmedSeq, r.ID).Error
}
