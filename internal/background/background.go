// Package background runs a replica's work that belongs to no single call, until the
// replica stops.
package background

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/reason"
)

// Timeout bounds one run of a [Job].
const Timeout = 10 * time.Second

// A Job is one bounded piece of work, such as an attempt at a batch or a search for overdue holds.
type Job func(context.Context) error

// A Group is all of one replica's background work. It is safe for concurrent use.
type Group struct {
	log *slog.Logger
	// warnings keeps an outage from writing a line for every job.
	warnings *rate.Limiter

	ctx     context.Context // Jobs outlive the calls that cause them.
	cancel  context.CancelFunc
	mu      sync.Mutex // keeps Go from starting anything once Stop has returned
	running sync.WaitGroup
}

// NewGroup returns a group that runs until [Group.Stop]. Jobs get ctx's values, but don't end when
// it does.
func NewGroup(ctx context.Context, log *slog.Logger) *Group {
	g := &Group{log: log, warnings: rate.NewLimiter(1, 5)}
	g.ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return g
}

// Context returns a context that ends when the group is stopped.
func (g *Group) Context() context.Context { return g.ctx }

// Stop makes every job fail fast, and lets no more goroutines start.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Wait returns once the goroutines of a stopped group have ended.
func (g *Group) Wait() { g.running.Wait() }

// Go runs fn on a goroutine of the group, unless that has been stopped.
func (g *Group) Go(fn func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() == nil {
		g.running.Go(fn)
	}
}

// Every runs job at an interval, and whenever it is woken. wake may be nil.
func (g *Group) Every(interval time.Duration, wake Signal, what string, job Job) {
	g.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-wake:
			case <-g.ctx.Done():
				return
			}
			_ = g.RunLogged(what, job) // The next round tries again.
		}
	})
}

// Run runs job on the calling goroutine, with a time limit. It turns a panic into an
// error, because no gRPC handler is there to do that.
func (g *Group) Run(job Job) (err error) {
	ctx, cancel := context.WithTimeout(g.ctx, Timeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			g.log.Error("panic", "value", p, "stack", string(debug.Stack()))
			err = reason.ErrInternal
		}
	}()
	return job(ctx)
}

// RunLogged is [Group.Run], and also logs a failure as "could not " followed by what.
func (g *Group) RunLogged(what string, job Job) error {
	err := g.Run(job)
	if err != nil {
		g.Warn("could not "+what, err)
	}
	return err
}

// Warn logs a failure, unless too many have been logged just now. Work that fails because its
// event has been deleted, or because the group has been stopped, is not worth a line.
func (g *Group) Warn(message string, err error, attrs ...any) {
	if reason.Of(err) != reason.EventNotFound && g.ctx.Err() == nil && g.warnings.Allow() {
		g.log.Warn(message, append(attrs, "error", err)...)
	}
}

// ForEach does some work for each event, and goes on past any that fails. It takes the events in a random
// order, because otherwise one that always used up the time would shut out those after it.
func ForEach(ctx context.Context, events []string, work func(eventID string) error) (first error) {
	for _, i := range rand.Perm(len(events)) {
		if ctx.Err() != nil {
			return cmp.Or(first, ctx.Err())
		}
		if err := work(events[i]); err != nil && first == nil && reason.Of(err) != reason.EventNotFound {
			first = fmt.Errorf("event %q: %w", events[i], err)
		}
	}
	return first
}

// A Signal wakes a loop that receives from it.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send wakes the loop, unless a wake-up is already pending. It never waits.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
