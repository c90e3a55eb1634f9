package server

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/live"
	"github.com/stockshard/stockshard/internal/metrics"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// telemetry is how a replica is seen from outside.
type telemetry struct {
	handler http.Handler // of the HTTP port
	options []grpc.ServerOption
	tracing bool
	stop    func() error
}

func (s *Server) startTelemetry(ctx context.Context) (*telemetry, error) {
	traces, err := s.startTracing(ctx)
	if err != nil {
		return nil, err
	}
	view := live.New(s.store, s.describeReplica())
	s.metrics.Watch(metrics.Sources{Budget: s.budget, Pools: s.store.PoolStats, DatabaseUp: s.databaseUp, Stock: view.Stock})
	s.callsByGrade() // creates the series, so that the first refusal shows as a rise

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.Registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /", view.Handler())
	t := &telemetry{handler: mux, tracing: traces != nil, stop: func() error {
		view.Close()
		if traces != nil {
			s.stopTracing(traces)
		}
		return nil
	}}
	if t.tracing {
		s.engine.TraceBatches()
		t.options = []grpc.ServerOption{traceCalls(traces)}
	}
	return t, nil
}

// databaseUp goes by the health service, which also turns during a stop. That is no
// fault of the database's.
func (s *Server) databaseUp() bool {
	resp, _ := s.health.Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	return resp.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING || s.draining.Err() != nil
}

// describeReplica returns what the live page calls for this replica's state.
func (s *Server) describeReplica() func() live.Replica {
	started := time.Now()
	host, _ := os.Hostname() // the address alone will do
	return func() live.Replica {
		calls := s.callsByGrade()
		r := live.Replica{
			Name: host + " " + s.addr, StartTime: started, Uptime: time.Since(started).Seconds(),
			DatabaseUp: s.databaseUp(), Overloaded: s.budget.Pressed(), Sold: metrics.Count(s.metrics.Sold),
			Calls: calls[served] + calls[queued] + calls[stale] + calls[refused], Refused: calls[refused], Stale: calls[stale],
		}
		r.OrderSeconds, r.Orders = s.metrics.Durations(shortName(pb.StockService_Reserve_FullMethodName))
		for _, class := range admission.Classes() {
			r.InFlight += s.budget.InFlight(class)
		}
		return r
	}
}

func (s *Server) callsByGrade() map[grade]float64 {
	calls := make(map[grade]float64, len(gradeTrailers))
	for _, class := range admission.Classes() {
		for g := range gradeTrailers {
			calls[g] += metrics.Count(s.metrics.Admissions.WithLabelValues(class.String(), string(g)))
		}
	}
	return calls
}
