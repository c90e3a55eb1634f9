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

// An attempt is a running group. Its Batch is the first of them.
type attempt struct {
	*Batch
	group []*Batch
	ended chan struct{}
}

// A Verdict is how a test ends an attempt.
type Verdict uint8

const (
	Done     Verdict = iota // every call is settled
	Conflict                // the unsettled calls are left for another attempt
	Blocked                 // the same, after a wait for a lock
)

// withRig runs a test in which no events share a transaction.
func withRig(t *testing.T, writers int, test func(t *testing.T, r *rig)) {
	withSharing(t, writers, func(LaneID) bool { return false }, test)
}

func withSharing(t *testing.T, writers int, mayShare func(LaneID) bool, test func(t *testing.T, r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		r.Scheduler = NewScheduler(writers, mayShare, func(group []*Batch) {
			a := &attempt{group[0], group, make(chan struct{})}
			r.mu.Lock()
			r.running = append(r.running, a)
			r.mu.Unlock()
			<-a.ended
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
	for _, groups := range r.smallGroups {
		assert.Zero(r.t, groups)
	}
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
		for _, b := range a.group {
			for _, c := range b.Commands() {
				ids = append(ids, c.Keys()[0].ID)
			}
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
	for _, b := range a.group {
		b.TimedOut, b.Blocked = v == Blocked, v == Blocked && len(a.group) == 1
		if v == Done {
			b.Fail(nil)
		}
	}
	r.mu.Lock()
	r.running = slices.DeleteFunc(r.running, func(other *attempt) bool { return other == a })
	r.mu.Unlock()
	close(a.ended)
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
