package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/reason"
)

const (
	// flushTimeout is how long a collector may delay a stop.
	flushTimeout = 3 * time.Second
	tracerName   = "github.com/stockshard/stockshard"
	// maxLinks lets a full batch link to all of its calls.
	maxLinks = 1024
)

// An otlpProtocol is how spans are sent.
type otlpProtocol string

const (
	tracingOff otlpProtocol = ""
	otlpGRPC   otlpProtocol = "grpc"
	otlpHTTP   otlpProtocol = "http/protobuf"
)

func otelEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// tracingProtocol reads the variables that say whether to trace, and how. The SDK reads the rest.
// This is stricter than the SDK, which would send spans to a default endpoint if it were given no
// usable one.
func tracingProtocol() (otlpProtocol, error) {
	exporter := strings.ToLower(otelEnv("OTEL_TRACES_EXPORTER"))
	switch {
	case strings.EqualFold(otelEnv("OTEL_SDK_DISABLED"), "true"), exporter == "none":
		return tracingOff, nil
	case exporter != "" && exporter != "otlp":
		return tracingOff, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: use otlp or none", exporter)
	}

	hasEndpoint := false
	for _, name := range []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"} {
		if otelEnv(name) == "" {
			continue
		}
		// The value is not quoted, since it may hold a password.
		if u, err := url.Parse(otelEnv(name)); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return tracingOff, fmt.Errorf("%s is not a URL such as http://HOST:PORT or https://HOST:PORT", name)
		}
		hasEndpoint = true
	}
	if !hasEndpoint {
		if exporter == "" {
			return tracingOff, nil
		}
		return tracingOff, errors.New("OTEL_TRACES_EXPORTER asks for traces, but not where to send them: set OTEL_EXPORTER_OTLP_ENDPOINT")
	}

	for _, name := range []string{"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"} {
		switch p := otlpProtocol(strings.ToLower(otelEnv(name))); p {
		case tracingOff:
		case otlpGRPC, otlpHTTP:
			return p, nil
		default:
			return tracingOff, fmt.Errorf("%s is %q: use %s or %s", name, p, otlpGRPC, otlpHTTP)
		}
	}
	return otlpHTTP, nil
}

// startTracing starts tracing if the environment asks for it. It sets none of OpenTelemetry's globals,
// which belong to the program.
func (s *Server) startTracing(ctx context.Context) error {
	protocol, err := tracingProtocol()
	if err != nil || protocol == tracingOff {
		return err
	}
	about, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "stockshard")),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return fmt.Errorf("read OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	var exporter sdktrace.SpanExporter
	if protocol == otlpGRPC {
		exporter, err = otlptracegrpc.New(ctx)
	} else {
		exporter, err = otlptracehttp.New(ctx)
	}
	if err != nil {
		return fmt.Errorf("start tracing: %w", err)
	}
	limits := sdktrace.NewSpanLimits()
	if otelEnv("OTEL_SPAN_LINK_COUNT_LIMIT") == "" {
		limits.LinkCountLimit = maxLinks
	}
	s.log.Info("sending traces", "protocol", protocol)
	s.traces = sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(&loggedExporter{SpanExporter: exporter, server: s, sometimes: rate.Sometimes{Interval: time.Minute}}),
		sdktrace.WithResource(about), sdktrace.WithRawSpanLimits(limits),
	)
	s.onClose(s.stopTracing)
	return nil
}

// stopTracing sends the last spans. Losing them is no reason for a stop to fail.
func (s *Server) stopTracing() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	if err := s.traces.Shutdown(ctx); err != nil {
		s.log.Warn("could not send the last traces", "error", err)
	}
	return nil
}

// A loggedExporter reports failures in the server's log, and not through the SDK's
// global handler.
type loggedExporter struct {
	sdktrace.SpanExporter
	server    *Server
	sometimes rate.Sometimes
}

func (e *loggedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.sometimes.Do(func() { e.server.log.Warn("could not send traces", "error", err) })
	}
	return nil
}

func traceCalls(traces trace.TracerProvider) grpc.ServerOption {
	return grpc.StatsHandler(otelgrpc.NewServerHandler(
		otelgrpc.WithTracerProvider(traces),
		otelgrpc.WithMeterProvider(noop.NewMeterProvider()),
		otelgrpc.WithPropagators(propagation.TraceContext{}),
		otelgrpc.WithFilter(func(info *stats.RPCTagInfo) bool { return isOurs(info.FullMethodName) }),
	))
}

// annotate adds to a call's span what gRPC doesn't know. Buyers' ids stay out of it.
func annotate(ctx context.Context, eventID string, g admission.Grade, why reason.Reason) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	span.SetAttributes(attribute.String("stockshard.admission", string(g)))
	if reason.CheckName("event_id", eventID) == nil {
		span.SetAttributes(attribute.String("stockshard.event_id", eventID))
	}
	if why != "" {
		span.SetAttributes(attribute.String("stockshard.reason", string(why)))
	}
}

// traceHTTP gives a call over HTTP the span that gRPC would give it.
func (s *Server) traceHTTP(ctx context.Context, r *http.Request, fullMethod string) (_ context.Context, end func()) {
	if s.traces == nil {
		return ctx, func() {}
	}
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(r.Header))
	ctx, span := s.traces.Tracer(tracerName).Start(ctx, fullMethod[1:], trace.WithSpanKind(trace.SpanKindServer))
	return ctx, func() { span.End() }
}
