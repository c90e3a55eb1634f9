package server

import (
	"context"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/stockshard/stockshard/internal/metrics"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 1500 * time.Millisecond
	// One failed probe may be only a dropped connection. It isn't reported, because clients leave a
	// replica that says it is unhealthy.
	failuresToReport = 2
)

// followDatabase makes the health service say whether an order could be written, from now
// until the server stops.
func (s *Server) followDatabase() {
	failures := 0
	if err := s.probe(); err != nil { // One failure is enough here, because no client is using the replica yet.
		s.log.Error("the database is unavailable", "error", err)
		failures = failuresToReport
	}
	s.setServing(failures == 0)
	s.loops.Go(func() {
		ticker := time.NewTicker(probeInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				failures = s.checkDatabase(failures)
			case <-s.draining.Done():
				return
			}
		}
	})
}

// checkDatabase probes the database once. It takes the count of failures in a row, and returns the new
// count.
func (s *Server) checkDatabase(failures int) int {
	err := s.probe()
	if err != nil {
		if failures+1 == failuresToReport && s.draining.Err() == nil {
			s.log.Error("the database is unavailable", "error", err)
			s.setServing(false)
		}
		return failures + 1
	}
	if failures >= failuresToReport {
		// The rate limits may have changed, or never have been read, and callers are about to return.
		ctx, cancel := context.WithTimeout(s.draining, probeTimeout)
		defer cancel()
		_ = s.gate.Limiter.Refresh(ctx) // The limiter reports its own failures, and tries again.
		s.log.Info("the database is back")
		s.setServing(true)
	}
	return 0
}

func (s *Server) probe() error {
	ctx, cancel := context.WithTimeout(s.draining, probeTimeout)
	defer cancel()
	defer s.metrics.TimeDatabase(metrics.ProbeStep)()
	return s.store.Ping(ctx)
}

func (s *Server) setServing(serving bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if serving {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	for _, service := range []string{"", pb.StockService_ServiceDesc.ServiceName, pb.AdminService_ServiceDesc.ServiceName} {
		s.health.SetServingStatus(service, status)
	}
	s.healthChanged.Send()
}
