package server

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Do hands a command to the purchase path, for tests that must know which batch it joins.
func (s *Server) Do(ctx context.Context, event string, command sale.Command) (sale.Result, error) {
	return s.stock.commands.Do(ctx, event, command)
}

// Chain returns the server's interceptors, to put in front of a faulty handler.
func (s *Server) Chain() []grpc.ServerOption { return s.interceptors() }

// PageStart returns the key after which a request's page begins.
func PageStart(req pageRequest, listing ...string) (string, error) {
	p, err := newPage(req, listing...)
	return p.after, err
}

// PageToken returns the token of the page that follows key.
func PageToken(key string, listing ...string) string {
	p, _ := newPage(&pb.ListReservationsRequest{PageSize: 1}, listing...)
	_, token := fill(p, []string{key, "next"}, func(key string) (*pb.Item, string) { return &pb.Item{}, key })
	return token
}

// SetFleetPatience sets how long a rate-limited call waits for Redis.
func (s *Server) SetFleetPatience(d time.Duration) { s.fleet.Patience = d }

// WithPatience shortens how long a server waits for its callers.
func WithPatience(d time.Duration) func(*Config) { return func(cfg *Config) { cfg.patience = d } }
