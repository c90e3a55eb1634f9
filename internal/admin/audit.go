package admin

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// maxRepairRounds bounds a repair. Each round corrects a bounded number of rows.
const maxRepairRounds = 20

// Audit recounts an event.
func (s *Service) Audit(ctx context.Context, eventID string) (audit.Report, error) {
	// If the event is too damaged for a release, the audit goes ahead and reports the damage.
	if err := s.ReleaseDue(ctx, eventID); err != nil && reason.Of(err) != reason.Internal {
		return audit.Report{}, err
	}
	return s.store.Audit(ctx, eventID, s.pace)
}

// Repair corrects the counters that an audit finds to have drifted. It returns the
// audit that follows, and what it changed.
func (s *Service) Repair(ctx context.Context, eventID, actor string) (report audit.Report, repairs []string, err error) {
	for round := 0; ; round++ {
		report, err = s.Audit(ctx, eventID)
		if err != nil || report.Drift.Empty() || round == maxRepairRounds {
			return report, repairs, err
		}
		d, err := s.store.Repair(ctx, eventID, actor, report.Drift)
		if errors.Is(err, store.ErrChanged) {
			continue
		}
		if err != nil {
			return report, repairs, err
		}
		s.catalog.Publish(d)
		repairs = append(repairs, d.Changes...)
	}
}

// Totals counts each ticket's orders, after any release that is due.
func (s *Service) Totals(ctx context.Context, eventID string) ([]store.Totals, error) {
	if err := s.ReleaseDue(ctx, eventID); err != nil {
		return nil, err
	}
	return s.store.Totals(ctx, eventID)
}

// Settle sums an event's sales and returns.
func (s *Service) Settle(ctx context.Context, eventID string, sum *audit.Settlement) ([]audit.SettlementLine, error) {
	return s.store.Settle(ctx, eventID, sum, s.pace)
}
