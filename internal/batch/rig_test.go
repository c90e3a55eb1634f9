package batch

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// A rig is a scheduler whose attempts last until the test ends them. It runs on a
// fake clock, and each of its methods returns once the scheduler is at rest.
type rig struct {
	*Scheduler
	t *testing.T

	mu      sync.Mutex
	running []*attempt // oldest first
}

type attempt struct {
	*Batch
	verdict chan Verdict
}

func withRig(t *testing.T, writers int, test func(t *testing.T, r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.Scheduler = NewScheduler(writers, func(b *Batch) Verdict {
			a := &attempt{b, make(chan Verdict)}
			r.mu.Lock()
			r.running = append(r.running, a)
			r.mu.Unlock()
			return <-a.verdict
		})
		defer r.drain()
		test(t, r)
	})
}

// drain finishes all work, after which the scheduler must hold nothing.
func (r *rig) drain() {
	for len(r.attempts()) > 0 {
		r.end(r.attempts()[0], Done)
	}
	r.Wait()
	assert.Empty(r.t, r.lanes)
	assert.Empty(r.t, r.ready)
	assert.Zero(r.t, r.busy)
	assert.Zero(r.t, r.busyBlocked)
}

func (r *rig) attempts() []*attempt {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.running)
}

// batches returns the reservations of each running attempt.
func (r *rig) batches() (batches [][]string) {
	for _, a := range r.attempts() {
		var ids []string
		for _, c := range a.Commands() {
			ids = append(ids, c.Keys()[0].ID)
		}
		batches = append(batches, ids)
	}
	return batches
}

func (r *rig) submit(event string, command sale.Command) *Call {
	defer synctest.Wait()
	return r.Submit(r.t.Context(), event, command)
}

// orders submits an order for each id, by a buyer of that name.
func (r *rig) orders(ids ...string) {
	for _, id := range ids {
		r.submit("show", order(id))
	}
}

// end ends an attempt, and lets any pause before its retry pass.
func (r *rig) end(a *attempt, v Verdict) {
	if v == Done {
		for _, c := range a.Calls {
			c.Settle(sale.Outcome{})
		}
	}
	r.mu.Lock()
	r.running = slices.DeleteFunc(r.running, func(other *attempt) bool { return other == a })
	r.mu.Unlock()
	a.verdict <- v
	time.Sleep(maxPause)
	synctest.Wait()
}

func (r *rig) endOldest(v Verdict) { r.end(r.attempts()[0], v) }

func order(id string) *sale.Reserve { return &sale.Reserve{ID: id, User: id} }

func numbered(prefix string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, i)
	}
	return ids
}

func requireOverloaded(t *testing.T, c *Call) {
	t.Helper()
	require.NotEmpty(t, c.answer)
	_, err := c.Wait()
	require.Equal(t, reason.Overloaded, reason.Of(err))
}
