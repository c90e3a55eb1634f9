package server

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
)

// telemetry is how a replica is seen from outside.
type telemetry struct {
	handler http.Handler // of the HTTP port
	options []grpc.ServerOption
	stop    func() error
}

func (s *Server) startTelemetry(context.Context) (*telemetry, error) {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.Registry, promhttp.HandlerOpts{}))
	return &telemetry{handler: mux, stop: func() error { return nil }}, nil
}
