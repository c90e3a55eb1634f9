package lifecycle_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func watchHealth(t *testing.T, r *harness.Replica, service string) healthpb.Health_WatchClient {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	watch, err := healthpb.NewHealthClient(r.Conn).Watch(ctx, &healthpb.HealthCheckRequest{Service: service})
	require.NoError(t, err)
	return watch
}

func requireHealth(t *testing.T, want string, watches ...healthpb.Health_WatchClient) {
	t.Helper()
	for _, watch := range watches {
		resp, err := watch.Recv()
		require.NoError(t, err)
		require.Equal(t, want, resp.GetStatus().String())
	}
}

func TestHealthFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	var watches []healthpb.Health_WatchClient
	for _, service := range []string{"", "stockshard.v1.StockService", "stockshard.v1.AdminService"} {
		watches = append(watches, watchHealth(t, c.A, service))
	}
	requireHealth(t, "SERVING", watches...)

	outage := c.Proxy.Drop(t, dbtest.Every(), dbtest.DropQuery)
	requireHealth(t, "NOT_SERVING", watches...)
	outage.Release()
	requireHealth(t, "SERVING", watches...)

	c.Proxy.Freeze()
	defer c.Proxy.Thaw()
	requireHealth(t, "NOT_SERVING", watches...)
	c.Proxy.Thaw()
	requireHealth(t, "SERVING", watches...)
	assert.Equal(t, "OK", c.A.BuyNew("order", "t=1"))
}

func TestAReplicaIsNotServingUntilItHasPassedACheck(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	failing := c.Proxy.Drop(t, dbtest.Every(tag.Health), dbtest.DropQuery)
	watch := watchHealth(t, c.Replica(harness.WithoutLog), "")
	requireHealth(t, "NOT_SERVING", watch)
	failing.Release()
	requireHealth(t, "SERVING", watch)
}

// reflectOn lists a replica's services, and leaves the stream open.
func reflectOn(t *testing.T, r *harness.Replica) (services []string, _ reflectionpb.ServerReflection_ServerReflectionInfoClient) {
	t.Helper()
	stream, err := reflectionpb.NewServerReflectionClient(r.Conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{
		MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{},
	}))
	resp, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range resp.GetListServicesResponse().GetService() {
		services = append(services, service.GetName())
	}
	return services, stream
}

func TestReflectionDescribesTheServicesAndTheirErrors(t *testing.T) {
	t.Parallel()
	services, stream := reflectOn(t, harness.New(t).Replica())
	assert.Subset(t, services, []string{"stockshard.v1.StockService", "stockshard.v1.AdminService", "grpc.health.v1.Health"})

	for _, symbol := range []string{"stockshard.v1.StockService.Reserve", "stockshard.v1.ErrorReason", "google.rpc.ErrorInfo"} {
		require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: symbol},
		}))
		resp, err := stream.Recv()
		require.NoError(t, err)
		assert.NotEmpty(t, resp.GetFileDescriptorResponse().GetFileDescriptorProto(), symbol)
	}
}

func TestAStopAnswersEveryAcceptedCall(t *testing.T) {
	t.Parallel()
	const calls = 50
	c := harness.Start(t, harness.TicketOnRows(100, 4))
	commits := c.Proxy.Hold(t, dbtest.Every(tag.Purchase.Commit()))
	var streams []grpc.ClientStream
	for i := range calls {
		stream, err := c.A.Conn.NewStream(t.Context(), &grpc.StreamDesc{}, pb.StockService_Reserve_FullMethodName)
		require.NoError(t, err)
		require.NoError(t, stream.SendMsg(&pb.ReserveRequest{
			EventId: "e", ReservationId: fmt.Sprint(i), UserId: fmt.Sprint(i), Items: harness.Items("t=1"), Confirm: true,
		}))
		streams = append(streams, stream)
	}
	// This follows the orders on one connection, so the server has accepted them all.
	requireHealth(t, "SERVING", watchHealth(t, c.A, ""))
	commits.Await(1)

	stopped := harness.Go(func() error { return c.A.Server.Stop(t.Context()) })
	require.True(t, c.A.Conn.WaitForStateChange(t.Context(), connectivity.Ready), "the server says that it is going away")
	assert.Empty(t, stopped)
	commits.Release()

	for _, stream := range streams {
		require.NoError(t, stream.RecvMsg(&pb.ReserveResponse{}))
	}
	require.NoError(t, harness.Receive(t, stopped))
	c.B.AssertBalance("t", harness.Balance{Released: 100, Available: 100 - calls, Sold: calls})
}

func TestOpenStreamsDoNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica()
	watch := watchHealth(t, r, "")
	requireHealth(t, "SERVING", watch)
	_, reflection := reflectOn(t, r)

	r.Stop()
	harness.Receive(t, r.Server.Done())
	_, err := reflection.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
	resp, err := watch.Recv()
	if resp.GetStatus() == healthpb.HealthCheckResponse_NOT_SERVING {
		_, err = watch.Recv()
	}
	assert.Equal(t, codes.Unavailable, status.Code(err))
}

func TestAStopThatRunsOutOfTimeTellsCallersTheOutcomeIsUnknown(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	srv, err := server.Start(t.Context(), server.Config{DSN: c.Proxy.DSN(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	r := c.Connect(srv.Addr())
	commit := c.Proxy.Hold(t, dbtest.Next(tag.Purchase.Commit()))
	order := harness.Go(func() string { return r.BuyNew("order", "t=1") })
	commit.Await(1)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, srv.Stop(ctx), context.Canceled)
	reason := harness.Receive(t, order)
	assert.True(t, reason == "DATABASE_UNAVAILABLE" || strings.Contains(reason, "Unavailable"), reason)

	commit.Release()
	assert.Equal(t, "REPLAYED", c.B.BuyNew("order", "t=1"))
}

func TestStartRefusesADatabaseWithoutTheSchema(t *testing.T) {
	t.Parallel()
	_, err := server.Start(t.Context(), server.Config{DSN: dbtest.New(t), Listen: "127.0.0.1:0"})
	assert.ErrorContains(t, err, "run `stockshard migrate`")
}
