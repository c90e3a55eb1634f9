// Package engine runs sales: it joins the rules to the store.
//
// The purchase path is in purchase.go. The rest is what happens around it.
package engine

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// An Engine is one replica. Any number can share a database, and none leads.
type Engine struct {
	store        *store.Store
	catalog      *catalog.Catalog
	scheduler    *batch.Scheduler
	availability *availabilityCache
	places       *placeCache
	redis        *hot.Redis // or nil
	lander       *lander
	depths       depthCache
	streaks      streaks
	drainer      *drainer
	feed         *feed.Hub
	budget       *admission.Budget
	metrics      *metrics.Metrics
	log          *slog.Logger
	// complaints keeps an outage from writing a line per batch.
	complaints *rate.Limiter
	releasing  sync.Map // events whose release is being performed in the background
	tracing    atomic.Bool

	life       context.Context //nolint:containedctx // batches outlive the calls in them
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Config is what an engine is made of.
type Config struct {
	Store   *store.Store
	Budget  *admission.Budget
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Redis is optional.
	Redis *hot.Redis
	// FeedRetention is how long changes are kept for readers of the feed.
	FeedRetention time.Duration
}

// Start loads the catalog and starts the background work. ctx bounds only the start.
func Start(ctx context.Context, cfg Config) (*Engine, error) {
	s := cfg.Store
	e := &Engine{
		store: s, catalog: catalog.New(s), availability: newAvailabilityCache(), places: newPlaceCache(), depths: newDepthCache(), streaks: newStreaks(),
		budget: cfg.Budget, metrics: cfg.Metrics, log: cfg.Log, complaints: rate.NewLimiter(1, 5),
	}
	e.drainer, e.feed = newDrainer(e), feed.NewHub(s, e.step)
	e.redis, e.lander = cfg.Redis, newLander(e)
	e.scheduler = batch.NewScheduler(s.Writers(), e.attempt)
	e.life, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	if err := e.refresh(ctx); reason.Of(err) == reason.DatabaseUnavailable {
		e.stop()
		return nil, err
	}
	e.every(catalog.RefreshInterval, nil, "refresh events", e.refresh)
	sweeper := newSweeper(e)
	e.every(sweepInterval, sweeper.wake, "find overdue holds", sweeper.sweep)
	e.every(lineInterval, nil, "find queued orders", e.drainer.poll)
	e.every(feed.SequenceInterval, nil, "number changes", e.feed.Sequence)
	e.every(min(time.Minute, cfg.FeedRetention/2), nil, "trim the change feed", func(ctx context.Context) error {
		return e.feed.Trim(ctx, cfg.FeedRetention)
	})
	if e.redis != nil {
		e.every(hotListInterval, nil, "find hot events", e.lander.list)
	}
	return e, nil
}

// Abort makes all work fail fast. Calls in flight get an unknown outcome.
func (e *Engine) Abort() { e.stop() }

// Close aborts what is left, and waits for it. No call may be in flight.
func (e *Engine) Close() {
	e.stop()
	e.drainer.close()
	e.lander.close()
	e.background.Wait()
	e.scheduler.Wait()
	e.feed.Wait()
}

// every runs job at an interval, and whenever it is woken, until the engine stops.
func (e *Engine) every(interval time.Duration, wake <-chan struct{}, what string, job func(context.Context) error) {
	e.background.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
			case <-wake:
			case <-e.life.Done():
				return
			}
			_ = e.step(what, job) // which has logged it
		}
	})
}

// step runs one round of background work, and logs its failure.
func (e *Engine) step(what string, work func(context.Context) error) error {
	err := e.guarded(work)
	if err != nil && reason.Of(err) != reason.EventNotFound {
		e.complain("could not "+what, err)
	}
	return err
}

// guarded runs work that no gRPC handler covers, with a time limit and its own
// recovery from a panic.
func (e *Engine) guarded(work func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(e.life, attemptTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			e.log.Error("panic", "value", p, "stack", string(debug.Stack()))
			err = reason.ErrInternal
		}
	}()
	return work(ctx)
}

func (e *Engine) complain(message string, err error, attrs ...any) {
	if e.life.Err() == nil && e.complaints.Allow() {
		e.log.Warn(message, append(attrs, "error", err)...)
	}
}
