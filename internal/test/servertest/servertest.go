// Package servertest runs replicas on a real database, for tests that call the
// service over gRPC.
package servertest

import (
	"context"
	"database/sql"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stockshard/stockshard/internal/cli/eventfile"
	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// Patience bounds any wait for a condition. Only a failing test uses it up.
const Patience = time.Minute

// A Cluster is a migrated database. When its test ends, every event must pass an audit.
type Cluster struct {
	// DSN and DB reach the database directly.
	DSN string
	DB  *sql.DB
	// Proxy stands between the replicas and the database.
	Proxy *dbtest.Proxy

	t *testing.T
}

// feedLock begins the feed's upkeep. That runs on a timer, so its COMMIT could
// take the place of one that a test is waiting for.
var feedLock = regexp.MustCompile("FROM `feeds` .* FOR UPDATE")

// New returns a cluster with no replica yet.
func New(t *testing.T) *Cluster {
	t.Helper()
	dsn := dbtest.New(t)
	_, _, err := schema.Migrate(t.Context(), dsn)
	require.NoError(t, err)
	c := &Cluster{DSN: dsn, DB: dbtest.Open(t, dsn), Proxy: dbtest.NewProxy(t, dsn), t: t}
	c.Proxy.OverlookCommits(feedLock)
	t.Cleanup(c.auditAll)
	return c
}

func (c *Cluster) auditAll() {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	s, err := store.Open(ctx, c.DSN, store.MinConnections, slog.New(slog.DiscardHandler))
	require.NoError(c.t, err)
	defer s.Close()
	events, err := s.Events(ctx, "", 10_000)
	require.NoError(c.t, err)
	for _, event := range events {
		if !event.Deleting {
			report, err := s.Audit(ctx, event.ID, func(context.Context) error { return nil })
			require.NoError(c.t, err)
			assert.Empty(c.t, report.Problems, "the closing audit of %s", event.ID)
		}
	}
}

// A Replica is a server, with plain gRPC clients that never retry.
type Replica struct {
	pb.StockServiceClient
	Admin  pb.AdminServiceClient
	Conn   *grpc.ClientConn
	Server *server.Server

	t *testing.T
}

// Replica starts a replica, which stops when the test ends. Each of adjust may
// change its configuration first.
func (c *Cluster) Replica(adjust ...func(*server.Config)) *Replica {
	c.t.Helper()
	cfg := server.Config{
		DSN: c.Proxy.DSN(), Listen: "127.0.0.1:0",
		Logger: slog.New(slog.NewTextHandler(c.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, f := range adjust {
		f(&cfg)
	}
	s, err := server.Start(c.t.Context(), cfg)
	require.NoError(c.t, err)
	conn, err := grpc.NewClient(s.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry())
	require.NoError(c.t, err)
	r := &Replica{StockServiceClient: pb.NewStockServiceClient(conn), Admin: pb.NewAdminServiceClient(conn), Conn: conn, Server: s, t: c.t}
	c.t.Cleanup(func() {
		_ = conn.Close()
		r.Stop()
	})
	return r
}

// Stop stops the replica gracefully.
func (r *Replica) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	assert.NoError(r.t, r.Server.Stop(ctx))
}

// Event parses an event file.
func Event(t *testing.T, yaml string) *pb.Event {
	t.Helper()
	file, err := eventfile.Read("event", strings.NewReader(yaml))
	require.NoError(t, err)
	return file.Event
}

// Apply applies an event file, which must succeed.
func (r *Replica) Apply(yaml string) *pb.ApplyEventResponse {
	r.t.Helper()
	resp, err := r.Admin.ApplyEvent(r.t.Context(), &pb.ApplyEventRequest{Event: Event(r.t, yaml)})
	require.NoError(r.t, err)
	return resp
}

// Balance is one line of an audit.
type Balance struct{ Released, Available, Held, Sold, Lapsed int64 }

// Balance audits an event, which must be clean, and returns a ticket's or pool's line.
func (r *Replica) Balance(event, id string) Balance {
	r.t.Helper()
	resp, err := r.Admin.Audit(r.t.Context(), &pb.AuditRequest{EventId: event})
	require.NoError(r.t, err)
	require.Empty(r.t, resp.GetProblems())
	lines := make(map[string]Balance)
	for _, b := range resp.GetTickets() {
		lines[b.GetTicketId()] = Balance{b.GetReleased(), b.GetAvailable(), b.GetHeld(), b.GetSold(), b.GetLapsed()}
	}
	for _, b := range resp.GetPools() {
		lines[b.GetPoolId()] = Balance{b.GetReleased(), b.GetAvailable(), b.GetHeld(), b.GetSold(), b.GetLapsed()}
	}
	require.Contains(r.t, lines, id)
	return lines[id]
}

// Get reads a reservation, which must exist.
func (r *Replica) Get(event, id string) *pb.Reservation {
	r.t.Helper()
	resp, err := r.GetReservation(r.t.Context(), &pb.GetReservationRequest{EventId: event, ReservationId: id})
	require.NoError(r.t, err)
	return resp.GetReservation()
}

// Await waits for a reservation to reach a state.
func (r *Replica) Await(event, id string, state pb.ReservationState) *pb.Reservation {
	r.t.Helper()
	require.EventuallyWithT(r.t, func(t *assert.CollectT) {
		resp, err := r.GetReservation(r.t.Context(), &pb.GetReservationRequest{EventId: event, ReservationId: id})
		require.NoError(t, err)
		assert.Equal(t, state.String(), resp.GetReservation().GetState().String())
	}, Patience, 10*time.Millisecond)
	return r.Get(event, id)
}
