package purchase

import (
	"cmp"
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/reason"
)

// startSpan returns nil unless one of the batch's calls is sampled. The first such call is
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
	parent := trace.ContextWithSpan(context.Background(), calls[0])
	_, span := tracer.Start(parent, "batch", trace.WithLinks(links...), trace.WithAttributes(
		attribute.String("stockshard.event_id", b.Event),
		attribute.String("stockshard.batch.lane", b.Lane.String()),
		attribute.Int("stockshard.batch.size", len(b.Calls)),
	))
	for _, call := range calls {
		call.AddLink(trace.Link{SpanContext: span.SpanContext()})
	}
	return span
}

// endSpan records how the attempt ended. It leaves out the error's text, which may quote SQL and
// buyers' ids.
func endSpan(span trace.Span, err error) {
	switch {
	case err == nil:
	case conflictOf(err) != noConflict:
		span.SetAttributes(attribute.Bool("stockshard.batch.retried", true))
	default:
		span.SetStatus(codes.Error, string(cmp.Or(reason.Of(err), reason.Internal)))
	}
	span.End()
}
