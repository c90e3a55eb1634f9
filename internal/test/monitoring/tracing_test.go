package monitoring_test

import (
	"context"
	"encoding/hex"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// These tests set variables, so none runs in parallel.

// A spanCollector takes OTLP on loopback.
type spanCollector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu      sync.Mutex
	spans   []*tracepb.Span
	service string
}

func (c *spanCollector) Export(
	_ context.Context, req *collectorpb.ExportTraceServiceRequest,
) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		c.service = spanAttribute(resource.GetResource().GetAttributes(), "service.name").GetStringValue()
		for _, scope := range resource.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *spanCollector) named(name string) []*tracepb.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.spans), func(s *tracepb.Span) bool { return !strings.HasSuffix(s.GetName(), name) })
}

func spanAttribute(attributes []*commonpb.KeyValue, key string) *commonpb.AnyValue {
	for _, a := range attributes {
		if a.GetKey() == key {
			return a.GetValue()
		}
	}
	return nil
}

// traceTo clears OpenTelemetry's variables, and names an endpoint.
func traceTo(t *testing.T, endpoint string) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
}

func collectOverHTTP(t *testing.T) *spanCollector {
	t.Helper()
	c := &spanCollector{}
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var req collectorpb.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.Equal(t, "/v1/traces", r.URL.Path)
		assert.NoError(t, proto.Unmarshal(body, &req))
		_, _ = c.Export(r.Context(), &req)
	}))
	t.Cleanup(s.Close)
	traceTo(t, s.URL)
	return c
}

func collectOverGRPC(t *testing.T) *spanCollector {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	c, s := &spanCollector{}, grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(s, c)
	go func() { _ = s.Serve(listener) }()
	t.Cleanup(s.Stop)
	traceTo(t, "http://"+listener.Addr().String())
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	return c
}

func TestTracesLinkEachBatchToItsCalls(t *testing.T) {
	const orders = 200 // more than the links that the SDK keeps by default
	for name, collect := range map[string]func(*testing.T) *spanCollector{"http": collectOverHTTP, "grpc": collectOverGRPC} {
		t.Run(name, func(t *testing.T) {
			collector := collect(t)
			c := harness.New(t)
			r := c.Replica(harness.WithHTTP)
			r.Apply(harness.Plenty)
			r.AwaitHealth("SERVING")

			held := c.Proxy.Hold(t, dbtest.Every(tag.PurchaseRead))
			var buyers sync.WaitGroup
			for i := range orders {
				buyers.Go(func() { assert.NoError(t, r.HoldOne(t.Context(), "buyer-"+strconv.Itoa(i))) })
			}
			r.AwaitMetric(orders, "calls_in_flight", "purchase")
			held.Release()
			buyers.Wait()
			r.Stop()

			linked := make(map[string]bool) // by a batch's id and a call's
			batches := collector.named("batch")
			for _, batch := range batches {
				assert.Len(t, batch.GetLinks(), int(spanAttribute(batch.GetAttributes(), "stockshard.batch.size").GetIntValue()))
				for _, link := range batch.GetLinks() {
					linked[string(batch.GetSpanId())+string(link.GetSpanId())] = true
				}
			}
			assert.Less(t, len(batches), orders/2)
			calls := collector.named("StockService/Reserve")
			require.Len(t, calls, orders)
			for _, call := range calls {
				require.NotEmpty(t, call.GetLinks())
				assert.True(t, linked[string(call.GetLinks()[0].GetSpanId())+string(call.GetSpanId())])
				assert.Equal(t, "e", spanAttribute(call.GetAttributes(), "stockshard.event_id").GetStringValue())
				assert.NotContains(t, call.String(), "buyer-")
			}
			assert.Empty(t, collector.named("Health/Check"))
			assert.Equal(t, "stockshard", collector.service)
		})
	}
}

func TestTracesFollowTheCallersSampling(t *testing.T) {
	collector := collectOverHTTP(t)
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_always_off")
	t.Setenv("OTEL_SERVICE_NAME", "tickets")
	r := harness.New(t).Replica(harness.WithHTTP)
	r.Apply(harness.OneTicket(1))

	const traceID = "0af7651916cd43dd8448eb211c80319c"
	require.NoError(t, r.HoldOne(t.Context(), "unsampled"))
	sampled := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	require.Equal(t, "SOLD_OUT", harness.Reason(r.HoldOne(sampled, "sampled")))
	r.Stop()

	require.Len(t, collector.named(""), 2)
	call, batch := collector.named("Reserve")[0], collector.named("batch")[0]
	assert.Equal(t, traceID, hex.EncodeToString(call.GetTraceId()))
	assert.Equal(t, call.GetSpanId(), batch.GetParentSpanId())
	assert.Equal(t, "SOLD_OUT", spanAttribute(call.GetAttributes(), "stockshard.reason").GetStringValue())
	assert.Equal(t, "tickets", collector.service)
}

func TestBrokenCollectorCostsOnlyALogLine(t *testing.T) {
	broken := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(broken.Close)
	traceTo(t, broken.URL)
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1")
	var log recordedLog
	r := harness.New(t).Replica(harness.WithHTTP, log.at(slog.LevelWarn))
	r.Apply(harness.Plenty)
	require.NoError(t, r.HoldOne(t.Context(), "a"))
	r.Stop()
	assert.Equal(t, 1, strings.Count(log.String(), "could not send traces"))
}
