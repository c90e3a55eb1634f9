package transport_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	"google.golang.org/grpc/stats"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

const (
	balancingService = "stockshard.balancing"
	hotTicket        = "{event_id: e, tickets: [{ticket_id: t, capacity: 10000, hot: true}]}"
)

type (
	// A channel makes a call through a plain gRPC library, and reads its first reply.
	channel func(method string, request, reply proto.Message) error
	dialer  func(t *testing.T, config string, gzip bool, addrs ...string) channel
)

func TestPlainGoStub(t *testing.T) {
	t.Parallel()
	testServiceConfig(t, dialGo)
}

func testServiceConfig(t *testing.T, dial dialer) {
	t.Helper()
	file, err := os.ReadFile("../../../proto/service_config.json")
	require.NoError(t, err)
	published := string(file)
	released := strings.Replace(published, balancingService, "", 1)

	for name, config := range map[string]string{"published": published, "first release": released} {
		t.Run(name+"/gzip", func(t *testing.T) {
			t.Parallel()
			r := startSale(t)
			assert.Equal(t, "OK", dial(t, config, true, r.Server.Addr()).reserve("a"))
		})

		t.Run(name+"/a wait is kept only within the deadline", func(t *testing.T) {
			t.Parallel()
			r := startSale(t)
			ch := dial(t, config, false, r.Server.Addr())
			r.SetRateLimit(t.Context(), `limit_id: "l" calls: 1 period {seconds: 1}`)
			assert.Equal(t, []string{"OK", "OK"}, []string{ch.reserve("a"), ch.reserve("b")})

			r.SetRateLimit(t.Context(), `limit_id: "l"`+harness.OncePerHour)
			harness.Await(t, "the limit to be used up", func() bool { return r.IsRateLimited(t.Context()) })
			assert.Equal(t, "RATE_LIMITED", ch.reserve("c"))
		})
	}

	t.Run("connections age", func(t *testing.T) {
		t.Parallel()
		r := startSale(t, withAge)
		ch := dial(t, published, false, r.Server.Addr())
		// Administrative calls have no retry policy that could hide a loss.
		acrossAges(t, r, func() {
			require.NoError(t, ch(pb.AdminService_GetEvent_FullMethodName, &pb.GetEventRequest{EventId: "e"}, new(pb.GetEventResponse)))
		})
	})

	t.Run("hot orders while MySQL stalls", func(t *testing.T) {
		t.Parallel()
		c := harness.NewWithRedis(t)
		r := c.Replica()
		harness.Await(t, "Redis to accept an order", func() bool {
			r.Apply(hotTicket) // A slow Redis may have undone it.
			resp, err := r.Stock.Submit(t.Context(), harness.Order(c.NewID(), "t=1", 0))
			return err == nil && harness.Outcome(resp.GetReservation()) == "ACCEPTED"
		})
		c.Proxy.Freeze()
		defer c.Proxy.Thaw()
		r.AwaitHealth("NOT_SERVING")
		ch := dial(t, published, false, r.Server.Addr())

		submitted, got, watched := new(pb.SubmitResponse), new(pb.GetReservationResponse), new(pb.WatchReservationResponse)
		require.NoError(t, ch(pb.StockService_Submit_FullMethodName, harness.Order("a", "t=1", 0), submitted))
		require.NoError(t,
			ch(pb.StockService_GetReservation_FullMethodName, &pb.GetReservationRequest{EventId: "e", ReservationId: "a"}, got))
		watch := &pb.WatchReservationRequest{EventId: "e", ReservationId: "a"}
		require.NoError(t, ch(pb.StockService_WatchReservation_FullMethodName, watch, watched))
		for _, reservation := range []*pb.Reservation{submitted.GetReservation(), got.GetReservation(), watched.GetReservation()} {
			assert.Equal(t, "ACCEPTED", harness.Outcome(reservation))
		}
	})

	t.Run("a replica without MySQL is the last resort", func(t *testing.T) {
		t.Parallel()
		c := harness.NewWithRedis(t)
		link := dbtest.NewProxy(t, c.DSN)
		well, cutOff := c.Replica(), c.Replica(func(cfg *server.Config) { cfg.DSN = link.DSN() })
		well.Apply(harness.OneTicket(100))
		link.Freeze()
		defer link.Thaw()
		awaitBalancing(cutOff, "NOT_SERVING")

		ch := dial(t, published, false, cutOff.Server.Addr(), well.Server.Addr())
		for range 6 {
			require.NoError(t, ch(pb.AdminService_GetEvent_FullMethodName, &pb.GetEventRequest{EventId: "e"}, new(pb.GetEventResponse)))
		}

		well.Stop()
		awaitBalancing(cutOff, "SERVING")
	})
}

