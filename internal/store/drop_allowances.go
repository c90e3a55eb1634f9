package store

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// HasAllowances reports whether a subject has any row among an event's allowances.
func (s *Store) HasAllowances(ctx context.Context, eventID string, subject sale.Subject) (bool, error) {
	var rows int64
	table := allowanceTables[subject.Kind]
	err := s.admin.as(ctx, tag.EraseFind).Table(string(table.name)).
		Where("event_id = ? AND "+string(table.subject)+" = ?", eventID, subject.ID).Count(&rows).Error
	return rows > 0, classify(err)
}

// DropAllowances deletes those of the subjects' allowances that count no tickets, so that their ids are not kept for
// nothing. If note is not empty, it goes in the event's history.
//
// Guards are deleted too. A batch in flight may have worked out a guard's cap from its old count, so the fence moves.
func (s *Store) DropAllowances(ctx context.Context, eventID string, subjects []sale.Subject, actor, note string) (*event.Draft, error) {
	ids := idsByKind(subjects)
	var dropped int64
	return s.runEdit(ctx, edit{
		eventID: eventID, actor: actor, action: event.ActionErase,
		first: func(tx *gorm.DB, _ *event.Record) error {
			dropped = 0
			for kind, table := range allowanceTables {
				if len(ids[kind]) == 0 {
					continue
				}
				const query = "DELETE %[1]s FROM %[1]s FORCE INDEX (PRIMARY) WHERE event_id = ? AND %[2]s IN ? AND (used = 0 OR scope = ?)"
				result := as(tx, tag.EraseAllowances).Exec(fmt.Sprintf(query, table.name, table.subject),
					eventID, ids[kind], sale.GuardScope)
				if result.Error != nil {
					return result.Error
				}
				dropped += result.RowsAffected
			}
			return nil
		},
		change: func(_ *gorm.DB, d *event.Draft) error {
			d.Fenced = dropped > 0
			if note != "" {
				d.Note("%s", note)
			}
			return d.CheckLive()
		},
	})
}
