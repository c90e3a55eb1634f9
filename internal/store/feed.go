package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// A batch adds one unnumbered row to the feed, so purchases share no counter. The rows get their
// numbers afterwards, while the event's FeedHead is locked. Numbers thus become visible in order
// and without gaps, in whatever order the batches committed.

// feedPage is how many rows one transaction numbers or trims.
const feedPage = 256

// A FeedHead says which numbers an event's feed holds: those after TrimmedSeq, up to LastSeq.
type FeedHead struct {
	EventID    string `gorm:"primaryKey"`
	Epoch      int64
	LastSeq    int64
	TrimmedSeq int64
	// LastBatch is the batch with the number LastSeq. It is not a column.
	LastBatch BatchID `gorm:"-"`
}

// A BatchID is a random number that tells one batch's row of the feed from all others.
type BatchID int64

// NoBatch stands for a row that the feed doesn't hold.
const NoBatch BatchID = 0

// TableName is for gorm.
func (FeedHead) TableName() string { return "feeds" }

type changeRow struct {
	Stamp        time.Time
	BatchID      BatchID
	Seq          int64
	Reservations []byte
	Details      []byte
}

// changes decodes the row.
func (row *changeRow) changes() ([]*sale.Reservation, error) {
	list, err := decodeChanges(row.Stamp, row.Reservations)
	if err != nil {
		return nil, err
	}
	return list, addChangeDetails(list, row.Details)
}

func readFeedHead(tx *gorm.DB, eventID string) (FeedHead, error) {
	var heads []FeedHead
	if err := tx.Where("event_id = ?", eventID).Find(&heads).Error; err != nil {
		return FeedHead{}, err
	}
	if len(heads) == 0 {
		return FeedHead{}, reason.NoSuchEvent(eventID)
	}
	return heads[0], nil
}

// A FeedPeek is a feed's head, and whether any change has yet to be numbered.
type FeedPeek struct {
	FeedHead
	Pending bool
}

// PeekFeeds reads the feeds of events with one statement, which locks nothing. It leaves out those that don't
// exist, and on Vitess those whose shard is down.
func (s *Store) PeekFeeds(ctx context.Context, eventIDs ...string) (map[string]FeedPeek, error) {
	return peekFeeds(s.feed.as(ctx, tag.FeedPeek), fromLiveShards, eventIDs...)
}

// PeekAllFeeds is [Store.PeekFeeds] for every event.
func (s *Store) PeekAllFeeds(ctx context.Context) (map[string]FeedPeek, error) {
	return peekFeeds(s.read.as(ctx, tag.FeedPeek), fromLiveShards)
}

// peekFeeds reads every feed if it is given no id.
func peekFeeds(tx *gorm.DB, hint string, eventIDs ...string) (map[string]FeedPeek, error) {
	var rows []struct {
		FeedPeek
		Last BatchID
	}
	const (
		changes = "FROM changes FORCE INDEX (by_seq) WHERE changes.event_id = feeds.event_id AND "
		columns = "*, EXISTS (SELECT 1 " + changes + "seq IS NULL) AS pending, " +
			"(SELECT batch_id " + changes + "seq = feeds.last_seq LIMIT 1) AS last"
	)
	query := tx.Raw("SELECT " + hint + columns + " FROM feeds")
	if len(eventIDs) > 0 {
		query = tx.Raw("SELECT "+hint+columns+" FROM feeds WHERE event_id IN ?", eventIDs)
	}
	err := query.Scan(&rows).Error
	if connect.ErrorNumber(err) == connect.LockWaitTimeout {
		// A whole table is locked. This must not be ErrLocked, because there is no head to return.
		return nil, fmt.Errorf("%w: %w", errUnavailable, err)
	}
	peeks := make(map[string]FeedPeek, len(rows))
	for _, row := range rows {
		row.LastBatch = row.Last
		peeks[row.EventID] = row.FeedPeek
	}
	return peeks, classify(err)
}

// NumberChanges numbers a page of an event's committed changes. It returns the new head, and
// whether more changes may be unnumbered. If there is nothing to number, it locks nothing. If it
// fails with [ErrLocked], it still returns the head as it was before.
func (s *Store) NumberChanges(ctx context.Context, eventID string) (head FeedHead, more bool, err error) {
	peeks, err := peekFeeds(s.feed.as(ctx, tag.FeedPeek), "", eventID)
	before, found := peeks[eventID]
	switch {
	case err != nil:
		return head, false, err
	case !found:
		return head, false, reason.NoSuchEvent(eventID)
	case !before.Pending:
		return before.FeedHead, false, nil
	}

	err = s.feed.transact(ctx, tag.FeedNumber, func(tx *gorm.DB) error {
		if head, err = readFeedHead(forUpdate(tx, tag.FeedNumber), eventID); err != nil {
			return err
		}
		// A reservation's earlier change committed first and has the earlier stamp, so
		// it is either numbered already or ahead in this list.
		var rows []changeRow
		err := tx.Raw("SELECT stamp, batch_id FROM changes FORCE INDEX (by_seq) WHERE event_id = ? AND seq IS NULL "+
			"ORDER BY seq, stamp, batch_id LIMIT ?", eventID, feedPage).Scan(&rows).Error
		more = len(rows) == feedPage
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			// Another replica has numbered them. Without the last batch, a loss of it could go unnoticed.
			return tx.Raw("SELECT batch_id FROM changes FORCE INDEX (by_seq) WHERE event_id = ? AND seq = ? LIMIT 1",
				eventID, head.LastSeq).Scan(&head.LastBatch).Error
		}
		// The row count is checked, because a number without its row would be a permanent gap. Just
		// after crash recovery, MySQL 8.4.2 can skip a row here that it has shown to the read
		// above.
		result, err := tx.Statement.ConnPool.ExecContext(tx.Statement.Context, numberChangesSQL(eventID, rows, head.LastSeq))
		if err != nil {
			return err
		}
		if n, err := result.RowsAffected(); err != nil || n != int64(len(rows)) {
			return cmp.Or(err, fmt.Errorf("%w: %d of %d changes could be numbered", ErrLocked, n, len(rows)))
		}
		head.LastSeq += int64(len(rows))
		head.LastBatch = rows[len(rows)-1].BatchID
		return tx.Exec("UPDATE feeds SET last_seq = ? WHERE event_id = ?", head.LastSeq, eventID).Error
	})
	if err != nil {
		return before.FeedHead, false, err
	}
	return head, more, nil
}

