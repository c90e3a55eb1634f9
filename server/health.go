package server

import (
	"context"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 1500 * time.Millisecond
	// One failed probe may be only a dropped connection. It isn't reported, because clients leave a
	// replica that says it is unhealthy.
	failuresToReport = 2
)

// followDatabase makes the health service say whether the database takes writes.
func (s *Server) followDatabase() {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for failures := 0; ; {
		select {
		case <-ticker.C:
		case <-s.draining.Done():
			return
		}
		ctx, cancel := context.WithTimeout(s.draining, probeTimeout)
		err := s.store.Ping(ctx)
		cancel()
		if err == nil {
			if failures >= failuresToReport {
				s.log.Info("the database is back")
				s.setServing(true)
			}
			failures = 0
			continue
		}
		failures++
		if failures == failuresToReport && s.draining.Err() == nil {
			s.log.Error("the database is unavailable", "error", err)
			s.setServing(false)
		}
	}
}

func (s *Server) setServing(serving bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if serving {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	for _, service := range []string{"", pb.StockService_ServiceDesc.ServiceName, pb.AdminService_ServiceDesc.ServiceName} {
		s.health.SetServingStatus(service, status)
	}
}
