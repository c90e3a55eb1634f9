package store

import (
	"cmp"
	"context"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// History lists an event's administrative changes after a revision.
func (s *Store) History(ctx context.Context, eventID string, after int64, limit int) ([]event.HistoryEntry, error) {
	var rows []historyRow
	err := s.admin.as(ctx, tag.EventHistory).
		Where("event_id = ? AND revision > ?", eventID, after).Order("revision").Limit(limit).Find(&rows).Error
	if err == nil && len(rows) == 0 && after == 0 {
		return nil, reason.NoSuchEvent(eventID) // Every event has history, as its creation is recorded.
	}
	entries := make([]event.HistoryEntry, len(rows))
	for i, r := range rows {
		entries[i] = event.HistoryEntry{
			Revision: r.Revision, Time: r.ChangeTime, Actor: r.Actor, Action: r.Action, Changes: strings.Split(r.Changes, "\n"),
		}
	}
	return entries, classify(err)
}

// nextRevision returns the number of a change to an event whose row is locked. It comes after all that are in the
// history, which also has changes that left the row alone, and those of any deleted event with this id.
func nextRevision(tx *gorm.DB, r *event.Record, now time.Time) (int64, error) {
	var last int64
	err := tx.Model(&historyRow{}).Select("COALESCE(MAX(revision), 0)").Where("event_id = ?", r.ID).Row().Scan(&last)
	return max(last+1, r.Revision+1, now.UnixMicro()), err
}

// addHistory does nothing for an entry with no changes.
func addHistory(tx *gorm.DB, eventID string, e event.HistoryEntry) error {
	if len(e.Changes) == 0 {
		return nil
	}
	return as(tx, tag.EditHistory).Create(&historyRow{
		EventID: eventID, Revision: e.Revision, ChangeTime: e.Time, Actor: e.Actor, Action: e.Action,
		Changes: strings.Join(e.Changes, "\n"),
	}).Error
}

// besideSettings makes a change that leaves an event's settings as they are, and so costs no more in a large event. It
// locks the event's row, and fails with [ErrChanged] unless that is still e. The lines that change returns go in the history.
func (s *Store) besideSettings(
	ctx context.Context, t tag.Tag, e *event.Event, entry event.HistoryEntry, change func(tx *gorm.DB, now time.Time) ([]string, error),
) error {
	return s.retry(ctx, t, func(tx *gorm.DB) error {
		var revision int64
		err := forUpdate(tx, tag.EditLockEvent).Model(&eventRow{}).Select("revision").Where("event_id = ?", e.ID).Scan(&revision).Error
		if err != nil || revision != e.Revision {
			return cmp.Or(err, ErrChanged)
		}
		if entry.Time, err = eventClock(tx, e.ID); err != nil {
			return err
		}
		if entry.Changes, err = change(tx, entry.Time); err != nil {
			return err
		}
		if entry.Revision, err = nextRevision(tx, &e.Record, entry.Time); err != nil {
			return err
		}
		return addHistory(tx, e.ID, entry)
	})
}

// NoteVoid records in an event's history that orders are being voided.
func (s *Store) NoteVoid(ctx context.Context, e *event.Event, actor, note string) error {
	entry := event.HistoryEntry{Actor: actor, Action: event.ActionVoid}
	return s.besideSettings(ctx, tag.Void, e, entry, func(*gorm.DB, time.Time) ([]string, error) { return []string{note}, nil })
}
