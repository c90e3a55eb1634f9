package server_test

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
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func watchHealth(t *testing.T, r *servertest.Replica, service string) healthpb.Health_WatchClient {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*servertest.Patience)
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
	s := openShop(t, seats(10, 1))
	var watches []healthpb.Health_WatchClient
	for _, service := range []string{"", "stockshard.v1.StockService", "stockshard.v1.AdminService"} {
		watches = append(watches, watchHealth(t, s.a, service))
	}
	requireHealth(t, "SERVING", watches...)

	s.Proxy.Intercept(func(string) dbtest.Action { return dbtest.DropQuery })
	requireHealth(t, "NOT_SERVING", watches...)
	s.Proxy.Intercept(nil)
	requireHealth(t, "SERVING", watches...)

	s.Proxy.Freeze()
	defer s.Proxy.Thaw()
	requireHealth(t, "NOT_SERVING", watches...)
	s.Proxy.Thaw()
	requireHealth(t, "SERVING", watches...)
	assert.Equal(t, "OK", s.buySeats(s.a, "order", 1))
}

// reflectOn lists a replica's services, and leaves the stream open.
func reflectOn(t *testing.T, r *servertest.Replica) (services []string, _ reflectionpb.ServerReflection_ServerReflectionInfoClient) {
	t.Helper()
	stream, err := reflectionpb.NewServerReflectionClient(r.Conn).ServerReflectionInfo(t.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	resp, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range resp.GetListServicesResponse().GetService() {
		services = append(services, service.GetName())
	}
	return services, stream
}

func TestReflectionDescribesTheServicesAndTheirErrors(t *testing.T) {
	t.Parallel()
	services, stream := reflectOn(t, servertest.New(t).Replica())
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
	s := openShop(t, seats(100, 4))
	commits := s.wiretap().trap(everyTime, isBatchCommit, dbtest.Forward)
	var streams []grpc.ClientStream
	for i := range calls {
		stream, err := s.a.Conn.NewStream(t.Context(), &grpc.StreamDesc{}, pb.StockService_Reserve_FullMethodName)
		require.NoError(t, err)
		require.NoError(t, stream.SendMsg(&pb.ReserveRequest{
			EventId: "show", ReservationId: fmt.Sprint(i), UserId: fmt.Sprint(i), Items: []*pb.Item{seat(1)}, Confirm: true,
		}))
		streams = append(streams, stream)
	}
	// This follows the orders on one connection, so the server has accepted them all.
	requireHealth(t, "SERVING", watchHealth(t, s.a, ""))
	arrival(t, commits.sprung)

	stopped := meanwhile(func() error { return s.a.Server.Stop(t.Context()) })
	require.True(t, s.a.Conn.WaitForStateChange(t.Context(), connectivity.Ready), "the server says that it is going away")
	assert.Empty(t, stopped)
	commits.release()

	for _, stream := range streams {
		require.NoError(t, stream.RecvMsg(&pb.ReserveResponse{}))
	}
	require.NoError(t, arrival(t, stopped))
	assert.Equal(t, servertest.Balance{Released: 100, Available: 100 - calls, Sold: calls}, s.b.Balance("show", "seat"))
}

func TestOpenStreamsDoNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	r := servertest.New(t).Replica()
	watch := watchHealth(t, r, "")
	requireHealth(t, "SERVING", watch)
	_, reflection := reflectOn(t, r)

	r.Stop()
	arrival(t, r.Server.Done())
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
	s := openShop(t, seats(1, 1))
	srv, err := server.Start(t.Context(), server.Config{DSN: s.Proxy.DSN(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	conn, err := grpc.NewClient(srv.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	commit := s.wiretap().trap(1, isBatchCommit, dbtest.Forward)
	order := meanwhile(func() string {
		return s.buySeats(&servertest.Replica{StockServiceClient: pb.NewStockServiceClient(conn)}, "order", 1)
	})
	arrival(t, commit.sprung)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, srv.Stop(ctx), context.Canceled)
	reason := arrival(t, order)
	assert.True(t, reason == "DATABASE_UNAVAILABLE" || strings.Contains(reason, "Unavailable"), reason)

	commit.release()
	assert.Equal(t, "REPLAYED", s.buySeats(s.b, "order", 1))
}

func TestStartRefusesADatabaseWithoutTheSchema(t *testing.T) {
	t.Parallel()
	_, err := server.Start(t.Context(), server.Config{DSN: dbtest.New(t), Listen: "127.0.0.1:0"})
	assert.ErrorContains(t, err, "run `stockshard migrate`")
}
