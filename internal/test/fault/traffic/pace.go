package traffic

import (
	"context"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/wait"
)

const (
	// targetLatency is enough to fill batches, but not to overload the service. Calls that were refused
	// for overload could be mistaken for the effect of a fault.
	targetLatency = 500 * time.Millisecond
	leastBuyers   = 150

	paceInterval = 250 * time.Millisecond
	paceSamples  = 24
)

// pace fits the size of a crowd to the machine, until ctx ends. By Little's law, the
// callers who can be answered within a time are that time multiplied by the rate.
func (t *traffic) pace(ctx context.Context) {
	var rates []float64
	for before, then := int64(0), t.Meter.Now(); wait.For(ctx, paceInterval); {
		answered, now := t.Meter.Answered(), t.Meter.Now()
		rates = append(rates[max(0, len(rates)-paceSamples+1):], float64(answered-before)/(now-then).Seconds())
		before, then = answered, now
		// The upper quartile ignores both outages and bursts of cheap refusals.
		rate := slices.Sorted(slices.Values(rates))[len(rates)*3/4]
		t.admitted.Store(int64(rate * targetLatency.Seconds()))
	}
}

// admits reports whether an event's nth buyer, from 0, may place another order now.
func (t *traffic) admits(n int) bool { return n < max(leastBuyers, int(t.admitted.Load())) }
