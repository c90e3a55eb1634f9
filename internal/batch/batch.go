// Package batch gathers each event's commands into batches, and the batches of different events into
// groups. It shares a fixed number of writers fairly between them.
package batch

import (
	"context"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
)

// A LaneID names one lane of one event. Commands in the same one are batched together.
type LaneID struct {
	Event string
	Lane  sale.Lane
}

// A Call is a command whose caller is waiting.
type Call struct {
	Command sale.Command

	ctx     context.Context // A batch drops the calls whose callers have gone.
	arrived time.Time
	answer  chan sale.Outcome
	settled bool // it has its outcome from the current batch
	again   bool // that outcome sends it back to a lane
}

// Context returns the caller's context. A batch must not run under it, or one
// impatient caller would fail the rest.
func (c *Call) Context() context.Context { return c.ctx }

// Settle ends the call's part in its batch: it answers the caller, or puts the
// outcome's next command at the head of its lane.
func (c *Call) Settle(o sale.Outcome) {
	if c.settled {
		return
	}
	c.settled = true
	if o.Next != nil {
		c.Command, c.again = o.Next, true
		return
	}
	c.answer <- o
}

// Wait returns the call's answer, or ctx's error. After the latter the command may
// still be carried out.
func (c *Call) Wait() (sale.Result, error) {
	select {
	case o := <-c.answer:
		return o.Result, o.Err
	case <-c.ctx.Done():
		return sale.Result{}, c.ctx.Err()
	}
}

// abandoned reports whether the call is settled, or its caller has gone. It first refuses a call
// that has waited longer than maxWait.
func (c *Call) abandoned(now time.Time) bool {
	if now.Sub(c.arrived) > maxWait {
		c.Settle(sale.Outcome{Err: errStuck})
	}
	return c.settled || c.ctx.Err() != nil
}

// A Batch is the calls of one lane that are decided together. It is tried until all are settled.
type Batch struct {
	LaneID
	Calls []*Call // those not yet settled
	// TimedOut is how an attempt tells the scheduler that it timed out waiting for a lock. It also sets Blocked
	// if the batch was alone in its group, so that the lock must be one of this event's.
	TimedOut, Blocked bool
	// OneAtATime asks that the lane start no batch beside one that is running, unless that has hung.
	OneAtATime bool

	// An attempt leaves these for the next one, and the scheduler ignores them.
	LockAllRows bool          // lock all stock rows before choosing among them
	Shortage    sale.Shortage // search for the overdue holds of these tickets and subjects

	attempts int
	keys     []sale.Key // the keys that it holds in its lane
}

// Attempt returns the number of the current attempt, from 1.
func (b *Batch) Attempt() int { return b.attempts }

// Commands returns the batch's commands, in order.
func (b *Batch) Commands() []sale.Command {
	commands := make([]sale.Command, len(b.Calls))
	for i, c := range b.Calls {
		commands[i] = c.Command
	}
	return commands
}

// Fail answers every call that is not yet settled with err.
func (b *Batch) Fail(err error) {
	for _, c := range b.Calls {
		c.Settle(sale.Outcome{Err: err})
	}
}

// Shed answers with err the calls that are late, and drops them from the batch.
func (b *Batch) Shed(late func(c sale.Command, waited time.Duration) bool, err error) {
	now := time.Now()
	b.Calls = slices.DeleteFunc(b.Calls, func(c *Call) bool {
		if late(c.Command, now.Sub(c.arrived)) {
			c.Settle(sale.Outcome{Err: err})
		}
		return c.settled
	})
}

func (b *Batch) unsettled() (n int) {
	for _, c := range b.Calls {
		if !c.settled {
			n++
		}
	}
	return n
}

// prune drops the calls that need no further attempt, and returns those among them
// that go back to a lane.
func (b *Batch) prune(now time.Time) (again []*Call) {
	b.Calls = slices.DeleteFunc(b.Calls, func(c *Call) bool {
		if c.again {
			again = append(again, c)
		}
		return c.abandoned(now)
	})
	return again
}
