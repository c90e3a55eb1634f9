package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	hotListInterval = time.Second
	// A worker looks at a log often after it had orders, seldom when its event is no
	// longer hot, and otherwise in between.
	busyLogInterval, idleLogInterval, coldLogInterval = 10 * time.Millisecond, 100 * time.Millisecond, 5 * time.Second

	calibrateInterval = 2 * time.Second
	// coolAfter so long without Redis, a replica turns the hot marks off.
	coolAfter = 5 * time.Second
)

// A lander writes the orders that Redis has accepted to MySQL. It runs a worker for
// each event that is or was hot.
type lander struct {
	engine *Engine
	name   string // for the lease

	mu      sync.Mutex
	workers map[string]chan struct{} // to wake each
}

func newLander(e *Engine) *lander {
	return &lander{engine: e, name: rand.Text(), workers: make(map[string]chan struct{})}
}

// close returns once no further worker can start. The engine's life must have ended.
func (l *lander) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.workers)
}

// list starts workers for the events that need one. They run on while MySQL stalls.
func (l *lander) list(ctx context.Context) error {
	ids, err := l.engine.store.HotEvents(ctx)
	for _, id := range ids {
		l.worker(id)
	}
	return err
}

func (l *lander) wake(eventID string) { nudge(l.worker(eventID)) }

func (l *lander) worker(eventID string) chan<- struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	wake := l.workers[eventID]
	if e := l.engine; wake == nil && e.life.Err() == nil {
		wake = make(chan struct{}, 1)
		l.workers[eventID] = wake
		e.background.Go(func() {
			(&logWorker{lander: l, eventID: eventID}).loop(wake)
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.workers, eventID)
		})
	}
	return wake
}

type logWorker struct {
	*lander
	eventID string

	lastOrders   time.Time
	failingSince time.Time // zero while claims succeed
	calibratedAt time.Time
	calibrated   int64 // the event's revision then
}

func (w *logWorker) loop(wake <-chan struct{}) {
	for pause := time.Duration(0); ; {
		select {
		case <-time.After(pause):
		case <-wake:
		case <-w.engine.life.Done():
			return
		}
		err := w.engine.step("land accepted orders", func(ctx context.Context) (err error) {
			pause, err = w.round(ctx)
			return err
		})
		if reason.Of(err) == reason.EventNotFound {
			return
		}
		if pause > 0 || err != nil {
			time.Sleep(busyLogInterval) // however often it is woken
		}
		if err != nil {
			pause = idleLogInterval
		}
	}
}

// round lands the head of the log, and returns how long to pause.
func (w *logWorker) round(ctx context.Context) (time.Duration, error) {
	e := w.engine
	ev, err := e.catalog.Get(ctx, w.eventID)
	if err != nil {
		return 0, err
	}
	idle, selling := coldLogInterval, ev.HasHot() && !ev.Ended(e.catalog.Now())
	if selling {
		idle = idleLogInterval
	}
	claim, err := e.redis.Claim(ctx, ev, w.name)
	if err != nil {
		w.calibratedAt = time.Time{} // the counts may have changed in any way
		return idle, w.coolIfDown(ctx, ev)
	}
	w.failingSince = time.Time{}
	if claim == nil {
		return idle, nil
	}

	landed, landErr := w.land(ctx, ev, claim.Orders)
	// A failure of Redis is the breaker's to report, and the orders only land again.
	if e.redis.Ack(ctx, ev, claim, landed) != nil || landErr != nil {
		return idle, landErr
	}
	// Nothing is between the log and MySQL now, so their sum is right.
	if !claim.Calibrated || ev.Revision != w.calibrated || (selling && time.Since(w.calibratedAt) > calibrateInterval) {
		if err := e.calibrate(ctx, ev, claim.Calibrated && ev.Revision == w.calibrated); err != nil {
			return idle, err
		}
		w.calibrated, w.calibratedAt = ev.Revision, time.Now()
	}
	switch {
	case len(landed) > 0:
		w.lastOrders = time.Now()
		return 0, nil
	case time.Since(w.lastOrders) < time.Second:
		return busyLogInterval, nil
	}
	return idle, nil
}

