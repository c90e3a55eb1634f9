package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

type codeRow struct {
	CodeHash     sale.Code
	AllocationID string
	Revoked      bool
}

func readCodes(tx *gorm.DB, eventID string, codes []sale.Code) (rows []codeRow, err error) {
	const query = "SELECT code_hash, allocation_id, revoked FROM access_codes FORCE INDEX (PRIMARY) WHERE event_id = ? AND code_hash IN ?"
	// With many more values, MySQL would give up on looking each one up, and read all of the event's codes.
	for some := range slices.Chunk(codes, scanPage) {
		var page []codeRow
		if err := tx.Raw(query, eventID, some).Scan(&page).Error; err != nil {
			return nil, err
		}
		rows = append(rows, page...)
	}
	return rows, nil
}

// AddCodes gives an allocation those of the codes that it lacks, and returns how many those were.
func (s *Store) AddCodes(ctx context.Context, e *event.Event, codes []sale.Code, use sale.CodeRecord, actor string) (added int, err error) {
	entry := event.HistoryEntry{Actor: actor, Action: event.ActionCodes}
	err = s.besideSettings(ctx, tag.Codes, e, entry, func(tx *gorm.DB, _ time.Time) ([]string, error) {
		if e.Allocation(use.Allocation) == nil {
			return nil, reason.Invalid("allocation_id", "%q is not one of the allocations of event %q; apply it first",
				use.Allocation, e.ID)
		}
		existing, err := readCodes(tx, e.ID, codes)
		if err != nil {
			return nil, err
		}
		known := make(map[sale.Code]bool, len(existing))
		for _, row := range existing {
			if row.AllocationID != use.Allocation {
				return nil, reason.Invalid(fmt.Sprintf("codes[%d]", slices.Index(codes, row.CodeHash)),
					"already belongs to allocation %q", row.AllocationID)
			}
			known[row.CodeHash] = true
		}
		fresh := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(codes))), func(c sale.Code) bool { return known[c] })
		if added = len(fresh); added == 0 {
			return nil, nil
		}
		sc := &script{tag: tag.Codes}
		insertAll(sc, "access_codes (event_id, code_hash, allocation_id, max_uses, revoked)", ofEvent(e.ID, fresh),
			func(s *statement, code sale.Code) {
				s.str(string(code)).sql(",").str(use.Allocation).sql(",").int(use.MaxUses).sql(",0")
			})
		return []string{fmt.Sprintf("allocation %s: codes: added %d, with max_uses %d", use.Allocation, added, use.MaxUses)}, exec(tx, sc)
	})
	return added, err
}

// RevokeCodes revokes the codes that belong to an allocation, or to any if that is empty. It returns how many it found.
// The fence moves, so that an order which was decided on one of them can't commit.
func (s *Store) RevokeCodes(
	ctx context.Context, eventID, allocation string, codes []sale.Code, actor string,
) (d *event.Draft, found int, err error) {
	var live []sale.Code
	d, err = s.runEdit(ctx, edit{
		eventID: eventID, actor: actor, action: event.ActionCodes,
		first: func(tx *gorm.DB, _ *event.Record) error {
			rows, err := readCodes(tx, eventID, codes)
			rows = slices.DeleteFunc(rows, func(row codeRow) bool { return allocation != "" && row.AllocationID != allocation })
			found, live = len(rows), nil
			for _, row := range rows {
				if !row.Revoked {
					live = append(live, row.CodeHash)
				}
			}
			for some := range slices.Chunk(live, scanPage) {
				const query = "UPDATE access_codes FORCE INDEX (PRIMARY) SET revoked = 1 WHERE event_id = ? AND code_hash IN ?"
				err = cmp.Or(err, tx.Exec(query, eventID, some).Error)
			}
			return err
		},
		change: func(_ *gorm.DB, d *event.Draft) error {
			if d.Fenced = len(live) > 0; d.Fenced {
				d.Note("codes: revoked %d", len(live))
			}
			return d.CheckLive()
		},
	})
	return d, found, err
}
