package driver

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const ms = time.Millisecond

func at(n time.Duration) time.Time { return time.Unix(0, 0).Add(n * ms) }

func call(due, end time.Duration, outcome Outcome) Sample {
	return Sample{Due: at(due), End: at(end), Outcome: outcome}
}

func TestPercentileIsByNearestRank(t *testing.T) {
	var durations []time.Duration
	for n := time.Duration(200); n > 0; n-- {
		durations = append(durations, n)
	}
	for percent, want := range map[int]time.Duration{0: 1, 7: 14, 50: 100, 99: 198, 100: 200} {
		assert.Equal(t, want, Percentile(durations, percent), "p%d", percent)
	}
	assert.Equal(t, time.Duration(200), durations[0], "the input keeps its order")
	assert.Equal(t, time.Duration(9), Percentile([]time.Duration{1, 9, 2}, 99))
	assert.Equal(t, Never, Percentile(nil, 99))
}

func TestMedian(t *testing.T) {
	assert.InDelta(t, 2, Median([]float64{100, 1, 2}), 0)
	assert.InDelta(t, 2.5, Median([]float64{100, 1, 2, 3}), 0)
	assert.True(t, math.IsNaN(Median(nil)))
}

func TestGrowthTellsAClimbFromAPlateau(t *testing.T) {
	assert.InDelta(t, 1.5, Growth([]float64{10, 20, 30, 40, 50, 60}), 1e-9)
	assert.InDelta(t, 1, Growth([]float64{10, 40, 35, 40, 35, 40}), 1e-9)
	assert.True(t, math.IsNaN(Growth([]float64{1, 2})))
}

func TestWindowsSelectCalls(t *testing.T) {
	before, into, within, out, after := call(0, 99, OK), call(50, 100, OK), call(100, 199, OK), call(199, 200, OK), call(200, 300, OK)
	all, w := Samples{before, into, within, out, after}, Window{at(100), at(200)}
	assert.Equal(t, Samples{within, out}, all.DueIn(w))
	assert.Equal(t, Samples{into, within}, all.EndedIn(w))
	assert.Equal(t, Samples{into, within, out}, all.OpenIn(w))
}

func TestOnlySuccessesCount(t *testing.T) {
	calls := Samples{call(0, 400, OK), call(0, 100, OK), call(0, 200, Overloaded), call(300, 300, Unsent), call(0, 600, OK)}
	w := Window{at(0), at(500)}
	assert.InDelta(t, 4, calls.Goodput(w), 1e-9)
	assert.Equal(t, 300*ms, calls.LongestGap(w))
	assert.Len(t, calls.Missed(400*ms), 3)
	assert.Len(t, calls.Except(OK, Unsent), 1)
	assert.Equal(t, "3 OK, 1 OVERLOADED, 1 UNSENT", calls.Outcomes())
}

func TestLongestGapIncludesTheEdges(t *testing.T) {
	w := Window{at(0), at(1000)}
	assert.Equal(t, 900*ms, Samples{call(0, 100, OK)}.LongestGap(w))
	assert.Equal(t, 800*ms, Samples{call(0, 800, OK)}.LongestGap(w))
	assert.Equal(t, time.Second, Samples{}.LongestGap(w))
}

func TestRecovery(t *testing.T) {
	proof := call(1900, 1910, OK)
	for name, c := range map[string]struct {
		calls Samples
		want  time.Duration
	}{
		"at once":                   {Samples{call(900, 1500, Overloaded), proof}, 0},
		"after a refusal":           {Samples{call(1300, 1301, Overloaded), call(1100, 1101, Overloaded), proof}, 300 * ms},
		"after a slow success":      {Samples{call(1100, 1110, OK), call(1400, 1700, OK), proof}, 400 * ms},
		"still failing at the end":  {Samples{call(1800, 1801, Overloaded), proof}, Never},
		"nothing tried towards end": {Samples{call(1100, 1110, OK)}, Never},
	} {
		assert.Equal(t, c.want, c.calls.Recovery(Window{at(1000), at(2000)}, 250*ms), name)
	}
}
