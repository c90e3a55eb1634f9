package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Reservations are erased by a command on the purchase path. This file finds them, and erases an id from the other
// tables. Only users are indexed, so the other searches read all of an event's rows, a page at a time. They search for
// the id's stored text, and the rules then tell whether a row really names the subject.

// OrdersOf returns the ids of the reservations that may name a subject.
func (s *Store) OrdersOf(ctx context.Context, e *event.Event, subject sale.Subject, pace Pacer) (ids []string, err error) {
	type row struct {
		ReservationID string
		Found         bool
	}
	search := s.admin.as(ctx, tag.EraseFind)
	switch {
	case subject.Kind == sale.UserSubject:
		search = search.Table("reservations FORCE INDEX (by_user)").Select("reservation_id, TRUE AS found").Where("user_id = ?", subject.ID)
	case e.Format > event.Format1:
		search = search.Table("reservations FORCE INDEX (PRIMARY)").Select("reservation_id, " + foundIn("details", holderText(subject.ID)))
	default:
		return nil, nil
	}
	search = search.Session(&gorm.Session{})
	err = inPages(ctx, pace, func(last row) (page []row, err error) {
		err = search.Where("event_id = ? AND reservation_id > ?", e.ID, last.ReservationID).
			Order("reservation_id").Limit(scanPage).Find(&page).Error
		for _, r := range page {
			if r.Found {
				ids = append(ids, r.ReservationID)
			}
		}
		return page, err
	})
	return ids, classify(err)
}

// maxSearchTexts bounds the size of a statement.
const maxSearchTexts = 100

// foundIn returns the column found, which says whether another column contains any of the texts.
func foundIn(column string, texts ...[]byte) string {
	tests := make([]string, len(texts))
	for i, text := range texts {
		tests[i] = "LOCATE(" + string(hexLiteral(string(text))) + ", " + column + ") > 0"
	}
	return "COALESCE(" + strings.Join(tests, " OR ") + ", FALSE) AS found"
}

// EraseFromFeed rewrites the changes of an event that name a subject. It leaves a damaged row as it is, and
// fails at the end.
func (s *Store) EraseFromFeed(ctx context.Context, eventID string, x sale.Erasure, pace Pacer) error {
	if x.Subject.Kind == sale.UserSubject {
		return s.rewriteFeed(ctx, eventID, foundIn("reservations", changeWriter{}.str(x.Subject.ID)), pace, x.EraseFrom)
	}
	// An amendment may have added the holder, so the order's other versions must lose their metadata too. They go first,
	// because only the versions that name the holder say which orders those are.
	named, orders := foundIn("details", holderText(x.Subject.ID)), make(map[string]bool)
	var ids [][]byte
	damage := s.rewriteFeed(ctx, eventID, named, pace, func(r *sale.Reservation) bool {
		if hasMetadata := len(r.Metadata) > 0; x.EraseFrom(r) && hasMetadata && !orders[r.ID] {
			orders[r.ID], ids = true, append(ids, changeWriter{}.str(r.ID))
		}
		return false
	})
	if damage != nil && !errors.Is(damage, errDamaged) {
		return damage
	}
	for some := range slices.Chunk(ids, maxSearchTexts) {
		err := s.rewriteFeed(ctx, eventID, foundIn("reservations", some...), pace, func(r *sale.Reservation) bool {
			if orders[r.ID] {
				r.Metadata = nil
			}
			return orders[r.ID]
		})
		if err != nil && !errors.Is(err, errDamaged) {
			return err
		}
	}
	return s.rewriteFeed(ctx, eventID, named, pace, x.EraseFrom)
}

