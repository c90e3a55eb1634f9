package store

import (
	"context"
	"errors"
	"slices"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Audit recounts an event in one snapshot. It locks nothing.
func (s *Store) Audit(ctx context.Context, eventID string, pace Pacer) (report audit.Report, err error) {
	err = s.scan.transact(ctx, tag.Audit, func(tx *gorm.DB) error {
		e, err := liveEvent(tx, eventID)
		if err != nil {
			return err
		}
		books, err := readBooks(tx, e)
		if err != nil {
			return err
		}
		r := recount{tx: tx, eventID: eventID, pace: pace, auditor: audit.NewAuditor(e), books: books}
		queue, err := readQueue(tx, eventID)
		if err != nil {
			return err
		}
		r.auditor.Queue(queue)
		if err := r.run(ctx); err != nil {
			return err
		}
		if err := r.runIssued(ctx); err != nil {
			return err
		}
		report = r.auditor.Finish(books)
		return nil
	})
	if damage, ok := errors.AsType[*reason.Error](err); ok && errors.Is(err, errDamaged) {
		return audit.Report{Problems: []string{damage.Message}}, nil
	}
	return report, err
}

// liveEvent refuses an event that is being deleted, since some of its rows are gone.
func liveEvent(tx *gorm.DB, id string) (*event.Event, error) {
	e, err := existingEvent(tx, id)
	if err != nil {
		return nil, err
	}
	return e, e.CheckLive()
}

func readBooks(tx *gorm.DB, e *event.Event) (books audit.Books, err error) {
	stock, err := readStock(tx, e.ID)
	if err != nil {
		return books, err
	}
	books.Stock = summarize(&e.Record, stock)
	err = tx.Table("ledger").Select("resource_id AS resource, kind, SUM(units) AS units").
		Where("event_id = ?", e.ID).Group("resource_id, kind").Find(&books.Ledger).Error
	if err != nil {
		return books, err
	}
	if books.Adjusted, err = readAdjusted(tx, e.ID); err != nil {
		return books, err
	}
	if books.Seats, err = readSeats(tx, e.ID); err != nil {
		return books, err
	}
	if books.Feed, err = summarizeFeed(tx, e.ID); err != nil {
		return books, err
	}
	counts := map[string]*int64{"ticket_returns": &books.Returns, "amendments": &books.Amendments, "check_ins": &books.CheckIns}
	for table, count := range counts {
		if err := tx.Table(table).Where("event_id = ?", e.ID).Count(count).Error; err != nil {
			return books, err
		}
	}
	return books, nil
}

// A recount merges reservations and allowances, both read in pages by user.
type recount struct {
	tx      *gorm.DB
	eventID string
	pace    Pacer
	auditor *audit.Auditor
	books   audit.Books

	allowances     []allowanceRow // read, and not yet counted
	lastAllowance  *allowanceRow
	allowancesDone bool
}

func (r *recount) run(ctx context.Context) error {
	var last reservationRow
	for {
		var page []reservationRow
		err := as(r.tx, tag.AuditReservations).Table("reservations FORCE INDEX (by_user)").Select("*").
			Where("event_id = ? AND (user_id > ? OR user_id = ? AND reservation_id > ?)",
				r.eventID, last.UserID, last.UserID, last.ReservationID).
			Order("user_id, reservation_id").Limit(scanPage).Find(&page).Error
		if err != nil {
			return err
		}
		records, err := recordsOf(r.tx, r.eventID, page, r.books.Returns > 0, r.books.Amendments > 0)
		if err != nil {
			return err
		}
		for _, last = range page {
			if err := r.countAllowances(func(user string) bool { return user <= last.UserID }); err != nil {
				return err
			}
			r.auditor.Reservation(last.reservation(), records[last.ReservationID])
		}
		if len(page) < scanPage {
			return r.countAllowances(func(string) bool { return true })
		}
		if err := r.pace(ctx); err != nil {
			return err
		}
	}
}

// recordsOf returns the returns and amendments of a page of reservations.
func recordsOf(tx *gorm.DB, eventID string, page []reservationRow, withReturns, withAmendments bool) (map[string]audit.Records, error) {
	ids := make([]string, len(page))
	for i := range page {
		ids[i] = page[i].ReservationID
	}
	slices.Sort(ids)
	const ofPage = "event_id = ? AND reservation_id IN ?"
	var (
		returns    []returnRow
		amendments []amendmentRow
		err        error
	)
	if len(ids) > 0 && withReturns {
		err = tx.Where(ofPage, eventID, ids).Find(&returns).Error
	}
	if len(ids) > 0 && withAmendments && err == nil {
		err = tx.Where(ofPage, eventID, ids).Find(&amendments).Error
	}
	records := make(map[string]audit.Records)
	for _, row := range returns {
		of := records[row.ReservationID]
		of.Returns = append(of.Returns, row.ticketReturn())
		records[row.ReservationID] = of
	}
	for _, row := range amendments {
		of := records[row.ReservationID]
		of.Amendments = append(of.Amendments, row.amendment())
		records[row.ReservationID] = of
	}
	return records, err
}

// countAllowances passes allowances to the auditor, and stops at the first whose user is not
// wanted.
func (r *recount) countAllowances(wanted func(user string) bool) error {
	for {
		if len(r.allowances) == 0 && !r.allowancesDone {
			if err := r.readAllowances(); err != nil {
				return err
			}
		}
		if len(r.allowances) == 0 || !wanted(r.allowances[0].UserID) {
			return nil
		}
		r.auditor.Allowance(r.allowances[0].allowance())
		r.lastAllowance, r.allowances = &r.allowances[0], r.allowances[1:]
	}
}

func (r *recount) readAllowances() error {
	tx := as(r.tx, tag.AuditAllowances).Table("allowances FORCE INDEX (PRIMARY)").Select("*").Where("event_id = ?", r.eventID)
	if a := r.lastAllowance; a != nil {
		tx = tx.Where("user_id > ? OR user_id = ? AND (scope > ? OR scope = ? AND period > ?)",
			a.UserID, a.UserID, a.Scope, a.Scope, a.Period)
	}
	var page []allowanceRow
	err := tx.Order("user_id, scope, period").Limit(scanPage).Find(&page).Error
	r.allowances, r.allowancesDone = page, len(page) < scanPage
	return err
}
