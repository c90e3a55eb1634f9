package purchase

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/stockshard/stockshard/internal/sale"
)

// observe times, counts and traces the attempt, until end is called.
func (a *attempt) observe() (end func(error)) {
	spans := make(map[*part]trace.Span)
	for _, p := range a.group {
		if a.trace {
			if span := startSpan(p.batch); span != nil {
				spans[p] = span
			}
		}
	}
	started := time.Now()
	return func(err error) {
		if err == nil {
			a.reportSpeed(time.Since(started))
		}
		if err == nil && len(a.parts) > 0 {
			a.metrics.GroupSize.WithLabelValues(firstStep[a.writeFirst]).Observe(float64(len(a.parts)))
		}
		for _, p := range a.group {
			if p.Writes != nil && p.err == nil {
				a.metrics.BatchSize.WithLabelValues(p.batch.Lane.String()).Observe(float64(len(p.calls)))
			}
			if span := spans[p]; span != nil {
				endSpan(span, a.errorOf(p, err))
			}
		}
	}
}

// firstStep maps an attempt's writeFirst to the label of the GroupSize metric.
var firstStep = map[bool]string{false: "read", true: "write"}

func (a *attempt) observeCommit(p *part) {
	if p.FellBack {
		a.metrics.Fallbacks.Inc()
	}
	var sold int64
	states, kinds := make(map[sale.State]int, 2), make(map[sale.ChangeKind]int, 2)
	for _, r := range p.Writes.Reservations {
		sold += r.Sold()
		states[r.State]++
		kinds[r.Change.Kind]++
		if r.Change.Kind == sale.ExpiredChange {
			a.metrics.ExpiryLag.Observe(r.UpdateTime.Sub(r.Deadline).Seconds())
		}
	}
	a.metrics.Sold.Add(float64(sold))
	for state, n := range states {
		a.metrics.Changes.WithLabelValues(string(state)).Add(float64(n))
	}
	for kind, n := range kinds {
		a.metrics.ChangeKinds.WithLabelValues(string(kind)).Add(float64(n))
	}
}