func (w *logWorker) land(ctx context.Context, ev *event.Event, orders []*hot.Order) (landed []hot.Landing, failure error) {
	commands := make([]sale.Command, len(orders))
	for i, order := range orders {
		commands[i] = landing(ev, order)
	}
	calls := w.engine.scheduler.SubmitAll(ctx, w.eventID, commands...)
	for i, call := range calls {
		result, err := call.Wait()
		if !decided(err) && !w.onDamaged(ctx, orders[i], err) {
			failure = cmp.Or(failure, err)
			continue
		}
		took := err == nil && !result.Replayed && slices.Contains([]sale.State{sale.Held, sale.Confirmed}, result.Reservation.State)
		landed = append(landed, hot.Landing{Order: orders[i], TookStock: took})
	}
	return landed, failure
}

// onDamaged reports whether an order failed because its id is that of a damaged
// reservation. It would fail for ever, and hold up the log.
func (w *logWorker) onDamaged(ctx context.Context, order *hot.Order, err error) bool {
	if reason.Of(err) != reason.Internal {
		return false
	}
	_, err = w.engine.store.Reservation(ctx, w.eventID, order.ID)
	return err == nil
}

func landing(ev *event.Event, o *hot.Order) sale.Command {
	return &sale.Land{Reserve: o.Submit().Reserve, WaitTTL: o.WaitTTL, Epoch: ev.Epoch}
}

// decided reports whether MySQL has had its say on a command, for better or worse.
func decided(err error) bool {
	switch reason.Of(err) {
	case "", reason.Overloaded, reason.DatabaseUnavailable, reason.Internal, reason.EventNotFound:
		return err == nil
	default:
		return true
	}
}

// coolIfDown is the breaker's second stage. The first, passing over Redis, is at once.
// It goes by this event's claims, as a Redis can fail those and still answer other
// calls: one that is read-only, or a cluster that has lost a node.
func (w *logWorker) coolIfDown(ctx context.Context, ev *event.Event) error {
	if !ev.HasHot() {
		w.failingSince = time.Time{}
		return nil
	}
	if w.failingSince = cmp.Or(w.failingSince, time.Now()); time.Since(w.failingSince) < coolAfter {
		return nil
	}
	why := fmt.Sprintf("Redis failed for %s", coolAfter)
	d, err := w.engine.amend(ctx, ev.ID, "stockshard", event.ActionBreaker, func(d *event.Draft) error { return d.UnmarkHot(why) })
	if err == nil && d.Changed() {
		w.failingSince = time.Time{} // a mark that is applied again gets its own time
		w.engine.log.Warn("turned the event's hot marks off; apply them again once Redis is well", "event", ev.ID, "why", why)
	}
	return err
}

// calibrate cuts any missing share, and resets Redis's counts from MySQL and the log. A
// difference is drift if the counts were expected to be right.
func (e *Engine) calibrate(ctx context.Context, ev *event.Event, expected bool) error {
	snapshot, err := e.store.ReadShares(ctx, ev)
	if err != nil {
		return err
	}
	shares, complete := sale.Shares(ev, snapshot)
	expected = expected && complete && snapshot.Fence == ev.Fence
	if !complete && snapshot.Fence == ev.Fence {
		d, err := e.amend(ctx, ev.ID, "stockshard", event.ActionShare, (*event.Draft).OpenShares)
		if err != nil {
			return err
		}
		ev = event.NewEvent(d.Record)
		if snapshot, err = e.store.ReadShares(ctx, ev); err != nil {
			return err
		}
		shares, _ = sale.Shares(ev, snapshot)
	}
	drifts, err := e.redis.Calibrate(ctx, ev, shares, expected)
	if err != nil {
		return nil //nolint:nilerr // the breaker reports it, and the next round tries again
	}
	for i, drift := range drifts[:min(len(drifts), len(shares))] {
		if drift != 0 && expected {
			e.metrics.HotDrift.Add(float64(max(drift, -drift)))
			e.log.Info("corrected Redis's count", "event", ev.ID, "ticket", shares[i].Ticket, "drift", drift)
		}
	}
	return nil
}
