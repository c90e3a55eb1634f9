package server_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// This file holds what the tests of admission, caches and telemetry share.

// An observed replica has an HTTP port.
type observed struct {
	*servertest.Replica
	t *testing.T
}

func newObserved(t *testing.T, c *servertest.Cluster, adjust ...func(*server.Config)) observed {
	t.Helper()
	return observed{c.Replica(append(adjust, func(cfg *server.Config) { cfg.HTTPListen = "127.0.0.1:0" })...), t}
}

// applyPlenty creates an event with so much of ticket t that it is never scarce.
func (r observed) applyPlenty(event string) {
	r.t.Helper()
	r.Apply("{event_id: " + event + ", tickets: [{ticket_id: t, capacity: 1000000, shard_count: 4}]}")
}

func (r observed) order(ctx context.Context, event, id string, options ...grpc.CallOption) error {
	_, err := r.Reserve(ctx, &pb.ReserveRequest{EventId: event, ReservationId: id, UserId: id, Items: []*pb.Item{servertest.Item("t", 1)}}, options...)
	return err
}

func (r observed) available(ctx context.Context, event string, options ...grpc.CallOption) (int64, error) {
	resp, err := r.GetAvailability(ctx, &pb.GetAvailabilityRequest{EventId: event}, options...)
	if err != nil {
		return 0, err
	}
	return resp.GetTickets()[0].GetAvailable(), nil
}

// gradeOf makes a call, and returns how it says that it was admitted.
func gradeOf(call func(grpc.CallOption) error) (string, error) {
	var trailer metadata.MD
	err := call(grpc.Trailer(&trailer))
	return strings.Join(trailer.Get("stockshard-admission"), ","), err
}

// A scraped is one reading of /metrics.
type scraped map[string]*dto.MetricFamily

func (r observed) scrape() scraped {
	r.t.Helper()
	resp, err := http.Get("http://" + r.Server.HTTPAddr() + "/metrics")
	require.NoError(r.t, err)
	defer resp.Body.Close()
	require.Equal(r.t, http.StatusOK, resp.StatusCode)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	require.NoError(r.t, err)
	return families
}

// sum adds up the series of a metric that have the given label values. A histogram
// counts as its number of observations.
func (s scraped) sum(name string, values ...string) (total float64) {
	for _, m := range s["stockshard_"+name].GetMetric() {
		matched := 0
		for _, label := range m.GetLabel() {
			for _, value := range values {
				if label.GetValue() == value {
					matched++
				}
			}
		}
		if matched == len(values) {
			total += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return total
}

// await polls on the test's own goroutine, so that the condition may use require.
func (r observed) await(what string, condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(servertest.Patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "gave up waiting for: %s", what)
	}
}

func (r observed) awaitMetric(want float64, name string, values ...string) {
	r.t.Helper()
	r.await(name+" "+strings.Join(values, " "), func() bool { return r.scrape().sum(name, values...) == want })
}

// A queryGate counts the queries that match, and holds them until it is opened.
type queryGate struct {
	seen atomic.Int64
	open func()
}

func gateQueries(t *testing.T, c *servertest.Cluster, match func(query string) bool) *queryGate {
	opened := make(chan struct{})
	g := &queryGate{open: sync.OnceFunc(func() { close(opened) })}
	t.Cleanup(g.open)
	c.Proxy.Intercept(func(query string) dbtest.Action {
		if match(query) {
			g.seen.Add(1)
			<-opened
		}
		return dbtest.Forward
	})
	return g
}

// readsForOrders matches the read of a batch of new orders for event.
func readsForOrders(event string) func(string) bool {
	return func(query string) bool {
		return strings.Contains(query, "UNION ALL") && strings.Contains(query, "FROM allowances") && strings.Contains(query, "'"+event+"'")
	}
}

func readsAvailability(query string) bool {
	return strings.Contains(query, "UNION ALL") && !strings.Contains(query, "FROM reservations")
}

// keepCalling has n callers repeat a call, each with a short deadline, until stop.
func keepCalling(t *testing.T, n int, call func(ctx context.Context, i int64) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	var calls atomic.Int64
	for caller := range n {
		callers.Go(func() {
			for ctx.Err() == nil {
				// The deadlines differ, so that the callers don't come and go as one.
				ctx, cancel := context.WithTimeout(ctx, time.Duration(400+7*caller)*time.Millisecond)
				if call(ctx, calls.Add(1)) != nil {
					<-ctx.Done() // a refused caller waits too
				}
				cancel()
			}
		})
	}
	stop = func() {
		cancel()
		callers.Wait()
	}
	t.Cleanup(stop)
	return stop
}
