package admin_test

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// largeExport is more reservations than the buffers between a replica and its reader hold.
const largeExport = 5000

func startLargeEvent(t *testing.T, stallTimeout time.Duration) *harness.Cluster {
	t.Helper()
	c := harness.Start(t, harness.Plenty, func(cfg *server.Config) { cfg.ExportStallTimeout = stallTimeout })
	c.Fill(largeExport)
	return c
}

// openExport starts an export from A on a connection whose window doesn't grow.
func openExport(c *harness.Cluster) pb.AdminService_ExportReservationsClient {
	c.T.Helper()
	conn, err := grpc.NewClient(c.A.Server.Addr(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithInitialWindowSize(1<<16))
	require.NoError(c.T, err)
	c.T.Cleanup(func() { conn.Close() })
	stream, err := pb.NewAdminServiceClient(conn).ExportReservations(c.T.Context(), &pb.ExportReservationsRequest{EventId: c.EventID})
	require.NoError(c.T, err)
	return stream
}

// drain counts the rest of an export, and pauses after each message.
func drain(stream pb.AdminService_ExportReservationsClient, pause time.Duration) (n int, err error) {
	for ; err == nil; time.Sleep(pause) {
		var resp *pb.ExportReservationsResponse
		resp, err = stream.Recv()
		n += len(resp.GetReservations())
	}
	return n, err
}

func TestStalledExportsHoldUpNoAudit(t *testing.T) {
	t.Parallel()
	c := startLargeEvent(t, time.Hour)
	pages := c.Proxy.Record(t, dbtest.Every(tag.ExportPage))
	streams := []pb.AdminService_ExportReservationsClient{openExport(c), openExport(c), openExport(c)}
	pages.Await(1)
	assert.True(t, harness.Receive(t, harness.Go(func() bool { return c.A.Audit().GetOk() })))
	require.Less(t, pages.Count(), largeExport/1000, "the exports must have stalled")

	assert.Equal(t, map[string]int{"whole": len(streams)}, harness.Rush(len(streams), func(i int) string {
		if n, err := drain(streams[i], 0); n != largeExport {
			return err.Error()
		}
		return "whole"
	}))
}

func TestAStalledExportLetsItsSnapshotGo(t *testing.T) {
	t.Parallel()
	const stallTimeout = 2 * time.Second
	c := startLargeEvent(t, stallTimeout)
	pages := c.Proxy.Record(t, dbtest.Every(tag.ExportPage))
	stalled := openExport(c)
	pages.Await(1)

	// This export can't begin until the other has given up its connection. It takes longer than the
	// timeout in all, but never for one page.
	slow := harness.Go(func() error {
		n, err := drain(openExport(c), stallTimeout/8)
		assert.Equal(t, largeExport, n)
		return err
	})
	require.ErrorIs(t, harness.Receive(t, slow), io.EOF)

	_, err := drain(stalled, 0)
	assert.Equal(t, "OVERLOADED", harness.Reason(err))
	assert.ErrorContains(t, err, "reader stalled for 2s")
}