func TestReplicaWithNeitherDatabaseIsAvoided(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *harness.Cluster{"no Redis": harness.New, "Redis is down": harness.NewWithRedis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t)
			r := c.Replica(harness.WithoutLog)
			if c.Redis != nil {
				c.Redis.Kill()
			}
			c.Proxy.Freeze()
			awaitBalancing(r, "NOT_SERVING")
			c.Proxy.Thaw()
			awaitBalancing(r, "SERVING")
		})
	}
}

// Go can read a compressed health reply, so this test looks at what was sent.
func TestHealthWatchIsNeverCompressed(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica()
	replies := &replyEncoding{name: make(chan string, 1)}
	conn, err := grpc.NewClient(r.Server.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStatsHandler(replies))
	require.NoError(t, err)
	defer conn.Close()

	_, err = healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{}, grpc.UseCompressor("gzip"))
	require.NoError(t, err)
	assert.Equal(t, "identity", harness.Receive(t, replies.name))
}

// replyEncoding is a [stats.Handler] that reports how a reply is compressed.
type replyEncoding struct{ name chan string }

func (*replyEncoding) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*replyEncoding) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*replyEncoding) HandleConn(context.Context, stats.ConnStats)                       {}

func (e *replyEncoding) HandleRPC(_ context.Context, s stats.RPCStats) {
	if header, ok := s.(*stats.InHeader); ok {
		e.name <- header.Compression
	}
}

// The deadline that a replica sees from the Go client is that of one attempt.
func TestGoClientWaitsLongerThanOneAttempt(t *testing.T) {
	t.Parallel()
	r := startSale(t)
	r.SetRateLimit(t.Context(), `limit_id: "l" calls: 1 period {seconds: 2}`)
	c := connect(t, r, client.Config{AttemptTimeout: time.Second})
	for range 2 {
		_, err := c.GetAvailability(t.Context(), &pb.GetAvailabilityRequest{EventId: "e"})
		require.NoError(t, err)
	}
}

func startSale(t *testing.T, options ...harness.Option) *harness.Replica {
	t.Helper()
	r := harness.New(t).Replica(options...)
	r.Apply(harness.OneTicket(100_000))
	return r
}

func connect(t *testing.T, r *harness.Replica, cfg client.Config) *client.Client {
	t.Helper()
	cfg.Addrs = []string{r.Server.Addr()}
	c, err := client.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func awaitBalancing(r *harness.Replica, want string) {
	r.T.Helper()
	harness.Await(r.T, want, func() bool {
		resp, err := healthpb.NewHealthClient(r.Conn).Check(r.T.Context(), &healthpb.HealthCheckRequest{Service: balancingService})
		require.NoError(r.T, err)
		return resp.GetStatus().String() == want
	})
}

func order(id string) *pb.ReserveRequest {
	return &pb.ReserveRequest{EventId: "e", ReservationId: id, UserId: id, Items: harness.Items("t=1")}
}

func (ch channel) reserve(id string) string {
	return harness.Reason(ch(pb.StockService_Reserve_FullMethodName, order(id), new(pb.ReserveResponse)))
}

func dialGo(t *testing.T, config string, gzip bool, addrs ...string) channel {
	t.Helper()
	var replicas resolver.State
	for _, addr := range addrs {
		replicas.Addresses = append(replicas.Addresses, resolver.Address{Addr: addr})
	}
	names := manual.NewBuilderWithScheme("test")
	names.InitialState(replicas)
	conn, err := grpc.NewClient("test:///replicas",
		grpc.WithResolvers(names), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(config))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })

	var options []grpc.CallOption
	if gzip {
		options = append(options, grpc.UseCompressor("gzip"))
	}
	return func(method string, request, reply proto.Message) error {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method, options...)
		if err != nil {
			return err
		}
		_ = stream.SendMsg(request) // RecvMsg reports any failure.
		return stream.RecvMsg(reply)
	}
}
