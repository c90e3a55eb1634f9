package purchase

import (
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/sale"
)

// observeAttempt times and traces an attempt at a batch, until end is called.
func (p *Path) observeAttempt(b *batch.Batch) (end func(error)) {
	var span trace.Span
	if p.trace {
		span = startSpan(b)
	}
	started := time.Now()
	return func(err error) {
		if err == nil {
			p.reportSpeed(b, time.Since(started))
		}
		if span != nil {
			endSpan(span, err)
		}
	}
}

func (a *attempt) observeDecision() {
	a.metrics.BatchSize.WithLabelValues(a.batch.Lane.String()).Observe(float64(len(a.batch.Calls)))
	a.reportScarcity()
}

func (a *attempt) observeCommit(fellBack bool) {
	if fellBack {
		a.metrics.Fallbacks.Inc()
	}
	a.metrics.Sold.Add(float64(ticketsSold(&a.writes)))
	states := make(map[sale.State]int, 2)
	for _, r := range a.writes.Reservations {
		states[r.State]++
		if r.State == sale.Expired {
			a.metrics.ExpiryLag.Observe(r.UpdateTime.Sub(r.Deadline).Seconds())
		}
	}
	for state, n := range states {
		a.metrics.Changes.WithLabelValues(string(state)).Add(float64(n))
	}
}

// ticketsSold counts the tickets that a commit sold. A partial return also leaves a
// reservation confirmed, but sells nothing.
func ticketsSold(w *sale.Writes) (n int64) {
	for _, r := range w.Reservations {
		if r.State != sale.Confirmed || slices.ContainsFunc(r.Items, func(i sale.Item) bool { return i.Returned > 0 }) {
			continue
		}
		for _, item := range r.Items {
			n += item.Quantity
		}
	}
	return n
}
