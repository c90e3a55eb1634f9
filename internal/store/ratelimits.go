package store

import (
	"context"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

type rateLimitRow struct {
	LimitID                  string `gorm:"primaryKey"`
	Methods, Service, UserID string
	PerService, PerUser      bool
	Calls, PeriodUs          int64
	Burst, WarmUpUs          int64
	Fleet, Removed           bool
	Actor                    string
	UpdateTime               time.Time
}

func (rateLimitRow) TableName() string { return "rate_limits" }

func (row *rateLimitRow) record() ratelimit.Record {
	return ratelimit.Record{
		Limit: ratelimit.Limit{
			ID: row.LimitID, Methods: strings.Fields(row.Methods), Service: row.Service, User: row.UserID,
			PerService: row.PerService, PerUser: row.PerUser, Fleet: row.Fleet,
			Rate: ratelimit.Rate{
				Calls: row.Calls, Period: time.Duration(row.PeriodUs) * time.Microsecond,
				Burst: row.Burst, WarmUp: time.Duration(row.WarmUpUs) * time.Microsecond,
			},
		},
		Removed: row.Removed, Actor: row.Actor, UpdateTime: row.UpdateTime,
	}
}

func findRateLimits(query *gorm.DB) ([]ratelimit.Record, error) {
	var rows []rateLimitRow
	if err := namingColumns(query).Find(&rows).Error; err != nil {
		return nil, classify(err)
	}
	records := make([]ratelimit.Record, len(rows))
	for i := range rows {
		records[i] = rows[i].record()
	}
	return records, nil
}

// RateLimits lists the limits in force by id, in one query.
func (s *Store) RateLimits(ctx context.Context) ([]ratelimit.Record, error) {
	return findRateLimits(s.watch.as(ctx, tag.RateLimitList).Where("removed = 0").Order("limit_id"))
}

// RemovedRateLimits lists the limits that were removed last, newest first.
func (s *Store) RemovedRateLimits(ctx context.Context) ([]ratelimit.Record, error) {
	return findRateLimits(s.admin.as(ctx, tag.RateLimitList).
		Where("removed = 1").Order("update_time DESC, limit_id").Limit(ratelimit.MaxLimits))
}

// SetRateLimit creates or replaces a limit.
func (s *Store) SetRateLimit(ctx context.Context, l ratelimit.Limit, actor string) (*ratelimit.Record, error) {
	// No lock covers all the limits, so concurrent calls may exceed the bound by a few.
	var others int64
	err := s.admin.as(ctx, tag.RateLimitEdit).Model(&rateLimitRow{}).Where("removed = 0 AND limit_id <> ?", l.ID).Count(&others).Error
	if err != nil {
		return nil, classify(err)
	}
	if others >= ratelimit.MaxLimits {
		return nil, reason.Invalid("limit.limit_id", "%q would be one too many: there can be %d rate limits", l.ID, ratelimit.MaxLimits)
	}
	return s.changeRateLimit(ctx, l.ID, func(tx *gorm.DB) *gorm.DB {
		row := map[string]any{
			"methods": strings.Join(l.Methods, " "), "service": l.Service, "user_id": l.User,
			"per_service": l.PerService, "per_user": l.PerUser, "fleet": l.Fleet,
			"calls": l.Calls, "period_us": l.Period.Microseconds(), "burst": l.Burst, "warm_up_us": l.WarmUp.Microseconds(),
			"removed": false, "actor": actor, "update_time": gorm.Expr("UTC_TIMESTAMP(6)"),
		}
		replace := clause.OnConflict{DoUpdates: clause.Assignments(row)}
		row["limit_id"] = l.ID
		return tx.Table("rate_limits").Clauses(replace).Create(row)
	})
}

// RemoveRateLimit ends a limit, and keeps its row as a record of who removed it. It returns nil if
// there never was such a limit.
func (s *Store) RemoveRateLimit(ctx context.Context, id, actor string) (*ratelimit.Record, error) {
	return s.changeRateLimit(ctx, id, func(tx *gorm.DB) *gorm.DB {
		const query = "UPDATE rate_limits SET removed = 1, actor = ?, update_time = UTC_TIMESTAMP(6) WHERE limit_id = ? AND removed = 0"
		return tx.Exec(query, actor, id)
	})
}

// changeRateLimit makes a change, and returns the limit as it is afterwards.
func (s *Store) changeRateLimit(ctx context.Context, id string, change func(*gorm.DB) *gorm.DB) (*ratelimit.Record, error) {
	var records []ratelimit.Record
	err := s.retry(ctx, tag.RateLimitEdit, func(tx *gorm.DB) (err error) {
		if err = change(tx).Error; err == nil {
			records, err = findRateLimits(tx.Where("limit_id = ?", id))
		}
		return err
	})
	if err != nil || len(records) == 0 {
		return nil, err
	}
	return &records[0], nil
}
