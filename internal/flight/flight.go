// Package flight lets concurrent callers share one load per key.
//
// Unlike x/sync's singleflight, it keeps no state for each caller, so a flood of callers who give
// up on a stuck load leaves nothing behind.
package flight

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// failureLasts is how long a failed load keeps answering for its key. Otherwise a
// load that fails fast would run once per caller.
const failureLasts = 100 * time.Millisecond

// A Group runs loads. Its zero value is ready, and it is safe for concurrent use.
type Group[V any] struct {
	mu    sync.Mutex
	loads map[string]*Load[V]
}

// A Load is one run of a function, which no caller can cancel.
type Load[V any] struct {
	started time.Time
	done    chan struct{}
	value   V
	err     error
}

// Start runs fn in the background. If key already has a load, it returns that one instead.
func (g *Group[V]) Start(key string, fn func() (V, error)) *Load[V] {
	g.mu.Lock()
	defer g.mu.Unlock()
	if l := g.loads[key]; l != nil {
		return l
	}
	if g.loads == nil {
		g.loads = make(map[string]*Load[V])
	}
	l := &Load[V]{started: time.Now(), done: make(chan struct{})}
	g.loads[key] = l
	go func() {
		defer close(l.done)
		l.value, l.err = recovering(fn)
		if l.err == nil {
			g.forget(key)
		} else {
			time.AfterFunc(failureLasts, func() { g.forget(key) })
		}
	}()
	return l
}

// recovering keeps a panic, which no caller is there to catch, from ending the process.
func recovering[V any](fn func() (V, error)) (value V, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return fn()
}

func (g *Group[V]) forget(key string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.loads, key)
}

// Wait returns the load's result, or ctx's error.
func (l *Load[V]) Wait(ctx context.Context) (value V, err error) {
	select {
	case <-l.done:
		return l.value, l.err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// WaitFor is [Load.Wait] for a caller that has something to fall back on. It gives up once the load
// has run for patience, so nobody waits for a load that is already known to be slow.
func (l *Load[V]) WaitFor(ctx context.Context, patience time.Duration) (V, error) {
	ctx, cancel := context.WithDeadline(ctx, l.started.Add(patience))
	defer cancel()
	return l.Wait(ctx)
}
