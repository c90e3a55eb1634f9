package batch

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
)

// withGroups runs a test in which the writers for small lanes are busy, each with one order of another event.
func withGroups(t *testing.T, test func(t *testing.T, r *rig)) {
	withSharing(t, 20, func(id LaneID) bool { return id.Event != "apart" }, func(t *testing.T, r *rig) {
		r.oneEach(numbered("busy-", maxSmallGroups)...)
		require.Len(t, r.batches(), maxSmallGroups)
		test(t, r)
	})
}

// oneEach submits an order to each event, with the event's name as its id.
func (r *rig) oneEach(events ...string) {
	for _, event := range events {
		r.submit(event, order(event))
	}
}

// later returns the attempts that withGroups didn't start, given how many of its own have ended.
func (r *rig) later(ended int) [][]string { return r.batches()[maxSmallGroups-ended:] }

func TestEventsThatWaitShareTheNextWriter(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		r.oneEach("a", "b", "c")
		r.submit("a", order("second"))
		assert.Empty(t, r.later(0))
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"a", "second", "b", "c"}}, r.later(1))
	})
}

func TestSomeLanesNeitherWaitNorShare(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		var many []sale.Command
		for _, id := range numbered("", smallLane) {
			many = append(many, order(id))
		}
		r.oneEach("small", "apart")
		r.submit("small", sale.Confirm{ID: "another kind"})
		r.SubmitAll(t.Context(), "large", many...)
		assert.ElementsMatch(t, [][]string{{"apart"}, {"another kind"}, numbered("", smallLane)}, r.later(0))
	})
}

func TestAGroupIsBounded(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		events := numbered("", maxGroup+1)
		r.oneEach(events...)
		r.endOldest(Done)
		r.endOldest(Done)
		assert.Equal(t, [][]string{events[:maxGroup], events[maxGroup:]}, r.later(2))
	})
}

func TestAGroupIsSplitAfterAConflict(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		r.oneEach("a", "b", "c")
		r.endOldest(Done)
		r.end(r.attempts()[maxSmallGroups-1], Conflict)
		assert.ElementsMatch(t, [][]string{{"a"}, {"b"}, {"c"}}, r.later(1))
	})
}

func TestAnEventIsInOneSharedTransactionAtATime(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		r.submit("busy-3", order("further"))
		r.oneEach("a", "b")
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"a", "b"}}, r.later(1))
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"a", "b"}, {"further"}}, r.later(2))
	})
}

func TestALaneIsKeptApartAfterACallerGivesUpOnALock(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		ctx, giveUp := context.WithCancel(t.Context())
		r.Submit(ctx, "a", order("stuck"))
		r.oneEach("b")
		r.endOldest(Done)
		giveUp()
		r.end(r.attempts()[maxSmallGroups-1], Blocked)
		r.oneEach("a")
		r.drain() // A batch that needs no lock doesn't show that the lock is gone.

		r.oneEach(numbered("busy-", maxSmallGroups)...)
		r.oneEach("a", "b")
		assert.Equal(t, [][]string{{"a"}}, r.later(0))
		r.drain()

		time.Sleep(blockedMemory)
		r.oneEach(numbered("busy-", maxSmallGroups)...)
		r.oneEach("a", "b")
		r.endOldest(Done)
		assert.Equal(t, [][]string{{"a", "b"}}, r.later(1))
	})
}

func TestGroupsThatHangKeepNobodyWaiting(t *testing.T) {
	withGroups(t, func(t *testing.T, r *rig) {
		r.oneEach("a", "b")
		time.Sleep(hungAfter)
		assert.Equal(t, [][]string{{"a", "b"}}, r.later(0))
	})
}
