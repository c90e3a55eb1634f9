// Package results holds the benchmarks' figures and checks, and prints them.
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
	Microseconds Unit = "µs"
	Percent      Unit = "%"
	Times        Unit = "x"
	MiB          Unit = "MiB"
)

// A Value is a measurement. One that is not finite could not be measured: it fails
// any check, and is null in JSON.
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
	if unit == Milliseconds || unit == Microseconds || unit == MiB {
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
	Check   *Check  `json:"check,omitempty"`
	Verdict Verdict `json:"verdict,omitempty"`
}

// A Check is a condition that a working service keeps, in the figure's unit.
type Check struct {
	Relation string  `json:"relation"`
	Bound    float64 `json:"bound"`
}

// A Verdict is the result of a figure's check. It is empty if the figure has none.
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	Failed Verdict = "FAILED" // a busy machine can cause this
	Broken Verdict = "BROKEN" // a guarantee failed, which must hold on any machine
)

// Number returns a figure with no check.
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

// Under checks that the figure is below bound.
func (f Figure) Under(bound float64) Figure { return f.check("under", bound, f.Value < Value(bound)) }

// AtMost checks that the figure doesn't exceed bound.
func (f Figure) AtMost(bound float64) Figure {
	return f.check("at most", bound, f.Value <= Value(bound))
}

// AtLeast checks that the figure reaches bound.
func (f Figure) AtLeast(bound float64) Figure {
	return f.check("at least", bound, f.Value >= Value(bound))
}

// Exactly checks that the figure equals bound.
func (f Figure) Exactly(bound float64) Figure {
	return f.check("exactly", bound, f.Value == Value(bound))
}

func (f Figure) check(relation string, bound float64, holds bool) Figure {
	f.Check, f.Verdict = &Check{Relation: relation, Bound: bound}, Failed
	if holds && f.Value.known() {
		f.Verdict = Passed
	}
	return f
}

// Guaranteed marks the figure's check as a guarantee. The figure must have a check.
func (f Figure) Guaranteed() Figure {
	if f.Verdict != Passed {
		f.Verdict = Broken
	}
	return f
}