// rewriteFeed calls change on each change in the rows for which the column found is true. It stores a row again if
// change reports that it has altered any.
func (s *Store) rewriteFeed(ctx context.Context, eventID, found string, pace Pacer, change func(*sale.Reservation) bool) error {
	type row struct {
		Key   changeRow `gorm:"embedded"`
		Found bool
	}
	var damage error
	err := inPages(ctx, pace, func(last row) (page []row, err error) {
		search := s.admin.as(ctx, tag.EraseFind).Table("changes FORCE INDEX (PRIMARY)").Select("stamp, batch_id, "+found).
			Where("event_id = ?", eventID)
		if after := last.Key; !after.Stamp.IsZero() {
			search = search.Where("stamp > ? OR stamp = ? AND batch_id > ?", after.Stamp, after.Stamp, after.BatchID)
		}
		if err := search.Order("stamp, batch_id").Limit(scanPage).Find(&page).Error; err != nil {
			return nil, classify(err)
		}
		for _, r := range page {
			if !r.Found {
				continue
			}
			err := s.retry(ctx, tag.EraseRewrite, func(tx *gorm.DB) error { return rewriteChanges(tx, eventID, r.Key, change) })
			if errors.Is(err, errDamaged) {
				damage = err
			} else if err != nil {
				return nil, err
			}
		}
		return page, nil
	})
	return cmp.Or(err, damage)
}

// rewriteChanges rewrites one row of the feed. It locks the row, because another erasure may be rewriting it.
func rewriteChanges(tx *gorm.DB, eventID string, key changeRow, change func(*sale.Reservation) bool) error {
	const ofRow = " WHERE event_id = ? AND stamp = ? AND batch_id = ?"
	var rows []changeRow
	err := tx.Raw("SELECT stamp, reservations, details FROM changes"+ofRow+" FOR UPDATE", eventID, key.Stamp, key.BatchID).Scan(&rows).Error
	if err != nil || len(rows) == 0 { // The row may have been trimmed.
		return err
	}
	list, err := rows[0].changes()
	if err != nil {
		damage := reason.Errorf(reason.Internal, "a change in the feed of event %q is damaged in the database; repair the event", eventID)
		return fmt.Errorf("%w: %w", errDamaged, damage)
	}
	changed := false
	for _, r := range list {
		changed = change(r) || changed
	}
	if !changed {
		return nil
	}
	sc := &script{tag: tag.EraseRewrite}
	sc.next(expectation{}).sql("UPDATE changes SET reservations = ").bytes(encodeChanges(key.Stamp, list)).
		sql(", details = ").details(encodeChangeDetails(list)).
		sql(" WHERE event_id = ").str(eventID).sql(" AND stamp = ").time(key.Stamp).sql(" AND batch_id = ").int(int64(key.BatchID))
	return exec(tx, sc)
}

// EraseFromAmendments rewrites the amendments of an event that name a holder.
func (s *Store) EraseFromAmendments(ctx context.Context, e *event.Event, x sale.Erasure, pace Pacer) error {
	if x.Subject.Kind != sale.HolderSubject || e.Format == event.Format1 {
		return nil
	}
	type row struct {
		ReservationID, AmendID string
		Found                  bool
	}
	// JSON escapes any quotes within a string, so this text can only be a holder.
	text, alias := holderText(x.Subject.ID), holderText(x.Alias)
	return classify(inPages(ctx, pace, func(last row) (page []row, err error) {
		err = s.admin.as(ctx, tag.EraseFind).Table("amendments FORCE INDEX (PRIMARY)").
			Select("reservation_id, amend_id, "+foundIn("details", text)).
			Where("event_id = ? AND (reservation_id > ? OR reservation_id = ? AND amend_id > ?)",
				e.ID, last.ReservationID, last.ReservationID, last.AmendID).
			Order("reservation_id, amend_id").Limit(scanPage).Find(&page).Error
		for _, r := range page {
			if r.Found && err == nil {
				err = s.admin.as(ctx, tag.EraseRewrite).
					Exec("UPDATE amendments SET details = REPLACE(details, ?, ?) "+
						"WHERE event_id = ? AND reservation_id = ? AND amend_id = ?",
						text, alias, e.ID, r.ReservationID, r.AmendID).Error
			}
		}
		return page, err
	}))
}

// EraseFromRateLimits gives a user's rate limits, even removed ones, to the alias.
func (s *Store) EraseFromRateLimits(ctx context.Context, x sale.Erasure) error {
	if x.Subject.Kind != sale.UserSubject {
		return nil
	}
	const query = "UPDATE " + shardByShard + "rate_limits SET user_id = ? WHERE user_id = ?"
	return classify(s.admin.as(ctx, tag.EraseRewrite).Exec(query, x.Alias, x.Subject.ID).Error)
}
