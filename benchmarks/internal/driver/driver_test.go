package driver

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The tests that wait run under synctest, where the clock is exact and costs nothing.

func takes(d time.Duration) Call {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

func TestScheduleSpacesEachPhase(t *testing.T) {
	s := Schedule{{Rate: 2, Length: time.Second}, {Length: time.Second}, {Rate: 10, Length: 300 * ms}}
	assert.Equal(t, []time.Duration{0, 500 * ms, 2000 * ms, 2100 * ms, 2200 * ms}, slices.Collect(s.Arrivals()))
	assert.Equal(t, 5, s.Calls())
	assert.Equal(t, Window{at(2005), at(2305)}, s.Window(at(5), 2))
}

func TestScheduleDoesNotDrift(t *testing.T) {
	arrivals := slices.Collect(Schedule{{Rate: 3000, Length: time.Minute}}.Arrivals())
	require.Len(t, arrivals, 180_000)
	assert.Equal(t, 59*time.Second, arrivals[59*3000])
}

func TestOpenKeepsItsPaceWhileCallsAreSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		calls := Open(t.Context(), start, Schedule{{Rate: 100, Length: time.Second}}, 1000, takes(305*ms))
		require.Len(t, calls, 100)
		for i, c := range calls {
			assert.Equal(t, time.Duration(i)*10*ms, c.Due.Sub(start))
			assert.Equal(t, 305*ms, c.Latency())
		}
	})
}

func TestOpenChargesItsOwnDelayToTheCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := Open(t.Context(), time.Now().Add(-time.Second), Schedule{{Rate: 2, Length: time.Second}}, 10, takes(ms))
		require.Len(t, calls, 2)
		assert.Equal(t, 1001*ms, calls[0].Latency())
		assert.Equal(t, 501*ms, calls[1].Latency())
		assert.Equal(t, time.Second, calls.Lateness(100))
	})
}

func TestOpenBoundsWhatIsOutstanding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var outcomes []Outcome
		for _, c := range Open(t.Context(), time.Now(), Schedule{{Rate: 100, Length: 80 * ms}}, 2, takes(35*ms)) {
			outcomes = append(outcomes, c.Outcome)
		}
		assert.Equal(t, []Outcome{OK, OK, Unsent, Unsent, OK, OK, Unsent, Unsent}, outcomes)
	})
}

func TestLoopsEndWithTheirContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 25*ms)
		defer cancel()
		assert.Len(t, Open(ctx, time.Now(), Schedule{{Rate: 100, Length: time.Minute}}, 10, takes(ms)), 3)
		assert.Empty(t, Closed(ctx, 3, time.Now().Add(time.Minute), takes(ms)))
	})
}

func TestClosedWaitsForEachAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := Closed(t.Context(), 3, time.Now().Add(95*ms), takes(10*ms))
		assert.Len(t, calls, 30)
		assert.Equal(t, 10*ms, calls.Latency(100))
		assert.Len(t, Total(t.Context(), 3, 10, takes(10*ms)), 10)
	})
}

func TestBurstStartsAllAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := Burst(t.Context(), 50, takes(10*ms))
		assert.Len(t, calls.Only(OK), 50)
		assert.Equal(t, 10*ms, calls.Latency(100))
	})
}

func TestOutcomeOf(t *testing.T) {
	soldOut, err := status.New(codes.FailedPrecondition, "").WithDetails(&errdetails.ErrorInfo{Reason: "SOLD_OUT"})
	require.NoError(t, err)
	assert.Equal(t, OK, OutcomeOf(nil))
	assert.Equal(t, SoldOut, OutcomeOf(soldOut.Err()))
	assert.Equal(t, Outcome("DeadlineExceeded"), OutcomeOf(status.Error(codes.DeadlineExceeded, "")))
	assert.Equal(t, Outcome("Unknown"), OutcomeOf(errors.New("no status")))
}
