package flight

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run on synctest's clock, so their times are exact.

func slowly(value int) func() (int, error) {
	return func() (int, error) {
		time.Sleep(time.Minute)
		return value, nil
	}
}

func result(t *testing.T, l *Load[int]) int {
	t.Helper()
	value, err := l.Wait(t.Context())
	require.NoError(t, err)
	return value
}

func TestCallersShareOneLoadPerKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group[int]
		first, joined, other := g.Start("a", slowly(1)), g.Start("a", slowly(2)), g.Start("b", slowly(3))
		assert.Equal(t, []int{1, 1, 3}, []int{result(t, first), result(t, joined), result(t, other)})
		assert.Equal(t, 4, result(t, g.Start("a", slowly(4))), "a finished load is not joined")
		assert.Empty(t, g.loads)
	})
}

func TestPatienceCountsFromTheStartOfTheLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group[int]
		start := time.Now()
		for range 3 {
			_, err := g.Start("a", slowly(1)).WaitFor(t.Context(), time.Second)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, time.Second, time.Since(start))
		assert.Equal(t, 1, result(t, g.Start("a", slowly(2))), "the load goes on without its callers")
	})
}

func TestFailureAnswersForAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g Group[int]
		failure, runs := errors.New("down"), 0
		for range 100 {
			_, err := g.Start("a", func() (int, error) { runs++; return 0, failure }).Wait(t.Context())
			require.ErrorIs(t, err, failure)
		}
		assert.Equal(t, 1, runs)
		time.Sleep(2 * failureLasts)
		assert.Equal(t, 1, result(t, g.Start("a", slowly(1))))
	})
}

func TestPanicBecomesAnError(t *testing.T) {
	var g Group[int]
	_, err := g.Start("a", func() (int, error) { panic("broken") }).Wait(t.Context())
	require.ErrorContains(t, err, "panic: broken")
}
