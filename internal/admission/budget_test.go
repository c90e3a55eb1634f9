package admission

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
)

func same(int) string { return "e" }

func TestOverloadedEventDoesNotShedAnother(t *testing.T) {
	t.Parallel()
	w := newWorld()
	hot, calm := w.add(Purchase, "hot", 3*capacity), w.add(Purchase, "calm", capacity/2)
	w.run(5 * time.Second)
	assert.Positive(t, hot.refused)
	assert.Zero(t, calm.refused)
}

func TestLockedEventShedsNothingElse(t *testing.T) {
	t.Parallel()
	for _, patience := range []time.Duration{0, time.Second} {
		t.Run(patience.String(), func(t *testing.T) {
			w := newWorld()
			locked := []*simQueue{w.add(Purchase, "locked", capacity), w.add(Finish, "locked", capacity)}
			for _, q := range locked {
				q.frozen, q.patience = true, patience
			}
			others := []*simQueue{w.add(Purchase, "e", capacity/2), w.add(Finish, "e", capacity/2), w.add(Lookup, "e", capacity/2)}
			w.run(10 * time.Second)
			assert.Positive(t, locked[0].refused)
			for _, q := range others {
				assert.Zero(t, q.refused, q.class)
			}
			assert.True(t, w.admits(Cached, "e"))
			assert.False(t, w.UnderPressure())
		})
	}
}

func TestReadsGiveWayToWrites(t *testing.T) {
	t.Parallel()
	for _, class := range []Class{Purchase, Finish} {
		t.Run(class.String(), func(t *testing.T) {
			w := newWorld()
			w.add(class, "e", capacity*3/2)
			lookups := w.add(Lookup, "e", capacity/2)
			w.run(2 * time.Second)
			w.run(time.Second)
			assert.True(t, w.UnderPressure())
			assert.Equal(t, lookupsUnderPressure, lookups.mostInFlight)
			assert.Positive(t, lookups.answered())
			assert.True(t, w.admits(Cached, "e"))
			assert.True(t, w.admits(Control, "e"))
		})
	}
}

func TestFloodOfLookupsShedsNoWrite(t *testing.T) {
	t.Parallel()
	w := newWorld()
	lookups, purchases, finishes := w.add(Lookup, "e", 3*capacity), w.add(Purchase, "e", capacity/3), w.add(Finish, "e", capacity/3)
	w.run(5 * time.Second)
	assert.Positive(t, lookups.refused)
	assert.Zero(t, purchases.refused)
	assert.Zero(t, finishes.refused)
}

func TestFinishingIsNotShedForDelay(t *testing.T) {
	t.Parallel()
	w := newWorld()
	purchases, finishes := w.add(Purchase, "e", 2*capacity), w.add(Finish, "e", capacity*6/5)
	w.run(5 * time.Second)
	assert.Positive(t, purchases.refused)
	assert.Greater(t, finishes.percentile(50), 2*targetDelay)
	assert.Zero(t, finishes.refused)
}

func TestEachClassLeavesRoomForThoseAboveIt(t *testing.T) {
	t.Parallel()
	w := newWorld()
	total := 0
	for _, class := range []Class{Lookup, Cached, Purchase, Finish} {
		passes := w.fill(class, strconv.Itoa)
		require.GreaterOrEqual(t, len(passes), 2000, class)
		assert.Equal(t, len(passes), w.InFlight(class))
		total += len(passes)
	}
	assert.Equal(t, ceilings[Finish], total)
	assert.True(t, w.admits(Control, "e"))

	_, err := w.Enter(Finish, "e")
	var refusal *reason.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, reason.Overloaded, refusal.Reason)
	assert.Positive(t, refusal.Wait)
}

func TestAnEventKeepsRoomForFinishing(t *testing.T) {
	t.Parallel()
	w := newWorld()
	assert.Len(t, w.fill(Purchase, same), maxBeforePurchases)
	assert.Len(t, w.fill(Finish, same), maxPerEvent-maxBeforePurchases)
}

func TestLiftLimit(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q, other := w.add(Purchase, "e", capacity*3/2), w.add(Purchase, "other", capacity*3/2)
	w.run(settled)
	require.Positive(t, q.refused)

	q.scarce = true
	w.run(window)
	w.run(time.Second)
	assert.Zero(t, q.refused)
	assert.Positive(t, other.refused, "only the one event is spared")

	other.offered = 0
	w.run(5 * time.Second)
	assert.Equal(t, maxBeforePurchases, q.mostInFlight, "memory is still bounded")
	assert.True(t, w.UnderPressure(), "reads still give way")

	q.scarce = false
	w.run(liftFor + settled)
	w.run(time.Second)
	assertNearTarget(t, q, time.Second)
}

