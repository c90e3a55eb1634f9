package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// maxConsumers bounds the series of the metric of their lag.
const maxConsumers = 100

// A Place is where a consumer stands in an event's feed. The zero Place is before its oldest change.
type Place struct {
	Epoch     int64 `json:"e,omitempty"`
	NextSeq   int64 `json:"s,omitempty"`
	NextIndex int64 `json:"i,omitempty"`
	Mark      int64 `json:"m,omitempty"`
}

// finishedMark is the mark of a place whose consumer had every change of an event that was then deleted.
const finishedMark = -1

// Finished reports whether the place is all that is left of a feed which was read to its end.
func (p Place) Finished() bool { return p.Mark == finishedMark }

// A Move takes a consumer from one place in an event's feed to another. Its JSON is a stored format.
type Move struct {
	Event string `json:"event"`
	From  Place  `json:"from"`
	To    Place  `json:"to"`
}

// addPlaceSQL puts a consumer at the start of a feed, unless it has a place there.
const addPlaceSQL = "INSERT IGNORE INTO consumers (event_id, consumer, epoch, next_seq, next_index, mark) VALUES (?, ?, ?, 1, 0, 0)"

// ConsumerPlaces returns a consumer's place in each feed that it has acknowledged any of. It makes the consumer if it is new.
func (s *Store) ConsumerPlaces(ctx context.Context, consumer string) (map[string]Place, error) {
	var rows []struct {
		EventID string
		Place
	}
	tx := s.read.as(ctx, tag.FeedPlaces)
	if err := tx.Raw("SELECT * FROM consumers FORCE INDEX (by_consumer) WHERE consumer = ?", consumer).Scan(&rows).Error; err != nil {
		return nil, classify(err)
	}
	places := make(map[string]Place, len(rows))
	for _, row := range rows {
		places[row.EventID] = row.Place
	}
	if _, known := places[""]; known { // The row with no event only names the consumer.
		delete(places, "")
		return places, nil
	}
	names, err := consumerNames(tx)
	if err == nil && len(names) >= maxConsumers {
		return nil, reason.Invalid("consumer", "is new, and there are %d already; delete one that is no longer used", len(names))
	}
	if err == nil {
		err = s.feed.as(ctx, tag.FeedAck).Exec(addPlaceSQL, "", consumer, 0).Error
	}
	return places, classify(err)
}

func consumerNames(tx *gorm.DB) (names []string, err error) {
	err = tx.Raw("SELECT consumer FROM consumers WHERE event_id = '' ORDER BY consumer").Scan(&names).Error
	return names, err
}

// MoveConsumer stores a consumer's new places, and forgets those that are zero. Each event's is stored or not by itself,
// which at worst repeats some changes.
func (s *Store) MoveConsumer(ctx context.Context, consumer string, moves []Move) error {
	var kept []clause.Expression
	var forgotten []string
	for _, m := range moves {
		if m.To == (Place{}) {
			forgotten = append(forgotten, m.Event)
		} else {
			kept = append(kept, gorm.Expr("(?, ?, ?, ?, ?, ?)", m.Event, consumer, m.To.Epoch, m.To.NextSeq, m.To.NextIndex, m.To.Mark))
		}
	}
	var err error
	tx := s.feed.as(ctx, tag.FeedAck)
	if len(kept) > 0 {
		const query = "INSERT " + shardByShard + "INTO consumers (event_id, consumer, epoch, next_seq, next_index, mark) VALUES ? " +
			"ON DUPLICATE KEY UPDATE epoch = VALUES(epoch), next_seq = VALUES(next_seq), " +
			"next_index = VALUES(next_index), mark = VALUES(mark)"
		err = tx.Exec(query, clause.CommaExpression{Exprs: kept}).Error
	}
	if len(forgotten) > 0 && err == nil {
		err = tx.Exec("DELETE "+shardByShard+"FROM consumers WHERE event_id IN ? AND consumer = ?", forgotten, consumer).Error
	}
	return classify(err)
}

// DeleteConsumer forgets all of a consumer's places. Its name goes last, so that it stays listed until every place is gone.
func (s *Store) DeleteConsumer(ctx context.Context, consumer string) error {
	tx := s.feed.as(ctx, tag.FeedConsumers)
	if err := tx.Exec("DELETE "+shardByShard+"FROM consumers WHERE event_id <> '' AND consumer = ?", consumer).Error; err != nil {
		return classify(err)
	}
	return classify(tx.Exec("DELETE FROM consumers WHERE event_id = '' AND consumer = ?", consumer).Error)
}

// ConsumerLags returns, for each consumer, the age of the oldest change that it has not acknowledged.
func (s *Store) ConsumerLags(ctx context.Context) (map[string]time.Duration, error) {
	const query = "SELECT " + fromLiveShards +
		"(SELECT TIMESTAMPDIFF(MICROSECOND, stamp, UTC_TIMESTAMP(6)) FROM changes FORCE INDEX (by_seq) " +
		"WHERE changes.event_id = feeds.event_id AND seq = GREATEST(COALESCE(next_seq, 0), trimmed_seq + 1) LIMIT 1) FROM feeds " +
		"LEFT JOIN consumers ON consumers.event_id = feeds.event_id AND consumer = ? AND consumers.epoch = feeds.epoch " +
		"WHERE last_seq >= GREATEST(COALESCE(next_seq, 0), trimmed_seq + 1)"
	tx := s.read.as(ctx, tag.FeedConsumers)
	names, err := consumerNames(tx)
	lags := make(map[string]time.Duration, len(names))
	for _, name := range names {
		var ages []sql.NullInt64
		err = cmp.Or(err, tx.Raw(query, name).Scan(&ages).Error)
		lags[name] = 0
		for _, age := range ages {
			lags[name] = max(lags[name], time.Duration(age.Int64)*time.Microsecond)
		}
	}
	return lags, classify(err)
}

// closeFeed is the first step of an event's purge. It leaves each consumer a place in the feed, and marks those that are
// at its end as finished. The others learn from theirs that they have lost changes.
func closeFeed(tx *gorm.DB, eventID string, consumers []string) error {
	peeks, err := peekFeeds(tx, "", eventID)
	feed, found := peeks[eventID]
	if err != nil || !found {
		return err
	}
	// A deadlock ends the transaction, after which a statement would commit by itself.
	run := func(statement string, values ...any) {
		if err == nil {
			err = tx.Exec(statement, values...).Error
		}
	}
	run("DELETE FROM consumers WHERE event_id = ? AND mark = ?", eventID, finishedMark) // of an earlier event with this id
	for _, name := range consumers {
		run(addPlaceSQL, eventID, name, feed.Epoch)
	}
	if !feed.Pending {
		run("UPDATE consumers SET mark = ? WHERE event_id = ? AND epoch = ? AND next_seq > ?",
			finishedMark, eventID, feed.Epoch, feed.LastSeq)
	}
	run("DELETE FROM feeds WHERE event_id = ?", eventID)
	return err
}
