package driver

import (
	"iter"
	"math"
	"time"
)

// A Phase is a stretch of evenly spaced arrivals.
type Phase struct {
	Rate   float64 // calls a second
	Length time.Duration
}

func (p Phase) calls() int { return int(math.Round(p.Rate * p.Length.Seconds())) }

// A Schedule is phases, one after another.
type Schedule []Phase

// Calls returns the number of arrivals.
func (s Schedule) Calls() (n int) {
	for _, p := range s {
		n += p.calls()
	}
	return n
}

// Arrivals yields each call's offset from the start. Offsets are computed, not
// summed, so rounding can't make the rate drift.
func (s Schedule) Arrivals() iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		var begin time.Duration
		for _, p := range s {
			for i := range p.calls() {
				if !yield(begin + time.Duration(float64(i)*float64(time.Second)/p.Rate)) {
					return
				}
			}
			begin += p.Length
		}
	}
}

// Window returns when a phase runs, in a schedule that begins at start.
func (s Schedule) Window(start time.Time, phase int) Window {
	for _, p := range s[:phase] {
		start = start.Add(p.Length)
	}
	return During(start, s[phase].Length)
}

// A Window is a stretch of time that includes From, but not To.
type Window struct{ From, To time.Time }

// During returns the window of a given start and length.
func During(from time.Time, length time.Duration) Window { return Window{from, from.Add(length)} }

// Length returns how long the window is.
func (w Window) Length() time.Duration { return w.To.Sub(w.From) }

// Contains reports whether t is in the window.
func (w Window) Contains(t time.Time) bool { return !t.Before(w.From) && t.Before(w.To) }
