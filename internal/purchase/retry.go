package purchase

import (
	"errors"
	"slices"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// try makes an attempt at a group, and a second one if the first wrote first on a wrong assumption.
// The scheduler then retries each batch that still has unsettled calls.
func (p *Path) try(group []*batch.Batch) {
	for _, b := range group {
		p.shedLate(b)
	}
	a, err := p.attempt(group)
	if cause := conflictOf(err); a.writeFirst && cause != noConflict && cause != lockConflict {
		// The second attempt reads, which corrects whichever assumption was wrong. So the batches can stay together.
		p.metrics.Conflicts.WithLabelValues(string(assumptionConflict)).Inc()
		var again []*batch.Batch
		for _, part := range a.group {
			if part.err == nil {
				again = append(again, part.batch)
			} else {
				a.conclude(part, part.err)
			}
		}
		a, err = p.attempt(again)
	}
	for _, part := range a.group {
		a.conclude(part, a.errorOf(part, err))
	}
}

// attempt runs the five steps on those of the batches that have calls.
func (p *Path) attempt(batches []*batch.Batch) (*attempt, error) {
	a := &attempt{Path: p}
	for _, b := range batches {
		if len(b.Calls) > 0 {
			a.group = append(a.group, &part{batch: b})
		}
	}
	a.parts = a.group
	end := a.observe()
	err := p.jobs.Run(a.run)
	end(err)
	if err != nil && (a.writeFirst || conflictOf(err) == noConflict) {
		// Later batches must read. Either an assumption was wrong, or writes may be failing, and then
		// only a read can still answer a repeat or a refusal.
		for _, part := range a.parts {
			p.forecast(part.batch.Event).reset()
		}
	}
	return a, err
}

// errorOf returns the error of one part of an attempt that ended with err. A part that had already left
// the attempt is not affected by err.
func (a *attempt) errorOf(p *part, err error) error {
	if err != nil && p.err == nil && slices.Contains(a.parts, p) {
		return err
	}
	return p.err
}

// A conflict is why a batch must be decided again. It is spelled as the metrics show it.
type conflict string

const (
	noConflict         conflict = ""
	assumptionConflict conflict = "assumption"
	settingsConflict   conflict = "settings"
	overdueConflict    conflict = "overdue"
	stockConflict      conflict = "stock"
	writeConflict      conflict = "write"
	lockConflict       conflict = "lock"
)

func conflictOf(err error) conflict {
	switch {
	case errors.Is(err, errSettingsChanged):
		return settingsConflict
	case errors.Is(err, errOverdueHolds):
		return overdueConflict
	case errors.Is(err, store.ErrStockMoved):
		return stockConflict
	case errors.Is(err, store.ErrConflict):
		return writeConflict
	case errors.Is(err, store.ErrLocked):
		return lockConflict
	}
	return noConflict
}

// conclude fails a batch after an attempt that ended with err, or prepares it for the next attempt. The
// scheduler retries any calls that stay unsettled, in a transaction of their own. A failed COMMIT is
// reported as DatabaseUnavailable, and is never retried, because its outcome is unknown.
func (a *attempt) conclude(p *part, err error) {
	if err == nil {
		return
	}
	// The error of a shared statement doesn't say which event caused it. Retrying each batch by itself shows that.
	b, cause, shared := p.batch, conflictOf(err), p.err == nil && len(a.group) > 1
	if cause == noConflict {
		if !shared || reason.Of(err) == reason.DatabaseUnavailable {
			a.jobs.Warn("a batch failed", err, "event", b.Event, "calls", len(b.Calls))
			b.Fail(err)
		}
		return
	}
	a.metrics.Conflicts.WithLabelValues(string(cause)).Inc()
	switch cause {
	case stockConflict:
		b.LockAllRows = !shared // The chosen row ran short, and another unlocked choice might too.
	case writeConflict:
		a.noteSeatConflict(p)
	case lockConflict:
		b.TimedOut, b.Blocked = true, !shared
		b.LockAllRows = false // Another row may be free, so don't wait for all of them.
		if b.Lane.MovesStock() {
			a.suspectLocks(b.Event)
		}
	default:
	}
}
