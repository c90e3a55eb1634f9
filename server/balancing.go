package server

import (
	"crypto/rand"
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
)

const (
	// balancingService is the health service that proto/service_config.json names.
	balancingService = "stockshard.balancing"

	balancingInterval = 500 * time.Millisecond
	// healthyTTL lets a healthy replica miss a few reports to Redis before the others stop counting on it.
	healthyTTL = 4 * balancingInterval
)

// followFleet tells gRPC's own balancers whether to call this replica. They should if its database takes
// writes. They also should if no replica's does, but Redis may still take hot orders. The Go client makes
// that choice by itself, but a service config can't ask for it.
func (s *Server) followFleet() {
	name, layer := rand.Text(), s.admin.hot
	ticker := time.NewTicker(balancingInterval)
	defer ticker.Stop()
	for {
		healthy := s.databaseUp()
		s.setBalancing(healthy || layer != nil && layer.IsLastResort(s.draining, name))
		if healthy && layer != nil {
			layer.SayHealthy(s.draining, name, healthyTTL)
		}
		select {
		case <-ticker.C:
		case <-s.healthChanged:
		case <-s.draining.Done():
			return
		}
	}
}

func (s *Server) setBalancing(wanted bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if wanted {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus(balancingService, status)
}
