package batch

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
)

// A lane holds the waiting calls and open batches of one of an event's lanes.
type lane struct {
	LaneID
	calls   []*Call
	retries []*Batch // open, and ready for another attempt
	open    int      // batches that are running, pausing or in retries
	running int
	hung    int  // running batches that have taken longer than hungAfter
	listed  bool // in the scheduler's ready list

	// oneAtATime is set by [Batch.OneAtATime].
	oneAtATime bool
	// lastSize is the size of the newest batch.
	lastSize int
	// owners has the open batch that holds each key. Without it, the two requests of a double click
	// could be in concurrent batches, and the second would roll back its whole batch.
	owners map[sale.Key]*Batch
	// allOwned says that each waiting call has a key that an open batch holds.
	allOwned bool
}

// wantsWriter reports whether the lane has work that is worth a writer now.
func (l *lane) wantsWriter() bool {
	switch {
	case len(l.retries) > 0:
		return true
	case len(l.calls) == 0, l.open == maxOpenBatches:
		return false
	case l.open == 0:
		return true
	case l.Lane == sale.ServeLane: // A second batch would serve the same queued orders.
		return false
	case l.oneAtATime && l.hung < l.open:
		return false
	}
	// Another batch starts once as many calls are waiting as the last batch held. Under load
	// that keeps batches large, and a lone call never waits for another lone call. If all the
	// open batches have hung, it starts with however few are waiting.
	return !l.allOwned && (len(l.calls) >= l.lastSize || l.hung == l.open)
}

// next returns the batch to attempt, or nil if there turns out to be none.
func (l *lane) next(now time.Time) *Batch {
	if len(l.retries) > 0 {
		b := l.retries[0]
		l.retries = slices.Delete(l.retries, 0, 1)
		return b
	}
	b := &Batch{LaneID: l.LaneID, Calls: make([]*Call, 0, min(len(l.calls), maxBatch))}
	var skipped []*Call
	seen := 0
	for ; seen < len(l.calls) && len(b.Calls) < maxBatch && len(skipped) < maxBatch; seen++ {
		switch c := l.calls[seen]; {
		case c.abandoned(now):
		case l.own(b, c.Command.Keys()):
			b.Calls = append(b.Calls, c)
		default:
			skipped = append(skipped, c)
		}
	}
	gone := seen - len(skipped)
	clear(l.calls[:gone])
	l.calls = l.calls[gone:]
	copy(l.calls, skipped)

	if len(b.Calls) == 0 {
		l.allOwned = len(skipped) > 0
		return nil
	}
	l.open++
	l.lastSize = len(b.Calls)
	return b
}

// add puts a call at the end of the lane.
func (l *lane) add(c *Call) {
	l.calls = append(l.calls, c)
	l.allOwned = l.allOwned && l.ownedByOther(nil, c.Command.Keys())
}

// own gives keys to b, unless another open batch holds any of them.
func (l *lane) own(b *Batch, keys []sale.Key) bool {
	if l.ownedByOther(b, keys) {
		return false
	}
	for _, key := range keys {
		l.owners[key] = b
	}
	b.keys = append(b.keys, keys...)
	return true
}

func (l *lane) ownedByOther(b *Batch, keys []sale.Key) bool {
	return slices.ContainsFunc(keys, func(key sale.Key) bool {
		owner := l.owners[key]
		return owner != nil && owner != b
	})
}

func (l *lane) close(b *Batch) {
	for _, key := range b.keys {
		delete(l.owners, key)
	}
	l.open--
	l.allOwned = false
}
