package store

import (
	"context"
	"fmt"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// runIssued passes the stored serials, and the allowances of holders and codes, to the auditor, which has seen
// every reservation.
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
	if err := r.runAllowances(ctx, sale.HolderSubject); err != nil {
		return err
	}
	return r.runAllowances(ctx, sale.CodeSubject)
}

func (r *recount) runAllowances(ctx context.Context, kind sale.SubjectKind) error {
	type row struct {
		Subject, Scope string
		Used           int64
	}
	query := fmt.Sprintf("SELECT %[2]s AS subject, scope, used FROM %[1]s FORCE INDEX (PRIMARY) "+
		"WHERE event_id = ? AND (%[2]s > ? OR %[2]s = ? AND scope > ?) AND period = 0 ORDER BY %[2]s, scope LIMIT ?",
		allowanceTables[kind].name, allowanceTables[kind].subject)
	return inPages(ctx, r.pace, func(last row) (page []row, err error) {
		err = as(r.tx, tag.AuditIssued).Raw(query, r.eventID, last.Subject, last.Subject, last.Scope, scanPage).Scan(&page).Error
		for _, row := range page {
			key := sale.AllowanceKey{Subject: sale.Subject{Kind: kind, ID: row.Subject}, Scope: row.Scope}
			r.auditor.OtherAllowance(sale.Allowance{AllowanceKey: key, Used: row.Used})
		}
		return page, err
	})
}
