package engine

import (
	"context"
	"errors"
	"time"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const attemptTimeout = 10 * time.Second

var errSettingsChanged = errors.New("the event changed since it was cached")

// Do carries out a command, and returns once its effect has committed.
func (e *Engine) Do(ctx context.Context, eventID string, command sale.Command) (sale.Result, error) {
	ev, err := e.catalog.Get(ctx, eventID)
	if err != nil {
		return sale.Result{}, err
	}
	result, err := e.scheduler.Submit(ctx, eventID, command).Wait()
	if e.mayBeAccepted(ev) && reason.Of(err) == reason.ReservationNotFound {
		return e.doAccepted(ctx, ev, command, err)
	}
	return result, err
}

// attempt tries a batch once, and says whether to try again.
func (e *Engine) attempt(b *batch.Batch) batch.Verdict {
	if e.shedLate(b); len(b.Calls) == 0 {
		return batch.Done
	}
	end := e.observeAttempt(b)
	err := e.guarded(func(ctx context.Context) error { return e.run(ctx, b) })
	end(err)
	verdict, cause := batch.Conflict, ""
	switch {
	case err == nil:
		return batch.Done
	case errors.Is(err, errSettingsChanged):
		cause = "settings"
	case errors.Is(err, store.ErrStockMoved):
		b.Contended, cause = true, "stock"
	case errors.Is(err, store.ErrConflict), errors.Is(err, errStreakEnded):
		cause = "write"
	case errors.Is(err, store.ErrLocked):
		// Another row may be free, so don't insist on all of them.
		b.Contended, verdict, cause = false, batch.Blocked, "lock"
	default:
		if reason.Of(err) != reason.EventNotFound {
			e.complain("a batch failed", err, "event", b.Event, "calls", len(b.Calls))
		}
		b.Fail(err)
		return batch.Done
	}
	e.metrics.Conflicts.WithLabelValues(cause).Inc()
	return verdict
}

// shedLate refuses the new orders that an overload has kept waiting too long.
func (e *Engine) shedLate(b *batch.Batch) {
	limit := e.budget.MaxWait(b.Event)
	if limit == 0 {
		return
	}
	b.Shed(func(c sale.Command, waited time.Duration) bool {
		switch c.(type) {
		case *sale.Reserve, *sale.Submit:
			return waited > limit
		default:
			return false
		}
	}, admission.ErrOverloaded)
}

// run is the purchase path: read, decide, write, answer.
func (e *Engine) run(ctx context.Context, b *batch.Batch) error {
	ev, err := e.catalog.Get(ctx, b.Event)
	if err != nil {
		return err
	}
	turn, err := e.readTurn(ctx, ev, b)
	if err != nil {
		return err
	}
	commands := b.Commands()
	if turn != nil {
		commands = append(turn.Commands, commands...)
		if len(commands) == 1 && !hasCaller(commands[0]) {
			b.Calls[0].Settle(sale.Outcome{}) // an idle line, and nobody behind it
			return nil
		}
	}
	query, streak := sale.QueryFor(ev, commands), e.streaks.of(ev.ID)
	blind := b.Attempt() == 1 && streak.Load() >= longStreak && sale.GuardsSuffice(ev, commands)
	if blind {
		query.Reservations, query.Users = nil, nil
	}
	snapshot, err := e.read(ctx, ev, query)
	if err != nil {
		return err
	}
	if err := e.checkCurrent(ctx, ev, snapshot, b.Lane); err != nil {
		return err
	}

	snapshot.Turn = turn
	outcomes, writes := sale.Decide(ev, snapshot, commands)
	outcomes = outcomes[len(commands)-len(b.Calls):] // those in line learn theirs from the feed
	clean := len(writes.Reservations) == len(commands) && len(snapshot.Reservations) == 0
	if b.Lane == sale.Takes && !clean {
		if streak.Store(0); blind {
			return errStreakEnded
		}
	}
	e.observeDecision(b, snapshot)
	for i, outcome := range outcomes {
		if !outcome.AfterCommit {
			b.Calls[i].Settle(outcome)
		}
	}
	if writes.Empty() {
		return nil
	}

	routing := store.Optimistic
	if b.Contended {
		routing = store.Locking
	}
	fellBack, err := e.store.Commit(ctx, ev, snapshot, &writes, routing)
	if err != nil {
		if blind { // a repeat or a refusal needs no write, so it must not fail with one
			streak.Store(0)
		}
		return err
	}
	if b.Lane == sale.Takes && clean {
		streak.Add(1)
	}
	e.observeCommit(&writes, fellBack)
	e.feed.Written(ev.ID, writes.Reservations)
	e.drainer.committed(ev.ID, &writes)
	for i, outcome := range outcomes {
		b.Calls[i].Settle(outcome)
	}
	return nil
}

// checkCurrent makes sure that event is the one in force at the snapshot. If not,
// it brings the cache, or the event, up to date for the next attempt.
func (e *Engine) checkCurrent(ctx context.Context, ev *event.Event, snapshot *sale.Snapshot, lane sale.Lane) error {
	switch {
	case snapshot.Fence != ev.Fence:
		if _, err := e.catalog.Reload(ctx, ev.ID); err != nil {
			return err
		}
	case lane.MovesStock() && ev.ReleaseDue(snapshot.Now):
		d, err := e.store.Release(ctx, ev.ID)
		if err != nil {
			return err
		}
		e.publish(d)
	default:
		return nil
	}
	return errSettingsChanged
}
