package admission

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// All times in these tests are simulated, so each run gives the same figures.

// settled is how long an overload may take to come under control.
const settled = 4 * time.Second

func assertNearTarget(t *testing.T, q *simQueue, over time.Duration) {
	t.Helper()
	require.GreaterOrEqual(t, float64(q.answered()), 0.9*capacity*over.Seconds(), "goodput")
	assert.Greater(t, q.percentile(50), targetDelay/2)
	assert.Less(t, q.percentile(99), targetDelay*3/2)
}

func TestLoadWithinCapacityShedsNothing(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q := w.add(Purchase, "e", capacity*9/10)
	w.run(10 * time.Second)
	assert.Zero(t, q.refused)
	assert.InEpsilon(t, 9*capacity, q.answered(), 0.01)
	assert.False(t, w.UnderPressure())
}

func TestBurstShedsNothing(t *testing.T) {
	t.Parallel()
	for _, burst := range []int{1000, 4000, 8000} {
		t.Run(fmt.Sprint(burst), func(t *testing.T) {
			w := newWorld()
			q := w.add(Purchase, "e", capacity/2)
			w.run(time.Second)
			w.arrive(q, burst)
			require.Zero(t, q.refused)
			w.run(3 * time.Second)
			assert.Zero(t, q.refused)
			assert.Greater(t, q.mostInFlight, burst)
		})
	}
}

func TestHiccupShedsNothing(t *testing.T) {
	t.Parallel()
	for _, hiccup := range []time.Duration{200 * time.Millisecond, 500 * time.Millisecond, 1500 * time.Millisecond} {
		t.Run(hiccup.String(), func(t *testing.T) {
			w := newWorld()
			q := w.add(Purchase, "e", capacity/2)
			for range 3 {
				w.run(3 * time.Second)
				assert.Zero(t, q.refused)
				q.frozen = true
				w.run(hiccup)
				assert.Zero(t, q.refused)
				q.frozen = false
			}
		})
	}
}

func TestOverloadSettlesNearTheTargetAndRecovers(t *testing.T) {
	t.Parallel()
	for _, class := range []Class{Purchase, Lookup} {
		for _, percent := range []int{120, 300} {
			t.Run(fmt.Sprint(class, percent), func(t *testing.T) {
				w := newWorld()
				q := w.add(class, "e", capacity*percent/100)
				w.run(settled)
				w.run(10 * time.Second)
				assertNearTarget(t, q, 10*time.Second)
				assert.Equal(t, class == Purchase, w.UnderPressure(), "only writes press")

				q.offered = capacity / 2
				w.run(targetDelay)
				w.run(overloadLasts + targetDelay)
				assert.Zero(t, q.refused)
				assert.False(t, w.UnderPressure())
				w.arrive(q, 4000)
				assert.Zero(t, q.refused, "the limit is lifted")
			})
		}
	}
}

func TestHiccupDoesNotRaiseTheTargetOfTheOverloadAfterIt(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q := w.add(Purchase, "e", 3*capacity)
	q.frozen = true
	w.run(time.Second)
	q.frozen = false
	w.run(settled)
	w.run(time.Second)
	assertNearTarget(t, q, time.Second)
}

// Without a limit, each batch would hold only calls that are about to give up.
func TestOverloadOfImpatientCallersIsStillServed(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q := w.add(Purchase, "e", 3*capacity)
	q.patience = 2 * targetDelay
	w.run(settled)
	w.run(5 * time.Second)
	assertNearTarget(t, q, 5*time.Second)
	assert.Zero(t, q.gaveUp)
}

func TestSlowDatabaseWithoutAQueueIsNotThrottled(t *testing.T) {
	t.Parallel()
	for _, class := range []Class{Purchase, Finish} {
		for _, offered := range []int{5, 100, 2000} {
			t.Run(fmt.Sprint(class, offered), func(t *testing.T) {
				w := newWorld()
				q := w.add(class, "e", offered)
				q.batchSize, q.batchTime = 512, 400*time.Millisecond
				for range 60 {
					w.run(500 * time.Millisecond)
					require.Zero(t, q.refused)
					require.False(t, w.UnderPressure())
				}
				assert.Greater(t, q.percentile(0), 3*targetDelay)
			})
		}
	}
}

func TestSlowDatabaseKeepsItsRateUnderOverload(t *testing.T) {
	t.Parallel()
	const slowCapacity = capacity / 10
	w := newWorld()
	q := w.add(Purchase, "e", slowCapacity*3)
	w.run(time.Second)
	q.batchTime *= 10
	w.run(3 * settled)
	w.run(30 * time.Second)
	assert.Greater(t, q.answered(), 30*slowCapacity*9/10)
	assert.Less(t, q.percentile(99), 3*q.batchTime)
}

func TestAnOldOverloadIsForgotten(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q := w.add(Lookup, "e", 3*capacity)
	w.run(settled)
	q.offered = 0
	w.run(time.Minute)

	w.arrive(q, 10)
	w.run(50 * time.Millisecond)
	w.arrive(q, 3000)
	assert.Zero(t, q.refused)
}

func TestFrozenQueueIsBoundedAndResumes(t *testing.T) {
	t.Parallel()
	for _, class := range []Class{Purchase, Lookup} {
		for _, patience := range []time.Duration{time.Second, 5 * time.Second} {
			t.Run(fmt.Sprint(class, patience), func(t *testing.T) {
				w := newWorld()
				q := w.add(class, "e", capacity/2)
				q.patience = patience
				w.run(time.Second)
				q.frozen = true
				w.run(stallAfter + patience)
				w.run(10 * time.Second)
				assert.LessOrEqual(t, q.mostInFlight, stallLimit)
				assert.Positive(t, q.gaveUp, "some calls keep trying the database")

				q.frozen = false
				w.run(2 * time.Second)
				w.run(time.Second)
				assert.Zero(t, q.refused)
				assert.InEpsilon(t, capacity/2, q.answered(), 0.05)
			})
		}
	}
}

func TestACrowdThatWaitsForItsAnswersIsNotShed(t *testing.T) {
	t.Parallel()
	for _, callers := range []int{3000, 10_000, 15_000} {
		t.Run(fmt.Sprint(callers), func(t *testing.T) {
			w := newWorld()
			q := w.add(Purchase, "e", 0)
			q.crowd = callers
			w.run(10 * time.Second)
			assert.Zero(t, q.refused)
			assert.Equal(t, callers, q.mostInFlight)
			assert.Greater(t, q.percentile(50), 2*targetDelay)
		})
	}
}

func TestACrowdThatWouldWaitTooLongIsShed(t *testing.T) {
	t.Parallel()
	w := newWorld()
	q := w.add(Purchase, "e", 0)
	q.crowd, q.batchSize = 10_000, 20
	w.run(15 * time.Second)
	w.run(time.Second)
	assert.Positive(t, q.refused)
	assert.Less(t, q.percentile(99), 2*targetDelay)
}
