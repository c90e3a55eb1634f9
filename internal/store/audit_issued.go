package store

import (
	"context"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// runIssued passes the stored serials and holders' allowances to the auditor, which has seen every reservation.
func (r *recount) runIssued(ctx context.Context) error {
	tx := as(r.tx, tag.AuditIssued)
	const serials = "SELECT serial, reservation_id AS reservation FROM serials FORCE INDEX (PRIMARY) " +
		"WHERE event_id = ? AND serial > ? ORDER BY serial LIMIT ?"
	err := inPages(ctx, r.pace, func(last sale.SerialOwner) (page []sale.SerialOwner, err error) {
		err = tx.Raw(serials, r.eventID, string(last.Serial), scanPage).Scan(&page).Error
		for _, owner := range page {
			r.auditor.Serial(owner)
		}
		return page, err
	})
	if err != nil {
		return err
	}
	type holderRow struct {
		HolderID, Scope string
		Used            int64
	}
	const allowances = "SELECT holder_id, scope, used FROM holder_allowances FORCE INDEX (PRIMARY) " +
		"WHERE event_id = ? AND (holder_id > ? OR holder_id = ? AND scope > ?) AND period = 0 ORDER BY holder_id, scope LIMIT ?"
	return inPages(ctx, r.pace, func(last holderRow) (page []holderRow, err error) {
		err = tx.Raw(allowances, r.eventID, last.HolderID, last.HolderID, last.Scope, scanPage).Scan(&page).Error
		for _, row := range page {
			key := sale.AllowanceKey{Subject: sale.Holder(row.HolderID), Scope: row.Scope}
			r.auditor.HolderAllowance(sale.Allowance{AllowanceKey: key, Used: row.Used})
		}
		return page, err
	})
}
