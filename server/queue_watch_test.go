package server_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// watchLookSQL marks the statement with which a replica looks for changes.
const watchLookSQL = "AS pending FROM feeds"

type watchStream struct {
	grpc.ServerStreamingClient[pb.WatchReservationResponse]
	t *testing.T
}

func watchOpen(q *queueRig, r *servertest.Replica, id string) watchStream {
	q.t.Helper()
	ctx, cancel := context.WithTimeout(q.ctx, servertest.Patience)
	q.t.Cleanup(cancel)
	stream, err := r.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: id})
	require.NoError(q.t, err)
	return watchStream{stream, q.t}
}

// next returns the next message as "outcome version place", or the stream's reason.
func (w watchStream) next() string {
	resp, err := w.Recv()
	if err != nil {
		return servertest.Reason(err)
	}
	return fmt.Sprintf("%s v%d #%d", queueOutcome(resp.GetReservation()), resp.GetReservation().GetVersion(), resp.GetPlaceInLine())
}

func (w watchStream) expect(messages ...string) {
	w.t.Helper()
	for _, want := range messages {
		require.Equal(w.t, want, w.next())
	}
}

var watchEnd = io.EOF.Error()

func TestWatchFollowsAnOrderToItsEnd(t *testing.T) {
	t.Parallel()
	const other = ", {ticket_id: other, capacity: 0}]"
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 0}"+other)
	q.wait("elsewhere", "other=1")
	q.submit(q.a, queueOrder("first", "t=1", time.Minute))
	q.wait("second", "t=9")
	q.wait("o", "t=2")
	first, second, w := watchOpen(q, q.a, "first"), watchOpen(q, q.b, "second"), watchOpen(q, q.b, "o")
	first.expect("QUEUED v1 #1")
	second.expect("QUEUED v1 #2")
	w.expect("QUEUED v1 #3")

	q.cancel(q.a, "second")
	second.expect("CANCELLED v2 #0", watchEnd)
	w.expect("QUEUED v1 #2")
	q.Proxy.Advance(time.Minute)
	first.expect("SOLD_OUT v2 #0", watchEnd)
	w.expect("QUEUED v1 #1")

	q.apply("tickets: [{ticket_id: t, capacity: 2}" + other)
	w.expect("HELD v2 #0")
	q.Proxy.Advance(time.Hour)
	w.expect("EXPIRED v3 #0")
	_, err := q.a.Confirm(q.ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: "o", Reacquire: true})
	require.NoError(t, err)
	for _, id := range []string{"r1", "r2"} {
		_, err = q.a.ReturnTickets(q.ctx, &pb.ReturnTicketsRequest{EventId: "e", ReservationId: "o", ReturnId: id, Items: queueItems("t=1")})
		require.NoError(t, err)
	}
	w.expect("CONFIRMED v4 #0", "CONFIRMED v5 #0", "RETURNED v6 #0", watchEnd)
	watchOpen(q, q.a, "o").expect("RETURNED v6 #0", watchEnd)
}

func watchExtend(q *queueRig, id string, minutes int) {
	q.t.Helper()
	_, err := q.a.Extend(q.ctx, &pb.ExtendRequest{EventId: "e", ReservationId: id, HoldTtl: durationpb.New(time.Duration(minutes) * time.Minute)})
	require.NoError(q.t, err)
}

func TestWatchGivesEachOfABurstOfChangesOnce(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "hold_ttl: 1m, max_hold_ttl: 2h, "+queueOneTicket(1))
	q.hold("o", "t=1")
	early := watchOpen(q, q.b, "o")
	early.expect("HELD v1 #0")

	caught, release := q.block(1000, watchLookSQL)
	q.await(caught)
	for version := 2; version <= 100; version++ {
		watchExtend(q, "o", version)
	}
	late := watchOpen(q, q.b, "o")
	release()
	late.expect("HELD v100 #0")
	for version := 2; version <= 100; version++ {
		early.expect(fmt.Sprintf("HELD v%d #0", version))
	}
	q.cancel(q.a, "o")
	early.expect("CANCELLED v101 #0", watchEnd)
	late.expect("CANCELLED v101 #0", watchEnd)
}

