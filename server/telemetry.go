package server

import (
	"context"
	"net/http"
	"os"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/live"
	"github.com/stockshard/stockshard/internal/metrics"
)

// startTelemetry returns the handler of the live page.
func (s *Server) startTelemetry() http.Handler {
	view := live.New(s.store, s.describeReplica())
	s.onClose(func() error { view.Close(); return nil })
	s.metrics.Watch(metrics.Sources{
		InFlight: s.callsInFlight, Overloaded: s.gate.Budget.UnderPressure,
		Pools: s.store.PoolStats, DatabaseUp: s.databaseUp, Stock: view.Stock, ConsumerLags: view.ConsumerLags,
	})
	s.callsByGrade() // This creates the series, so that the first refusal shows as a rise.

	return view.Handler()
}

// ready reports whether an order could be written, and the replica is not stopping.
func (s *Server) ready() bool {
	resp, _ := s.health.Check(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	return resp.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING
}

// databaseUp is also true during a stop, which doesn't mean that the database is down.
func (s *Server) databaseUp() bool { return s.ready() || s.draining.Err() != nil }

// describeReplica returns the function from which the live page gets this replica's state.
func (s *Server) describeReplica() func() live.Replica {
	started := time.Now()
	host, _ := os.Hostname() // If this fails, the address alone will do.
	return func() live.Replica {
		calls := s.callsByGrade()
		r := live.Replica{
			Name: host + " " + s.addr, StartTime: started, Uptime: time.Since(started).Seconds(),
			DatabaseUp: s.databaseUp(), Overloaded: s.gate.Budget.UnderPressure(), Sold: metrics.Count(s.metrics.Sold),
			Refused: calls[admission.Refused], Stale: calls[admission.Stale],
		}
		for _, n := range calls {
			r.Calls += n
		}
		r.OrderSeconds, r.Orders = s.metrics.Durations(orderMethods())
		r.OrdersInFlight = s.gate.Budget.InFlight(admission.Purchase) + s.gate.Budget.InFlight(admission.Finish)
		r.LockWaits = metrics.Count(s.metrics.Conflicts.WithLabelValues("lock"))
		for _, n := range s.callsInFlight() {
			r.InFlight += n
		}
		return r
	}
}

func (s *Server) callsInFlight() map[string]int {
	calls := make(map[string]int)
	for _, class := range admission.Classes() {
		calls[class.String()] = s.gate.Budget.InFlight(class)
	}
	return calls
}

func (s *Server) callsByGrade() map[admission.Grade]float64 {
	calls := make(map[admission.Grade]float64)
	for _, class := range admission.Classes() {
		for _, g := range admission.Grades() {
			calls[g] += metrics.Count(s.metrics.Admissions.WithLabelValues(class.String(), string(g)))
		}
	}
	return calls
}
