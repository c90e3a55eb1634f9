package rival_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/stockshard/stockshard/benchmarks/internal/rival"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// A shop is a rival, beside a real replica that checks its work.
type shop struct {
	rival   pb.StockServiceClient
	replica *harness.Replica
	stop    func()
}

// balance stops the rival, which may keep stock outside the stock table until then.
func (s shop) balance() harness.Balance {
	s.stop()
	return s.replica.Balance("a")
}

// forEachDesign runs a test on a sale with a limit of 4, which then must pass an audit.
func forEachDesign(t *testing.T, capacity int, test func(*testing.T, shop)) {
	t.Parallel()
	for _, design := range rival.Designs() {
		t.Run(design.Name, func(t *testing.T) {
			t.Parallel()
			cluster := harness.New(t)
			replica := cluster.Replica()
			replica.Apply(fmt.Sprintf("{event_id: e, tickets: [{ticket_id: a, capacity: %d, shard_count: %d, per_user_limit: 4}]}",
				capacity, design.Rows))

			listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			require.NoError(t, err)
			cfg := rival.Config{DSN: cluster.DSN, Connections: 8}
			if design.Redis {
				cfg.Redis = dbtest.NewRedis(t).URL()
			}
			ctx, cancel := context.WithCancel(t.Context())
			served := make(chan error, 1)
			go func() { served <- design.Serve(ctx, listener, cfg, slog.New(slog.DiscardHandler)) }()
			stop := sync.OnceFunc(func() {
				cancel()
				assert.NoError(t, <-served)
			})
			defer stop()
			conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
			require.NoError(t, err)
			defer conn.Close()
			test(t, shop{pb.NewStockServiceClient(conn), replica, stop})
		})
	}
}

func order(id, user string, units int64) *pb.ReserveRequest {
	return &pb.ReserveRequest{EventId: "e", ReservationId: id, UserId: user, Items: []*pb.Item{harness.Item("a", units)}}
}

func (s shop) reserve(ctx context.Context, req *pb.ReserveRequest) string {
	_, err := s.rival.Reserve(ctx, req)
	return harness.Reason(err)
}

func TestSellsExactlyTheCapacity(t *testing.T) {
	forEachDesign(t, 70, func(t *testing.T, s shop) {
		var units atomic.Int64
		answers := harness.Rush(210, func(i int) string {
			n := int64(1 + i%3)
			answer := s.reserve(t.Context(), order(strconv.Itoa(i), strconv.Itoa(i), n))
			if answer == harness.OK {
				units.Add(n)
			}
			return answer
		})
		assert.Equal(t, 210, answers[harness.OK]+answers["SOLD_OUT"], answers)
		assert.EqualValues(t, 70, units.Load())
		assert.Equal(t, harness.Balance{Released: 70, Held: 70}, s.balance())
	})
}

func TestSellsWhatNoOneRowHolds(t *testing.T) {
	forEachDesign(t, 3, func(t *testing.T, s shop) {
		assert.Equal(t, "SOLD_OUT", s.reserve(t.Context(), order("1", "u", 4)))
		assert.Equal(t, harness.OK, s.reserve(t.Context(), order("1", "u", 3)))
		assert.Equal(t, harness.Balance{Released: 3, Held: 3}, s.balance())
	})
}

func TestKeepsTheUserLimit(t *testing.T) {
	forEachDesign(t, 1000, func(t *testing.T, s shop) {
		answers := harness.Rush(10, func(i int) string { return s.reserve(t.Context(), order(strconv.Itoa(i), "u", 2)) })
		assert.Equal(t, map[string]int{harness.OK: 2, "USER_LIMIT": 8}, answers)
		assert.EqualValues(t, 4, s.balance().Held)
	})
}

func TestTakesARepeatedOrderOnce(t *testing.T) {
	forEachDesign(t, 1000, func(t *testing.T, s shop) {
		answers := harness.Rush(10, func(int) string {
			resp, err := s.rival.Reserve(t.Context(), order("1", "u", 3))
			return fmt.Sprint(harness.Reason(err), ", replayed: ", resp.GetReplayed())
		})
		assert.Equal(t, map[string]int{"OK, replayed: false": 1, "OK, replayed: true": 9}, answers)
		assert.Equal(t, "ID_REUSED", s.reserve(t.Context(), order("1", "v", 3)))
		assert.EqualValues(t, 3, s.balance().Held)
	})
}

func TestWritesWhatStockshardReads(t *testing.T) {
	forEachDesign(t, 1000, func(t *testing.T, s shop) {
		for id, confirm := range map[string]bool{"held'": false, "sold?": true} {
			req := order(id, "u", 2)
			req.Confirm = confirm
			resp, err := s.rival.Reserve(t.Context(), req)
			require.NoError(t, err)
			assert.Empty(t, cmp.Diff(s.replica.Get(id), resp.GetReservation(), protocmp.Transform()))
		}
		assert.Equal(t, harness.Balance{Released: 1000, Available: 996, Held: 2, Sold: 2}, s.balance())
	})
}