// A ChangeSet is what one batch changed.
type ChangeSet struct {
	Seq          int64
	Batch        BatchID
	Reservations []*sale.Reservation
	// Err is set if the stored row can't be read.
	Err error
}

// A ChangePage is a few change sets that follow each other.
type ChangePage struct {
	Before BatchID // the batch whose number is one less than the number that was asked for
	Sets   []ChangeSet
}

// MaxChangeSets is the most change sets that are read at a time. Each may hold a full batch.
const MaxChangeSets = 32

// Changes reads some numbered change sets from seq on, for one reader of the feed.
func (s *Store) Changes(ctx context.Context, eventID string, seq int64, limit int) (ChangePage, error) {
	return readChanges(s.read.as(ctx, tag.FeedRead), eventID, seq, limit)
}

// TailChanges is [Store.Changes] for the one reader that all watchers share.
func (s *Store) TailChanges(ctx context.Context, eventID string, seq int64) (ChangePage, error) {
	return readChanges(s.feed.as(ctx, tag.FeedTail), eventID, seq, MaxChangeSets)
}

func readChanges(tx *gorm.DB, eventID string, seq int64, limit int) (page ChangePage, _ error) {
	var rows []changeRow
	err := tx.Raw("SELECT stamp, seq, batch_id, IF(seq < ?, NULL, reservations) AS reservations, IF(seq < ?, NULL, details) AS details "+
		"FROM changes FORCE INDEX (by_seq) WHERE event_id = ? AND seq >= ? ORDER BY seq LIMIT ?", seq, seq, eventID, seq-1, 1+limit).
		Scan(&rows).Error
	if err != nil {
		return page, classify(err)
	}
	for _, row := range rows {
		if row.Seq < seq {
			page.Before = row.BatchID
			continue
		}
		set := ChangeSet{Seq: row.Seq, Batch: row.BatchID}
		if set.Reservations, err = row.changes(); err != nil {
			set.Err = fmt.Errorf("%w: change %d of event %q: %w", errDamaged, row.Seq, eventID, err)
		}
		page.Sets = append(page.Sets, set)
	}
	return page, nil
}

// TailReservations reads the current state of watched reservations.
func (s *Store) TailReservations(ctx context.Context, eventID string, ids []string) ([]*sale.Reservation, error) {
	var rows []reservationRow
	err := s.feed.as(ctx, tag.FeedWatched).Table("reservations FORCE INDEX (PRIMARY)").Select("*").
		Where("event_id = ? AND reservation_id IN ?", eventID, ids).Find(&rows).Error
	return reservations(rows), classify(err)
}

// FeedsOlderThan lists the events that have changes from before cutoff. The query reads only the
// oldest change of each event, whatever the table's statistics say.
func (s *Store) FeedsOlderThan(ctx context.Context, cutoff time.Time) (ids []string, err error) {
	const query = "SELECT " + fromLiveShards + "event_id FROM feeds WHERE (SELECT stamp FROM changes FORCE INDEX (PRIMARY) " +
		"WHERE changes.event_id = feeds.event_id ORDER BY changes.event_id, stamp LIMIT 1) < ?"
	err = s.feed.as(ctx, tag.FeedFindOld).Raw(query, cutoff).Scan(&ids).Error
	return ids, classify(err)
}

// TrimFeed drops a page of an event's first changes, if they are from before cutoff.
// It reports whether more may be due.
func (s *Store) TrimFeed(ctx context.Context, eventID string, cutoff time.Time) (more bool, err error) {
	err = s.feed.transact(ctx, tag.FeedTrim, func(tx *gorm.DB) error {
		head, err := readFeedHead(forUpdate(tx, tag.FeedTrim), eventID)
		if err != nil {
			return err
		}
		var rows []changeRow
		err = tx.Raw("SELECT stamp, batch_id, seq FROM changes FORCE INDEX (by_seq) WHERE event_id = ? AND seq > ? ORDER BY seq LIMIT ?",
			eventID, head.TrimmedSeq, feedPage).Scan(&rows).Error
		n := 0
		for n < len(rows) && rows[n].Stamp.Before(cutoff) {
			n++
		}
		more = n == feedPage
		if err != nil || n == 0 {
			return err
		}
		return exec(tx, trimScript(eventID, rows[:n]))
	})
	return more, err
}
