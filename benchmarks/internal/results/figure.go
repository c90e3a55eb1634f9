// Package results judges figures against their targets, and prints them.
package results

import (
	"encoding/json"
	"math"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
)

// A Unit is what a figure counts.
type Unit string

// The units, as they are printed after a number.
const (
	Plain        Unit = ""
	PerSecond    Unit = "/s"
	Milliseconds Unit = "ms"
	Percent      Unit = "%"
	Times        Unit = "x"
	MiB          Unit = "MiB"
)

// A Value is a measurement. One that is not finite could not be measured: it meets
// no target, and is null in JSON.
type Value float64

func (v Value) known() bool { return !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) }

// MarshalJSON implements [json.Marshaler].
func (v Value) MarshalJSON() ([]byte, error) {
	if !v.known() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(v))
}

func (v Value) format(unit Unit) string {
	if !v.known() {
		return "none"
	}
	decimals := 2
	if f := float64(v); f >= 1000 || f == math.Trunc(f) {
		decimals = 0
	}
	text := strconv.FormatFloat(float64(v), 'f', decimals, 64)
	if unit == Milliseconds || unit == MiB {
		text += " "
	}
	return text + string(unit)
}

// A Figure is one line of a case's table.
type Figure struct {
	Name  string `json:"name"`
	Value Value  `json:"value"`
	Unit  Unit   `json:"unit,omitempty"`
	// Series is what the value was taken from: a value per round, or over time.
	Series  []Value `json:"series,omitempty"`
	Target  *Target `json:"target,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
}

// A Target is what a figure should be, in the figure's unit.
type Target struct {
	Relation string  `json:"relation"`
	Bound    float64 `json:"bound"`
	// Aim is a better value, which it is no failure to miss.
	Aim float64 `json:"aim,omitempty"`
}

// A Verdict compares a figure with its target. It is empty if there is none.
type Verdict string

// The verdicts.
const (
	Met    Verdict = "met"
	Missed Verdict = "MISSED"
	Broken Verdict = "BROKEN" // a guarantee, which no machine is too slow to keep
)

// Number returns a figure with no target.
func Number(name string, value float64, unit Unit) Figure {
	return Figure{Name: name, Value: Value(value), Unit: unit}
}

// Count returns a number of things.
func Count[N int | int64](name string, n N) Figure { return Number(name, float64(n), Plain) }

// Share returns a part of a whole, in percent.
func Share[N int | float64](name string, part, whole N) Figure {
	return Number(name, 100*float64(part)/float64(whole), Percent)
}

// Ratio returns how many times b goes into a.
func Ratio(name string, a, b float64) Figure { return Number(name, a/b, Times) }

// Time returns a duration, in milliseconds.
func Time(name string, d time.Duration) Figure { return Number(name, Millis(d), Milliseconds) }

// Millis converts a duration, which may be [driver.Never].
func Millis(d time.Duration) float64 {
	if d == driver.Never {
		return math.Inf(1)
	}
	return float64(d) / float64(time.Millisecond)
}

// Median returns the median of several rounds.
func Median(name string, rounds []float64, unit Unit) Figure {
	return Number(name, driver.Median(rounds), unit).From(rounds)
}

// From records the series behind the figure.
func (f Figure) From(series []float64) Figure {
	f.Series = make([]Value, len(series))
	for i, v := range series {
		f.Series[i] = Value(v)
	}
	return f
}

// Under sets the target that the figure is below bound.
func (f Figure) Under(bound float64) Figure { return f.judge("under", bound, f.Value < Value(bound)) }

// AtMost sets the target that the figure doesn't exceed bound.
func (f Figure) AtMost(bound float64) Figure {
	return f.judge("at most", bound, f.Value <= Value(bound))
}

// AtLeast sets the target that the figure reaches bound.
func (f Figure) AtLeast(bound float64) Figure {
	return f.judge("at least", bound, f.Value >= Value(bound))
}

// Exactly sets the target that the figure equals bound.
func (f Figure) Exactly(bound float64) Figure {
	return f.judge("exactly", bound, f.Value == Value(bound))
}

func (f Figure) judge(relation string, bound float64, holds bool) Figure {
	f.Target, f.Verdict = &Target{Relation: relation, Bound: bound}, Missed
	if holds && f.Value.known() {
		f.Verdict = Met
	}
	return f
}

// Aiming adds an aim to the figure's target, which must be set.
func (f Figure) Aiming(aim float64) Figure {
	f.Target.Aim = aim
	return f
}

// Guaranteed makes the figure's target, which must be set, a guarantee.
func (f Figure) Guaranteed() Figure {
	if f.Verdict != Met {
		f.Verdict = Broken
	}
	return f
}