func TestMemoryDoesNotGrowWithTheEventsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld()
	for i := range 1000 {
		w.admits(Purchase, strconv.Itoa(i))
		w.admits(Finish, strconv.Itoa(i))
		w.LiftLimit(strconv.Itoa(i))
		w.ObserveBatch(strconv.Itoa(i), time.Millisecond)
	}
	assert.Empty(t, w.events, "after calls that ended")

	passes := w.fill(Purchase, strconv.Itoa)
	for i := range 1000 {
		require.False(t, w.admits(Purchase, "refused"+strconv.Itoa(i)))
	}
	assert.Equal(t, len(passes), len(w.events), "a refusal leaves nothing") //nolint:testifylint // Len would print the map
	for _, p := range passes {
		w.Leave(p, true)
	}

	q := w.add(Purchase, "hot", 3*capacity)
	w.run(settled)
	q.offered = 0
	w.run(2 * overloadLasts)
	w.admits(Purchase, "e")
	assert.Empty(t, w.events, "after an overload")
}

func TestYield(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		pause := func() time.Duration {
			start := time.Now()
			require.NoError(t, w.Yield(t.Context()))
			return time.Since(start)
		}
		w.add(Lookup, "e", capacity/1000)
		w.run(time.Second)
		assert.Zero(t, pause(), "beside reads alone")

		q := w.add(Purchase, "e", capacity/2)
		w.run(time.Second)
		assert.Equal(t, pauseBesideSale, pause())

		q.offered = 3 * capacity
		w.run(settled)
		assert.Equal(t, pauseUnderPressure, pause())
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		start := time.Now()
		require.ErrorIs(t, w.Yield(ctx), context.DeadlineExceeded)
		assert.Equal(t, time.Millisecond, time.Since(start))

		q.offered = 0
		w.run(2 * overloadLasts)
		assert.Zero(t, pause(), "once the sale is over")
		require.ErrorIs(t, w.Yield(ctx), context.DeadlineExceeded)
	})
}

func TestOnlyABacklogIsShedLate(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q := w.add(Purchase, "e", capacity/2)
	w.run(time.Second)
	w.arrive(q, 4000)
	w.run(200 * time.Millisecond)
	assert.Zero(t, w.MaxWait("e"), "a burst is answered, however late")

	w.run(time.Second)
	q.offered = 3 * capacity / 2
	for q.refused == 0 {
		w.run(tick)
	}
	assert.Equal(t, 2*targetDelay, w.MaxWait("e"))
	assert.Zero(t, w.MaxWait("another"))
	w.LiftLimit("e")
	assert.Zero(t, w.MaxWait("e"), "these buyers are about to get a final answer")
}

func TestAFewSlowLookupsAreNeverTooLate(t *testing.T) {
	t.Parallel()
	w := newWorld()
	w.add(Purchase, "e", 3*capacity)
	var last Pass
	for range minLimit + 1 {
		var err error
		last, err = w.Enter(Lookup, "e")
		require.NoError(t, err)
	}
	assert.False(t, w.LookupTooLate(time.Second), "without pressure")

	w.run(2 * time.Second)
	require.True(t, w.UnderPressure())
	assert.True(t, w.LookupTooLate(time.Second))
	assert.False(t, w.LookupTooLate(targetDelay))
	w.Leave(last, false)
	assert.False(t, w.LookupTooLate(time.Second))
}

func TestLookupsGiveWayUntilTheirFloodIsOver(t *testing.T) {
	t.Parallel()
	w := newWorld()
	purchases, lookups := w.add(Purchase, "e", 3*capacity), w.add(Lookup, "e", capacity/2)
	w.run(2 * time.Second)
	purchases.offered = capacity / 3
	w.run(4 * time.Second)
	w.run(time.Second)
	assert.False(t, w.UnderPressure())
	assert.Equal(t, lookupsUnderPressure, lookups.mostInFlight)

	lookups.offered = 0
	w.run(2 * overloadLasts)
	w.arrive(lookups, 1000)
	assert.Zero(t, lookups.refused)
}

func TestOneBudgetCoversAllEvents(t *testing.T) {
	t.Parallel()
	const events = 100
	w := newWorld()
	var queues []*simQueue
	for i := range events {
		// The events share the database, so each gets a hundredth of its capacity.
		q := w.add(Purchase, strconv.Itoa(i), 3*capacity/2/events)
		q.batchSize = 1
		queues = append(queues, q)
	}
	w.run(2 * settled)
	w.run(time.Second)
	answered := 0
	for _, q := range queues {
		assert.Positive(t, q.refused)
		assert.Less(t, q.percentile(99), 2*targetDelay)
		answered += q.answered()
	}
	assert.Greater(t, answered, capacity*9/10)
	assert.True(t, w.admits(Purchase, "calm"), "an event with less than its share is not refused")
}
