// Package purchase is the one path by which reservations change.
//
// The scheduler puts commands in batches, and batches in groups. Each attempt at a group then takes the
// five steps in attempt.go, and retry.go says what follows an attempt that fails.
package purchase

import (
	"context"
	"errors"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// Config is what a [Path] is made of.
type Config struct {
	Store   *store.Store
	Catalog *catalog.Catalog
	Budget  *admission.Budget
	Metrics *metrics.Metrics
	// Jobs runs each attempt. Once it is stopped, calls in flight get an unknown outcome.
	Jobs *background.Group
	// Trace gives each batch a span, linked to the spans of its calls.
	Trace bool
}

// A Path carries out commands. Any number of replicas can run one on the same database.
type Path struct {
	store     *store.Store
	catalog   *catalog.Catalog
	budget    *admission.Budget
	metrics   *metrics.Metrics
	jobs      *background.Group
	trace     bool
	scheduler *batch.Scheduler
	listeners []func(eventID string, w *sale.Writes)

	// These are by event.
	forecasts    *otter.Cache[string, *forecast]
	lockedRows   *otter.Cache[string, map[sale.StockRow]bool] // nil before the first search
	queueLengths *otter.Cache[string, queueLength]
	rivalries    *otter.Cache[string, rivalry]
	upgrades     flight.Group[struct{}]
}

// maxEvents bounds how many events each cache remembers.
const maxEvents = 10_000

// New returns a path that does nothing until it is given a command.
func New(cfg Config) *Path {
	p := &Path{
		store: cfg.Store, catalog: cfg.Catalog, budget: cfg.Budget, metrics: cfg.Metrics, jobs: cfg.Jobs, trace: cfg.Trace,
		forecasts:    otter.Must(&otter.Options[string, *forecast]{MaximumSize: maxEvents}),
		lockedRows:   otter.Must(&otter.Options[string, map[sale.StockRow]bool]{MaximumSize: maxEvents}),
		rivalries:    otter.Must(&otter.Options[string, rivalry]{MaximumSize: maxEvents}),
		queueLengths: otter.Must(&otter.Options[string, queueLength]{MaximumSize: maxEvents}),
	}
	p.scheduler = batch.NewScheduler(cfg.Store.Writers(), p.mayShare, p.try)
	return p
}

// OnCommit registers a listener for each batch that commits. It is called before the batch's
// callers are answered. It must not block, and must be added before the first command.
func (p *Path) OnCommit(listener func(eventID string, w *sale.Writes)) {
	p.listeners = append(p.listeners, listener)
}

// Do carries out a command, and returns once its effect has committed.
func (p *Path) Do(ctx context.Context, eventID string, command sale.Command) (sale.Result, error) {
	// An id that a caller has made up is refused here, so that it never takes a writer.
	if _, err := p.catalog.Get(ctx, eventID); err != nil {
		return sale.Result{}, err
	}
	result, err := p.scheduler.Submit(ctx, eventID, command).Wait()
	if !errors.Is(err, sale.ErrOldFormat) {
		return result, err
	}
	if err := p.upgrade(ctx, eventID); err != nil {
		return sale.Result{}, err
	}
	return p.scheduler.Submit(ctx, eventID, command).Wait()
}

// DoAll carries out commands of one lane so that they share batches, and returns their outcomes.
func (p *Path) DoAll(ctx context.Context, eventID string, commands ...sale.Command) []sale.Outcome {
	outcomes := make([]sale.Outcome, len(commands))
	for i, call := range p.scheduler.SubmitAll(ctx, eventID, commands...) {
		outcomes[i].Result, outcomes[i].Err = call.Wait()
	}
	return outcomes
}

// Wait returns when no batch is open. No command may be given meanwhile.
func (p *Path) Wait() { p.scheduler.Wait() }

// mayShare reports whether a lane's batches may share a transaction with those of other events. The queue
// and serve lanes may not, because their statements grow with their event's queue. Nor may an event whose
// stock rows may be locked, because the other events would wait for the lock too.
func (p *Path) mayShare(id batch.LaneID) bool {
	return p.store.SpansEvents() && id.Lane != sale.QueueLane && id.Lane != sale.ServeLane && !p.mayHaveLocks(id.Event)
}
