package feed_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var watchEnd = io.EOF.Error()

func TestWatchFollowsAnOrderToItsEnd(t *testing.T) {
	t.Parallel()
	const other = ", {ticket_id: other, capacity: 0}]"
	c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 0}"+other)
	c.A.MustQueue("elsewhere", "other=1")
	c.A.MustSubmit(harness.Order("first", "t=1", time.Minute))
	c.A.MustQueue("second", "t=9")
	c.A.MustQueue("o", "t=2")
	first, second, w := c.A.OpenWatch("first"), c.B.OpenWatch("second"), c.B.OpenWatch("o")
	first.Expect("QUEUED v1 #1")
	second.Expect("QUEUED v1 #2")
	w.Expect("QUEUED v1 #3")

	c.A.MustCancel("second")
	second.Expect("CANCELLED v2 #0", watchEnd)
	w.Expect("QUEUED v1 #2")
	c.Proxy.Advance(time.Minute)
	first.Expect("SOLD_OUT v2 #0", watchEnd)
	w.Expect("QUEUED v1 #1")

	c.A.Apply("tickets: [{ticket_id: t, capacity: 2}" + other)
	w.Expect("HELD v2 #0")
	c.Proxy.Advance(time.Hour)
	w.Expect("EXPIRED v3 #0")
	require.Equal(t, "OK", c.A.Reacquire("o"))
	for _, id := range []string{"r1", "r2"} {
		require.Equal(t, "OK", c.A.Return("o", id, "t=1"))
	}
	w.Expect("CONFIRMED v4 #0", "CONFIRMED v5 #0", "RETURNED v6 #0", watchEnd)
	c.A.OpenWatch("o").Expect("RETURNED v6 #0", watchEnd)
}

func extendHold(c *harness.Cluster, id string, minutes int) {
	c.T.Helper()
	_, err := c.A.Stock.Extend(c.T.Context(), &pb.ExtendRequest{
		EventId: "e", ReservationId: id, HoldTtl: durationpb.New(time.Duration(minutes) * time.Minute),
	})
	require.NoError(c.T, err)
}

func TestWatchGivesEachOfABurstOfChangesOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "hold_ttl: 1m\nmax_hold_ttl: 2h\n"+harness.OneTicket(1))
	c.A.MustHold("o", "t=1")
	early := c.B.OpenWatch("o")
	early.Expect("HELD v1 #0")

	held := c.Proxy.Hold(t, dbtest.Every(tag.FeedPeek))
	held.Await(1)
	for version := 2; version <= 100; version++ {
		extendHold(c, "o", version)
	}
	late := c.B.OpenWatch("o")
	held.Release()
	late.Expect("HELD v100 #0")
	for version := 2; version <= 100; version++ {
		early.Expect(fmt.Sprintf("HELD v%d #0", version))
	}
	c.A.MustCancel("o")
	early.Expect("CANCELLED v101 #0", watchEnd)
	late.Expect("CANCELLED v101 #0", watchEnd)
}

func TestWatchRefusesWhatIsNotThere(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	c.A.OpenWatch("unknown").Expect("RESERVATION_NOT_FOUND")
	c.A.OpenWatch("").Expect("INVALID_FIELD")

	c.A.MustQueue("o", "t=1")
	w, reader := c.B.OpenWatch("o"), c.B.OpenFeed("")
	w.Expect("QUEUED v1 #1")
	reader.Expect("o QUEUED v1")
	c.A.PauseAndDelete()
	w.Expect("EVENT_NOT_FOUND")
	reader.Expect("EVENT_NOT_FOUND")
	c.A.OpenWatch("o").Expect("EVENT_NOT_FOUND")
	c.A.OpenFeed("").Expect("EVENT_NOT_FOUND")
}

func TestWatchEndsAtAGracefulStop(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	c.A.MustQueue("o", "t=1")
	w, reader := c.B.OpenWatch("o"), c.B.OpenFeed("")
	w.Expect("QUEUED v1 #1")
	reader.Expect("o QUEUED v1")
	c.B.Stop()
	_, err := w.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
	_, err = reader.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
}

func TestWatchSitsOutAnOutage(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	c.A.MustQueue("o", "t=1")
	w, reader := c.B.OpenWatch("o"), c.B.OpenFeed("")
	w.Expect("QUEUED v1 #1")
	cursor := reader.Expect("o QUEUED v1")

	outage := c.Proxy.Drop(t, dbtest.Every(), dbtest.DropQuery)
	reader.Expect("DATABASE_UNAVAILABLE")
	c.B.OpenWatch("o").Expect("DATABASE_UNAVAILABLE")
	outage.Release()

	harness.Await(t, "a cancel to succeed", func() bool { return c.A.Cancel("o") == "OK" })
	w.Expect("CANCELLED v2 #0", watchEnd)
	c.B.OpenFeed(cursor).Expect("o CANCELLED v2")
}

func TestWatchLearnsOfAChangeThatWasTrimmedUnread(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0), withBriefRetention)
	c.A.MustQueue("o", "t=1")
	w := c.B.OpenWatch("o")
	w.Expect("QUEUED v1 #1")
	held := c.Proxy.Hold(t, dbtest.Every(tag.FeedTail))
	c.A.MustCancel("o")
	held.Await(1)
	c.Proxy.Advance(time.Minute)
	c.AwaitCount(0, "changes")
	held.Release()
	w.Expect("CANCELLED v2 #0", watchEnd)
}

// A look takes a few queries, and a replica pauses between looks. So the bound is the
// same for any number of watchers, and a slow machine only makes it easier to meet.
func TestWatchCostsByTimeAndNotByWatcher(t *testing.T) {
	t.Parallel()
	for _, n := range []int{50, 5000} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			c := harness.StartAt(t, noon, harness.OneTicket(0))
			const orders = 1000
			id := func(i int) string { return fmt.Sprint("o", i%orders) }
			require.Equal(t, map[string]int{"OK": min(n, orders)}, harness.RushGently(min(n, orders), func(i int) string {
				return c.A.Submit(harness.Order(id(i), "t=1", time.Hour))
			}))

			// Watchers could cause any statement but those that serve the queue.
			all := c.Proxy.Record(t, dbtest.Every())
			serving := c.Proxy.Record(t, dbtest.Every(tag.QueuePlan, tag.PurchaseRead, tag.PurchaseWrite))
			started := time.Now()
			streams := make([]harness.Watch, n)
			for i := range streams {
				streams[i] = c.B.OpenWatch(id(i))
			}
			for _, w := range streams {
				require.Contains(t, w.Next(), "QUEUED v1")
			}
			c.A.Apply(harness.OneTicket(orders))
			for _, w := range streams {
				message := w.Next()
				for strings.HasPrefix(message, "QUEUED v1") {
					message = w.Next()
				}
				require.Equal(t, "HELD v2 #0", message)
			}
			served := serving.Count()
			queries, took := all.Count()-served, time.Since(started)
			t.Logf("%d watchers: %d queries in %s", n, queries, took)
			assert.Less(t, float64(queries), 100+200*took.Seconds())
		})
	}
}
