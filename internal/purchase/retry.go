package purchase

import (
	"errors"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// A strategy is all that an attempt inherits from the earlier attempts at its batch.
type strategy struct {
	serveQueue bool // serve the queue's front before the batch's own commands
	useStreak  bool // read only the stock, if the event has a streak
	routing    store.Routing
}

func (p *Path) newAttempt(b *batch.Batch) *attempt {
	s := strategy{useStreak: b.Attempt() == 1, routing: store.Optimistic}
	if b.LockAllRows {
		s.routing = store.Locking
	}
	// Two replicas that serve the same queue conflict with each other. So on every second attempt,
	// the loser skips the queue and decides only its own calls, in case the winner has served all
	// the orders that were ahead of them. Such an attempt also ends the batch, so a replica that
	// keeps losing can't hold up the calls that wait behind it.
	s.serveQueue = b.Lane == sale.ServeLane && b.Attempt()%2 == 1
	return &attempt{Path: p, batch: b, strategy: s}
}

// A conflict is why a batch must be decided again. It is spelled as the metrics show it.
type conflict string

const (
	noConflict       conflict = ""
	settingsConflict conflict = "settings"
	stockConflict    conflict = "stock"
	writeConflict    conflict = "write"
	lockConflict     conflict = "lock"
)

func conflictOf(err error) conflict {
	switch {
	case errors.Is(err, errSettingsChanged):
		return settingsConflict
	case errors.Is(err, store.ErrStockMoved):
		return stockConflict
	case errors.Is(err, store.ErrConflict), errors.Is(err, errStreakEnded):
		return writeConflict
	case errors.Is(err, store.ErrLocked):
		return lockConflict
	}
	return noConflict
}

// verdict says what follows an attempt that ended with err. Only a conflict is tried again.
// Any other error goes to the callers, since after a failed COMMIT nobody knows the outcome.
func (p *Path) verdict(b *batch.Batch, err error) batch.Verdict {
	if err == nil {
		return batch.Done
	}
	cause := conflictOf(err)
	if cause == noConflict {
		p.jobs.Warn("a batch failed", err, "event", b.Event, "calls", len(b.Calls))
		b.Fail(err)
		return batch.Done
	}
	p.metrics.Conflicts.WithLabelValues(string(cause)).Inc()
	switch cause {
	case stockConflict:
		b.LockAllRows = true // The chosen row ran short, and another unlocked choice might too.
	case lockConflict:
		b.LockAllRows = false // Another row may be free, so don't wait for all of them.
		return batch.Blocked
	default:
	}
	return batch.Conflict
}
