package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/wait"
)

// transact runs fn in a transaction. It exists because gorm's own runner doesn't
// say whether it was the COMMIT that failed.
func (p pool) transact(ctx context.Context, t tag.Tag, fn func(tx *gorm.DB) error) error {
	tx := p.as(ctx, t).Begin()
	if tx.Error != nil {
		return classify(tx.Error)
	}
	defer tx.Rollback()
	if err := fn(tx); err != nil {
		return classify(err)
	}
	return commitError(tx.Commit().Error)
}

// retry runs an administrative transaction, and runs it again if it met a lock or a conflict.
func (s *Store) retry(ctx context.Context, t tag.Tag, fn func(tx *gorm.DB) error) error {
	const attempts, pause = 8, 20 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := s.admin.transact(ctx, t, fn)
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrLocked) {
			return err
		}
		if attempt == attempts {
			busy := reason.Errorf(reason.Overloaded,
				"the event's rows stayed locked by another transaction, and nothing was changed; try again")
			return fmt.Errorf("%w: %w", busy, err)
		}
		if !wait.For(ctx, rand.N(time.Duration(attempt)*pause)) {
			return ctx.Err()
		}
	}
}

// forUpdate makes the next reads of a transaction lock their rows, under a tag of their own.
func forUpdate(tx *gorm.DB, t tag.Tag) *gorm.DB {
	return as(tx, t).Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate}).Session(&gorm.Session{})
}

func withoutLock(tx *gorm.DB, _ tag.Tag) *gorm.DB { return tx }

// exec sends a script that has no row counts to check, within a transaction.
func exec(tx *gorm.DB, sc *script) error {
	if sc.empty() {
		return nil
	}
	// This bypasses gorm's parser, which would take a "?" in an id for a placeholder.
	_, err := tx.Statement.ConnPool.ExecContext(sc.tag.On(tx.Statement.Context), sc.String())
	return err
}

// as returns a gorm session whose statements carry a tag.
func (p pool) as(ctx context.Context, t tag.Tag) *gorm.DB { return p.ORM.WithContext(t.On(ctx)) }

// as gives the next statements of a transaction a tag of their own.
func as(tx *gorm.DB, t tag.Tag) *gorm.DB { return tx.WithContext(t.On(tx.Statement.Context)) }
