package results

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
)

func TestVerdicts(t *testing.T) {
	for want, figures := range map[Verdict][]Figure{
		"": {Count("no check", 1)},
		Passed: {
			Time("under", 249*time.Millisecond).Under(250), Share("at the bound", 4, 5).AtLeast(80),
			Count("kept", 0).Exactly(0).Guaranteed(),
		},
		Failed: {
			Time("at the bound", 250*time.Millisecond).Under(250), Count("short", 4).AtLeast(5), Count("over", 1).Exactly(0),
			Time("no evidence", driver.Never).Under(250), Share("of nothing", 0, 0).Under(1),
			Number("against a rival that sold nothing", math.Inf(1), Times).AtLeast(5),
		},
		Broken: {Count("not kept", 1).Exactly(0).Guaranteed()},
	} {
		for _, f := range figures {
			assert.Equal(t, want, f.Verdict, f.Name)
		}
	}
}

func TestOnlyStrictFailsForAnOrdinaryCheck(t *testing.T) {
	report := func(c Case) *Report {
		c.Name = "rush"
		return &Report{Cases: []Case{c}}
	}
	failed := Count("errors", 1).Exactly(0)
	require.NoError(t, report(Case{Figures: []Figure{Count("errors", 0).Exactly(0)}}).Err(true))
	require.NoError(t, report(Case{Figures: []Figure{failed}}).Err(false))
	require.EqualError(t, report(Case{Figures: []Figure{failed}}).Err(true), "rush failed a check: errors")
	require.EqualError(t, report(Case{Figures: []Figure{failed.Guaranteed()}}).Err(false), "rush broke a guarantee: errors")
	require.EqualError(t, report(Case{Failure: "oversold"}).Err(false), "rush failed: oversold")
}

func TestPrint(t *testing.T) {
	c := Case{Name: "hot", Summary: "one ticket", Notes: []string{"A note."}, Figures: []Figure{
		Median("rate", []float64{3000, 1000, 2000.4}, PerSecond),
		Time("p99", 1500*time.Microsecond).Under(250),
		Time("recovery", driver.Never).Under(2000),
	}}
	var text strings.Builder
	c.Print(&text)
	assert.Equal(t, `
hot: one ticket
  FIGURE    MEASURED  CHECK          RESULT
  rate      2000/s
  p99       1.50 ms   under 250 ms   ok
  recovery  none      under 2000 ms  FAILED
  - rate, from: 3000 1000 2000
  - A note.
`, text.String())

	encoded, err := json.Marshal(c.Figures[2])
	require.NoError(t, err)
	assert.JSONEq(t, `{"name": "recovery", "value": null, "unit": "ms",
		"check": {"relation": "under", "bound": 2000}, "verdict": "FAILED"}`, string(encoded))
}
