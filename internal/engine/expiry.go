package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	sweepInterval = 200 * time.Millisecond
	sweepPage     = 4096
	// sweepRest keeps an event whose holds can't be expired from filling every page.
	sweepRest = 500 * time.Millisecond
)

// A sweeper finds overdue holds. It only nominates them: the batch decides, so
// every replica can sweep, and two that pick the same hold do no harm.
type sweeper struct {
	engine *Engine
	wake   chan struct{}

	mu   sync.Mutex
	busy map[string]bool // events whose last nominations are unanswered
}

func newSweeper(e *Engine) *sweeper {
	return &sweeper{engine: e, wake: make(chan struct{}, 1), busy: make(map[string]bool)}
}

func (s *sweeper) sweep(ctx context.Context) error {
	s.mu.Lock()
	skip := slices.Collect(maps.Keys(s.busy))
	s.mu.Unlock()
	due, err := s.engine.store.Overdue(ctx, skip, sweepPage)
	if err != nil {
		return err
	}
	found := 0
	for _, ids := range due {
		found += len(ids)
	}
	backlog := found == sweepPage
	for ev, ids := range due {
		s.setBusy(ev, true)
		s.engine.background.Go(func() {
			s.expire(ev, ids)
			s.setBusy(ev, false)
			if backlog {
				nudge(s.wake)
			}
		})
	}
	return nil
}

func (s *sweeper) setBusy(ev string, busy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if busy {
		s.busy[ev] = true
	} else {
		delete(s.busy, ev)
	}
}

func (s *sweeper) expire(ev string, ids []string) {
	e := s.engine
	commands := make([]sale.Command, len(ids))
	for i, id := range ids {
		commands[i] = sale.Expire{ID: id}
	}
	calls := e.scheduler.SubmitAll(e.life, ev, commands...)
	var failure error
	for _, call := range calls {
		_, err := call.Wait()
		failure = cmp.Or(failure, err)
	}
	if failure == nil {
		return
	}
	if reason.Of(failure) != reason.EventNotFound {
		e.complain("could not expire holds", failure, "event", ev)
	}
	select {
	case <-time.After(sweepRest):
	case <-e.life.Done():
	}
}

// nudge wakes a loop, unless a wake-up is already pending.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
