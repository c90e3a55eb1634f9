package batch

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
)

// A queue holds the waiting calls and open batches of one key.
type queue struct {
	Key
	calls   []*Call
	retries []*Batch // open, and ready for another attempt
	open    int      // batches that are running, pausing or in retries
	running int
	hung    int  // of those running, the ones past stalledAfter
	listed  bool // in the scheduler's ready list

	// lastSize is the size of the newest batch.
	lastSize int
	// claimed keeps a double click out of two concurrent batches, where its second
	// half would roll back a whole batch.
	claimed map[claim]*Batch
	// allClaimed says that the waiting calls must wait for an open batch to end.
	allClaimed bool
}

// A claim is a reservation or a buyer.
type claim struct {
	id    string
	buyer bool
}

// wantsWriter reports whether the queue has work that is worth a writer now.
func (q *queue) wantsWriter() bool {
	switch {
	case len(q.retries) > 0:
		return true
	case len(q.calls) == 0, q.open == maxOpenBatches, q.open == 1 && q.Lane == sale.Serves: // a second would serve the same orders
		return false
	case q.open == 0:
		return true
	}
	// A further batch starts once it would be as large as the last. Under load that keeps
	// batches large, and a lone call never waits for another lone call. Nor does any
	// call wait for company if only hung batches are open.
	return !q.allClaimed && (len(q.calls) >= q.lastSize || q.hung == q.open)
}

// next returns the batch to attempt, or nil if there turns out to be none.
func (q *queue) next(now time.Time) *Batch {
	if len(q.retries) > 0 {
		b := q.retries[0]
		q.retries = slices.Delete(q.retries, 0, 1)
		return b
	}
	b := &Batch{Key: q.Key, Calls: make([]*Call, 0, min(len(q.calls), maxBatch))}
	var skipped []*Call
	seen := 0
	for ; seen < len(q.calls) && len(b.Calls) < maxBatch && len(skipped) < maxBatch; seen++ {
		switch c := q.calls[seen]; {
		case c.abandoned(now):
		case q.claim(b, c):
			b.Calls = append(b.Calls, c)
		default:
			skipped = append(skipped, c)
		}
	}
	gone := seen - len(skipped)
	clear(q.calls[:gone])
	q.calls = q.calls[gone:]
	copy(q.calls, skipped)

	if len(b.Calls) == 0 {
		q.allClaimed = len(skipped) > 0
		return nil
	}
	q.open++
	q.lastSize = len(b.Calls)
	return b
}

// add queues a call.
func (q *queue) add(c *Call) {
	q.calls = append(q.calls, c)
	q.allClaimed = q.allClaimed && slices.ContainsFunc(c.claims(), func(cl claim) bool { return q.claimed[cl] != nil })
}

func (c *Call) claims() []claim {
	return []claim{{id: c.Command.Reservation()}, {id: c.Command.Buyer(), buyer: true}}
}

func (q *queue) claim(b *Batch, c *Call) bool {
	claims := c.claims()
	if claims[1].id == "" {
		claims = claims[:1]
	}
	for _, cl := range claims {
		if owner := q.claimed[cl]; owner != nil && owner != b {
			return false
		}
	}
	for _, cl := range claims {
		q.claimed[cl] = b
	}
	b.claims = append(b.claims, claims...)
	return true
}

func (q *queue) close(b *Batch) {
	for _, cl := range b.claims {
		delete(q.claimed, cl)
	}
	q.open--
	q.allClaimed = false
}
