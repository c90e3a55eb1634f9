// Package sweep finds the work that no caller asks for: overdue holds, queues to serve,
// releases, and abandoned orders to purge.
//
// It only finds that work, and hands it to the same paths that callers use. So every replica
// can sweep without a leader, and two that find the same work do no harm.
package sweep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/purchase"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/wait"
)

const (
	expiryInterval = 200 * time.Millisecond
	expiryPage     = 4096
	// expiryRest is how long an event is skipped after a failure, so that an event whose holds
	// can't be expired doesn't fill every page.
	expiryRest = 500 * time.Millisecond
)

type expirer struct {
	store     *store.Store
	purchases *purchase.Path
	jobs      *background.Group
	wake      background.Signal

	mu   sync.Mutex
	busy map[string]bool // events whose holds are being expired
}

// ExpireHolds starts to expire overdue holds, until jobs is stopped.
func ExpireHolds(jobs *background.Group, s *store.Store, purchases *purchase.Path) {
	x := &expirer{store: s, purchases: purchases, jobs: jobs, wake: background.NewSignal(), busy: make(map[string]bool)}
	jobs.Every(expiryInterval, x.wake, "find overdue holds", x.find)
}

func (x *expirer) find(ctx context.Context) error {
	x.mu.Lock()
	skip := slices.Collect(maps.Keys(x.busy))
	x.mu.Unlock()
	due, err := x.store.Overdue(ctx, skip, expiryPage)
	if err != nil {
		return err
	}
	found := 0
	for _, ids := range due {
		found += len(ids)
	}
	for eventID, ids := range due {
		x.setBusy(eventID, true)
		x.jobs.Go(func() {
			x.expire(eventID, ids)
			x.setBusy(eventID, false)
			if found == expiryPage { // More are probably overdue.
				x.wake.Send()
			}
		})
	}
	return nil
}

func (x *expirer) setBusy(eventID string, busy bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if busy {
		x.busy[eventID] = true
	} else {
		delete(x.busy, eventID)
	}
}

func (x *expirer) expire(eventID string, ids []string) {
	commands := make([]sale.Command, len(ids))
	for i, id := range ids {
		commands[i] = sale.Expire{ID: id}
	}
	var failure error
	for _, outcome := range x.purchases.DoAll(x.jobs.Context(), eventID, commands...) {
		failure = cmp.Or(failure, outcome.Err)
	}
	if failure == nil {
		return
	}
	x.jobs.Warn("could not expire holds", failure, "event", eventID)
	wait.For(x.jobs.Context(), expiryRest)
}
