package transport_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func withAge(cfg *server.Config) { cfg.MaxConnectionAge = 100 * time.Millisecond }

// acrossAges repeats step until the replica's own client has had to connect several times.
func acrossAges(t *testing.T, r *harness.Replica, step func()) {
	t.Helper()
	connections := make(map[string]bool)
	for deadline := time.Now().Add(harness.Patience); len(connections) < 10; step() {
		require.True(t, time.Now().Before(deadline), "the connection doesn't age")
		var p peer.Peer
		_, err := healthpb.NewHealthClient(r.Conn).Check(t.Context(), &healthpb.HealthCheckRequest{}, grpc.Peer(&p))
		require.NoError(t, err)
		connections[p.LocalAddr.String()] = true
	}
}

func TestAgingLosesNoCall(t *testing.T) {
	t.Parallel()
	cluster := harness.New(t)
	r := cluster.Replica(withAge)
	r.Apply(harness.OneTicket(1_000_000))
	c := connect(t, r, client.Config{MaxAttempts: 1, AttemptTimeout: harness.Patience})

	acrossAges(t, r, func() {
		require.Equal(t, map[string]int{"OK": 16}, harness.Rush(16, func(int) string {
			_, err := c.Reserve(t.Context(), order(cluster.NewID()))
			return harness.Reason(err)
		}))
	})
}

func TestAgingCutsNoLongCall(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(withAge)
	r.Apply(harness.OneTicket(1))
	r.MustHold("a", "t=1")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	watch, err := r.Stock.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: "a"})
	require.NoError(t, err)
	_, err = watch.Recv()
	require.NoError(t, err)

	c.Proxy.Freeze()
	export, err := r.Admin.ExportReservations(ctx, &pb.ExportReservationsRequest{EventId: "e"})
	require.NoError(t, err)
	audit := harness.Go(func() error {
		_, err := r.Admin.Audit(ctx, &pb.AuditRequest{EventId: "e"})
		return err
	})
	acrossAges(t, r, func() { time.Sleep(10 * time.Millisecond) })
	c.Proxy.Thaw()

	require.NoError(t, harness.Receive(t, audit))
	page, err := export.Recv()
	require.NoError(t, err)
	assert.Len(t, page.GetReservations(), 1)
	require.Equal(t, "OK", r.Confirm("a"))
	update, err := watch.Recv()
	require.NoError(t, err)
	assert.Equal(t, "CONFIRMED", harness.Outcome(update.GetReservation()))
}