func TestWatchRefusesWhatIsNotThere(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	watchOpen(q, q.a, "unknown").expect("RESERVATION_NOT_FOUND")
	watchOpen(q, q.a, "").expect("INVALID_FIELD")

	q.wait("o", "t=1")
	w, reader := watchOpen(q, q.b, "o"), feedOpen(q, q.b, "")
	w.expect("QUEUED v1 #1")
	reader.expect("o QUEUED v1")
	q.remove()
	w.expect("EVENT_NOT_FOUND")
	reader.expect("EVENT_NOT_FOUND")
	watchOpen(q, q.a, "o").expect("EVENT_NOT_FOUND")
	feedOpen(q, q.a, "").expect("EVENT_NOT_FOUND")
}

func TestWatchEndsAtAGracefulStop(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	q.wait("o", "t=1")
	w, reader := watchOpen(q, q.b, "o"), feedOpen(q, q.b, "")
	w.expect("QUEUED v1 #1")
	reader.expect("o QUEUED v1")
	q.b.Stop()
	_, err := w.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
	_, err = reader.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
}

func TestWatchSitsOutAnOutage(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	q.wait("o", "t=1")
	w, reader := watchOpen(q, q.b, "o"), feedOpen(q, q.b, "")
	w.expect("QUEUED v1 #1")
	cursor := reader.expect("o QUEUED v1")

	q.Proxy.Intercept(func(string) dbtest.Action { return dbtest.DropQuery })
	reader.expect("DATABASE_UNAVAILABLE")
	watchOpen(q, q.b, "o").expect("DATABASE_UNAVAILABLE")
	q.Proxy.Intercept(nil)

	require.Eventually(t, func() bool {
		_, err := q.a.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: "o"})
		return err == nil
	}, servertest.Patience, queueTick)
	w.expect("CANCELLED v2 #0", watchEnd)
	feedOpen(q, q.b, cursor).expect("o CANCELLED v2")
}

func TestWatchLearnsOfAChangeThatWasTrimmedUnread(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0), feedBriefRetention)
	q.wait("o", "t=1")
	w := watchOpen(q, q.b, "o")
	w.expect("QUEUED v1 #1")
	caught, release := q.block(1000, "AND seq >= ")
	q.cancel(q.a, "o")
	q.await(caught)
	q.Proxy.Advance(time.Minute)
	q.awaitCount(0, "changes")
	release()
	w.expect("CANCELLED v2 #0", watchEnd)
}

// A look takes a few queries, and a replica pauses between looks. So the bound is the
// same for any number of watchers, and a slow machine only makes it easier to meet.
func TestWatchCostsByTimeAndNotByWatcher(t *testing.T) {
	t.Parallel()
	for _, n := range []int{50, 5000} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			q := queueSale(t, queueOneTicket(0))
			const orders = 1000
			id := func(i int) string { return fmt.Sprint("o", i%orders) }
			require.Equal(t, map[string]int{servertest.OK: min(n, orders)}, queueMany(min(n, orders), func(i int) string {
				return q.try(q.a, queueOrder(id(i), "t=1", time.Hour))
			}))

			var queries atomic.Int64
			q.Proxy.Intercept(func(query string) dbtest.Action {
				// All that watchers could cause, which leaves out only the drain.
				if !strings.Contains(query, "UNION ALL") && !strings.Contains(query, "INSERT INTO") {
					queries.Add(1)
				}
				return dbtest.Forward
			})
			started := time.Now()
			streams := make([]watchStream, n)
			for i := range streams {
				streams[i] = watchOpen(q, q.b, id(i))
			}
			for _, w := range streams {
				require.Contains(t, w.next(), "QUEUED v1")
			}
			q.apply(queueOneTicket(orders))
			for _, w := range streams {
				message := w.next()
				for strings.HasPrefix(message, "QUEUED v1") {
					message = w.next()
				}
				require.Equal(t, "HELD v2 #0", message)
			}
			took := time.Since(started)
			t.Logf("%d watchers: %d queries in %s", n, queries.Load(), took)
			assert.Less(t, float64(queries.Load()), 100+200*took.Seconds())
		})
	}
}
