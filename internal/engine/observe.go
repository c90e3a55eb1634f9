package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// scarceStock is so little that it is gone before a queue for it could do harm.
	scarceStock = 5000
	smallBatch  = 32
)

// TraceBatches gives each batch a span, linked to the spans of its calls.
func (e *Engine) TraceBatches() { e.tracing.Store(true) }

// observeAttempt times an attempt at a batch, until the returned function is called.
func (e *Engine) observeAttempt(b *batch.Batch) (end func(error)) {
	var span trace.Span
	if e.tracing.Load() {
		span = startSpan(b)
	}
	// A large batch takes long because of the queue that made it large.
	started, small := time.Now(), len(b.Calls) <= smallBatch && b.Lane != sale.Serves
	return func(err error) {
		if err == nil && small {
			e.budget.ObserveBatch(b.Event, time.Since(started))
		}
		if span != nil {
			endSpan(span, err)
		}
	}
}

// startSpan returns nil unless one of the batch's calls is sampled. The first such is
// the span's parent, so that a sampler keeps the batch wherever it kept a call.
func startSpan(b *batch.Batch) trace.Span {
	var calls []trace.Span
	var links []trace.Link
	for _, c := range b.Calls {
		if call := trace.SpanFromContext(c.Context()); call.SpanContext().IsSampled() {
			calls, links = append(calls, call), append(links, trace.Link{SpanContext: call.SpanContext()})
		}
	}
	if len(calls) == 0 {
		return nil
	}
	tracer := calls[0].TracerProvider().Tracer("github.com/stockshard/stockshard")
	_, span := tracer.Start(trace.ContextWithSpan(context.Background(), calls[0]), "batch", trace.WithLinks(links...), trace.WithAttributes(
		attribute.String("stockshard.event_id", b.Event),
		attribute.String("stockshard.batch.lane", b.Lane.String()),
		attribute.Int("stockshard.batch.size", len(b.Calls)),
	))
	for _, call := range calls {
		call.AddLink(trace.Link{SpanContext: span.SpanContext()})
	}
	return span
}

// endSpan leaves out the error's text, which may quote SQL and buyers' ids.
func endSpan(span trace.Span, err error) {
	switch {
	case err == nil:
	case errors.Is(err, errSettingsChanged), errors.Is(err, errStreakEnded), errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrLocked):
		span.SetAttributes(attribute.Bool("stockshard.batch.retried", true))
	default:
		span.SetStatus(codes.Error, string(cmp.Or(reason.Of(err), reason.Internal)))
	}
	span.End()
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

func (e *Engine) observeDecision(b *batch.Batch, snapshot *sale.Snapshot) {
	e.metrics.BatchSize.WithLabelValues(b.Lane.String()).Observe(float64(len(b.Calls)))
	if b.Lane != sale.Takes {
		return
	}
	var left int64
	for _, units := range snapshot.Totals() {
		left += units
	}
	if left <= scarceStock {
		e.budget.Spare(b.Event)
	}
}

func (e *Engine) observeCommit(w *sale.Writes, fellBack bool) {
	if fellBack {
		e.metrics.Fallbacks.Inc()
	}
	e.metrics.Sold.Add(float64(ticketsSold(w)))
	states := make(map[sale.State]int, 2)
	for _, r := range w.Reservations {
		states[r.State]++
		if r.State == sale.Expired {
			e.metrics.ExpiryLag.Observe(r.UpdateTime.Sub(r.Deadline).Seconds())
		}
	}
	for state, n := range states {
		e.metrics.Changes.WithLabelValues(string(state)).Add(float64(n))
	}
}
