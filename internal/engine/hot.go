package engine

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// This file is what callers see of orders that only Redis knows. landing.go writes
// them to MySQL.

const (
	// lostCheckInterval is how often a watch makes sure that Redis still has its order.
	lostCheckInterval = 500 * time.Millisecond
	// lostAfter so long without Redis, a watch tells its caller to submit again.
	lostAfter = 1500 * time.Millisecond
)

// Submit stores an order in the line, unless Redis accepts it first.
func (e *Engine) Submit(ctx context.Context, eventID string, c *sale.Submit) (sale.Result, error) {
	ev, err := e.catalog.Get(ctx, eventID)
	if err != nil {
		return sale.Result{}, err
	}
	if e.mayBeAccepted(ev) {
		if result, done, err := e.offer(ctx, ev, c); done {
			return result, err
		}
	}
	return e.scheduler.Submit(ctx, eventID, c).Wait()
}

// offer tries Redis, and reports whether that has settled the call.
func (e *Engine) offer(ctx context.Context, ev *event.Event, c *sale.Submit) (result sale.Result, done bool, err error) {
	now := e.catalog.Now()
	if limit, ok := sale.Acceptable(ev, c, now); ok {
		order := hot.NewOrder(c, now)
		verdict := e.redis.Offer(ev, order, limit)
		e.metrics.HotOffers.WithLabelValues(verdict.String()).Inc()
		switch verdict {
		case hot.Accepted:
			e.lander.wake(ev.ID)
			return sale.Result{Reservation: order.Reservation()}, true, nil
		case hot.Declined:
			return result, false, nil
		case hot.Seen:
		}
	}
	logged := e.redis.Find(ev, c.ID).Logged
	if logged == nil {
		return result, false, nil
	}
	if r := logged.Reservation(); c.Repeats(r) {
		return sale.Result{Reservation: r, Replayed: true}, true, nil
	}
	// The first order with the id lands now, so that MySQL can refuse the second.
	_, err = e.scheduler.Submit(ctx, ev.ID, landing(ev, logged)).Wait()
	return result, !decided(err), err
}

// doAccepted carries on with a command that MySQL found no reservation for.
func (e *Engine) doAccepted(ctx context.Context, ev *event.Event, c sale.Command, notFound error) (sale.Result, error) {
	trace := e.redis.Find(ev, c.Reservation())
	logged := trace.Logged
	cancel, isCancel := c.(sale.Cancel)
	switch {
	case logged != nil && isCancel:
		c = sale.Withdraw{Cancel: cancel, Order: logged.Submit().Reserve}
	case logged != nil:
		return sale.Result{}, sale.RefuseAccepted(c, logged.Reservation())
	case !trace.Seen:
		return sale.Result{}, notFound
	}
	return e.scheduler.Submit(ctx, ev.ID, c).Wait() // if only seen, it has landed since
}

// readAccepted reads a reservation that may be in Redis only. MySQL comes first, since
// a landed order lingers in the log, but a stalled MySQL is not waited for.
func (e *Engine) readAccepted(ctx context.Context, ev *event.Event, id string) (*sale.Reservation, error) {
	logged := e.redis.Find(ev, id).Logged
	if logged == nil {
		return e.storedReservation(ctx, ev.ID, id) // an order leaves the log after it has landed
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r, err := e.storedReservation(ctx, ev.ID, id); err == nil {
		return r, nil
	}
	return logged.Reservation(), nil
}

// watchAccepted emits an order that only Redis knows, and returns its first state in
// MySQL. It returns nil if Redis doesn't know the order.
func (e *Engine) watchAccepted(ctx context.Context, ev *event.Event, id string, watch *feed.Watch, emit func(*sale.Reservation, int64) error) (*sale.Reservation, error) {
	if !e.mayBeAccepted(ev) {
		return nil, nil
	}
	// An order that has left the log may have landed after the watch first looked.
	first, answered := e.redis.Find(ev, id), time.Now()
	if !first.Seen {
		return nil, nil
	}
	// It has usually landed by the time that the watch has its first state.
	for shown, pause := first.Logged == nil, patience; ; pause = lostCheckInterval {
		r, err := watch.Next(ctx, time.After(pause))
		switch {
		case r != nil, ctx.Err() != nil, reason.Of(err) == reason.EventNotFound:
			return r, err
		case !shown:
			shown = true
			if err := emit(first.Logged.Reservation(), 0); err != nil {
				return nil, err
			}
		case err == nil:
			trace := e.redis.Find(ev, id)
			if trace.Answered {
				answered = time.Now()
			}
			if trace.Logged != nil || (!trace.Answered && time.Since(answered) < lostAfter) {
				continue
			}
			if _, err := e.store.Reservation(ctx, ev.ID, id); err != nil {
				return nil, err // if it is not found, Redis has lost it
			}
		}
	}
}

// mayBeAccepted reports whether an event can have orders that only Redis knows.
func (e *Engine) mayBeAccepted(ev *event.Event) bool { return e.redis != nil && ev.WasHot }

// HotCounts reads what Redis holds for an event. It is nil if Redis can't say.
func (e *Engine) HotCounts(ctx context.Context, eventID string) hot.Counts {
	if e.redis == nil {
		return nil
	}
	ev, err := e.catalog.Get(ctx, eventID)
	if err != nil || !ev.WasHot {
		return nil
	}
	counts, _ := e.redis.Counts(ctx, ev) // status must work while Redis is down
	return counts
}

// heat readies Redis for an event that was just applied, so that its first order can be
// accepted. If that fails, the event's worker tries again.
func (e *Engine) heat(ctx context.Context, eventID string) {
	ev, err := e.catalog.Get(ctx, eventID)
	if err == nil && e.mayBeAccepted(ev) {
		err = e.calibrate(ctx, ev, false)
		e.lander.wake(eventID)
	}
	if err != nil {
		e.complain("could not load hot tickets into Redis", err, "event", eventID)
	}
}
