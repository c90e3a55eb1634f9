package driver

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// Never stands for a time that could not be measured, such as the latency of no calls.
// It is longer than any real time, so a server that never answers can't look fast.
const Never time.Duration = math.MaxInt64

// A Sample is one call.
type Sample struct {
	Due, End time.Time
	Late     time.Duration // from Due until the driver sent it
	Outcome  Outcome
}

// Latency counts from when the call was due, even if it was sent later.
func (s Sample) Latency() time.Duration { return s.End.Sub(s.Due) }

// Missed reports whether the call did anything but succeed within limit.
func (s Sample) Missed(limit time.Duration) bool { return s.Outcome != OK || s.Latency() > limit }

// Samples are calls, in no order.
type Samples []Sample

func (ss Samples) where(keep func(Sample) bool) Samples {
	var kept Samples
	for _, s := range ss {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// Only returns the calls with an outcome.
func (ss Samples) Only(outcome Outcome) Samples {
	return ss.where(func(s Sample) bool { return s.Outcome == outcome })
}

// Except returns the calls with none of the outcomes.
func (ss Samples) Except(outcomes ...Outcome) Samples {
	return ss.where(func(s Sample) bool { return !slices.Contains(outcomes, s.Outcome) })
}

// Missed returns the calls that did anything but succeed within limit.
func (ss Samples) Missed(limit time.Duration) Samples {
	return ss.where(func(s Sample) bool { return s.Missed(limit) })
}

// DueIn returns the calls that were due in w.
func (ss Samples) DueIn(w Window) Samples {
	return ss.where(func(s Sample) bool { return w.Contains(s.Due) })
}

// EndedIn returns the calls that ended in w.
func (ss Samples) EndedIn(w Window) Samples {
	return ss.where(func(s Sample) bool { return w.Contains(s.End) })
}

// OpenIn returns the calls that were outstanding at some instant of w.
func (ss Samples) OpenIn(w Window) Samples {
	return ss.where(func(s Sample) bool { return s.Due.Before(w.To) && !s.End.Before(w.From) })
}

// Goodput returns the successes a second that ended in w.
func (ss Samples) Goodput(w Window) float64 {
	return float64(len(ss.Only(OK).EndedIn(w))) / w.Length().Seconds()
}

// Latency returns a percentile of the calls' latencies. 100 is the slowest.
func (ss Samples) Latency(percent int) time.Duration { return ss.percentile(percent, Sample.Latency) }

// Lateness returns a percentile of how late the driver sent the calls.
func (ss Samples) Lateness(percent int) time.Duration {
	return ss.percentile(percent, func(s Sample) time.Duration { return s.Late })
}

func (ss Samples) percentile(percent int, of func(Sample) time.Duration) time.Duration {
	durations := make([]time.Duration, len(ss))
	for i, s := range ss {
		durations[i] = of(s)
	}
	return Percentile(durations, percent)
}

// LongestGap returns the longest stretch of w in which no call succeeded.
func (ss Samples) LongestGap(w Window) time.Duration {
	marks := []time.Time{w.From, w.To}
	for _, s := range ss.Only(OK).EndedIn(w) {
		marks = append(marks, s.End)
	}
	slices.SortFunc(marks, time.Time.Compare)
	var longest time.Duration
	for i := 1; i < len(marks); i++ {
		longest = max(longest, marks[i].Sub(marks[i-1]))
	}
	return longest
}

// Recovery returns the time from the start of w until the last bad call was due. A call is
// bad unless it succeeds within limit. The result is [Never] if the last quarter of w has
// a bad call, or no calls.
func (ss Samples) Recovery(w Window, limit time.Duration) time.Duration {
	proof := ss.DueIn(Window{w.To.Add(-w.Length() / 4), w.To})
	if len(proof) == 0 || len(proof.Missed(limit)) > 0 {
		return Never
	}
	var last time.Duration
	for _, s := range ss.DueIn(w).Missed(limit) {
		last = max(last, s.Due.Sub(w.From))
	}
	return last
}

// Outcomes counts the calls by outcome, as in "12 OK, 3 SOLD_OUT".
func (ss Samples) Outcomes() string {
	counts := make(map[Outcome]int)
	for _, s := range ss {
		counts[s.Outcome]++
	}
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	return strings.Join(parts, ", ")
}

// Percentile returns a percentile of the durations by the nearest-rank method, or [Never]
// if there are none.
func Percentile(durations []time.Duration, percent int) time.Duration {
	if len(durations) == 0 {
		return Never
	}
	rank := (len(durations)*percent + 99) / 100
	return slices.Sorted(slices.Values(durations))[max(rank, 1)-1]
}

// Median returns the middle value, the mean of the middle two, or NaN for none.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Growth compares the highest of the last third of a series with the highest
// before it. A series that has levelled off gives 1 or less, and one too short to
// tell gives NaN.
func Growth(series []float64) float64 {
	if len(series) < 3 {
		return math.NaN()
	}
	cut := len(series) - len(series)/3
	return slices.Max(series[cut:]) / slices.Max(series[:cut])
}
