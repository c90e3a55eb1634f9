package ratelimit

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

const (
	refreshInterval = 500 * time.Millisecond
	refreshTimeout  = 2 * time.Second
)

// A Limiter holds a replica's copy of the limits, and counts calls against them. It is safe
// for concurrent use.
type Limiter struct {
	*Counter
	load  func(context.Context) ([]Record, error)
	log   *slog.Logger
	rules atomic.Pointer[Rules]

	// Reads are numbered as they begin, so that a slow one can't undo a later one.
	reads     atomic.Int64
	mu        sync.Mutex
	installed int64
	damage    string // as last logged
}

// NewLimiter returns a limiter that has no limits until it is refreshed. fleet may be nil.
func NewLimiter(load func(context.Context) ([]Record, error), fleet Fleet, log *slog.Logger) *Limiter {
	l := &Limiter{Counter: NewCounter(fleet), load: load, log: log}
	l.rules.Store(new(Rules))
	return l
}

// Take counts a call against the limits that cover it, or refuses it.
func (l *Limiter) Take(call Call) (Grant, error) {
	rules := *l.rules.Load()
	if len(rules) == 0 {
		return Grant{}, nil
	}
	return l.Counter.Take(rules.Charges(call))
}

// Refresh reads the limits again.
func (l *Limiter) Refresh(ctx context.Context) error {
	read := l.reads.Add(1)
	records, err := l.load(ctx)
	if err != nil {
		return fmt.Errorf("read the rate limits: %w", err)
	}
	rules, damage := NewRules(records)

	l.mu.Lock()
	defer l.mu.Unlock()
	if read < l.installed {
		return nil
	}
	l.installed = read
	l.rules.Store(&rules)
	if damage != nil && damage.Error() != l.damage {
		l.damage = damage.Error()
		l.log.Error("a stored rate limit is damaged; set it again", "error", damage)
	}
	return nil
}

// Follow picks up what other replicas change, until ctx ends.
func (l *Limiter) Follow(ctx context.Context) {
	ticker := time.NewTicker(refreshInterval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		readCtx, cancel := context.WithTimeout(ctx, refreshTimeout)
		err := l.Refresh(readCtx)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			l.log.Warn("could not refresh the rate limits; the last ones stay in force", "error", err)
		}
		failing = err != nil
	}
}
