package harness

import (
	"cmp"
	"context"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// A Replica is a server, with plain gRPC clients that never retry.
type Replica struct {
	T      *testing.T
	Stock  pb.StockServiceClient
	Admin  pb.AdminServiceClient
	Conn   *grpc.ClientConn
	Server *server.Server

	cluster *Cluster
	eventID string // empty for the cluster's
}

// An Option changes a replica's configuration before it starts.
type Option = func(*server.Config)

// WithHTTP opens the port of the metrics and the live page.
func WithHTTP(cfg *server.Config) { cfg.HTTPListen = "127.0.0.1:0" }

// WithoutLog silences a replica whose test causes errors on purpose.
func WithoutLog(cfg *server.Config) { cfg.Logger = slog.New(slog.DiscardHandler) }

// WithRedis names a Redis other than the cluster's. An empty URL means none.
func WithRedis(url string) Option { return func(cfg *server.Config) { cfg.Redis = url } }

// Replica starts a replica, which stops when the test ends.
func (c *Cluster) Replica(options ...Option) *Replica {
	c.T.Helper()
	cfg := server.Config{
		DSN: c.Proxy.DSN(), Listen: "127.0.0.1:0",
		Logger: slog.New(slog.NewTextHandler(c.T.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	if c.Redis != nil {
		cfg.Redis = c.Redis.URL()
	}
	for _, option := range options {
		option(&cfg)
	}
	s, err := server.Start(c.T.Context(), cfg)
	require.NoError(c.T, err)
	c.T.Cleanup(func() { stop(c.T, s) })
	r := c.Connect(s.Addr())
	r.Server = s
	return r
}

// Connect reaches a server that the test has started by itself. The result has no Server.
func (c *Cluster) Connect(addr string, options ...grpc.DialOption) *Replica {
	c.T.Helper()
	options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry())
	conn, err := grpc.NewClient(addr, options...)
	require.NoError(c.T, err)
	c.T.Cleanup(func() { conn.Close() })
	return &Replica{T: c.T, Stock: pb.NewStockServiceClient(conn), Admin: pb.NewAdminServiceClient(conn), Conn: conn, cluster: c}
}

// Stop stops the replica gracefully.
func (r *Replica) Stop() { stop(r.T, r.Server) }

func stop(t *testing.T, s *server.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	assert.NoError(t, s.Stop(ctx))
}

// On returns the same replica, with its calls about another event.
func (r *Replica) On(eventID string) *Replica {
	other := *r
	other.eventID = eventID
	return &other
}

func (r *Replica) event() string { return cmp.Or(r.eventID, r.cluster.EventID) }
