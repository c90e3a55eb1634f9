package feed_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// noon is where each test's clock stands at first.
var noon = harness.March(1, 12)

func withBriefRetention(cfg *server.Config) { cfg.FeedRetention = time.Second }

// placeHolds places n holds, one per batch, and returns the cursor after each.
func placeHolds(c *harness.Cluster, n int) (cursors []string) {
	c.T.Helper()
	reader := c.A.OpenFeed("")
	defer reader.Close()
	for i := range n {
		c.A.MustHold(fmt.Sprint("o", i), "t=1")
		cursors = append(cursors, reader.Expect(fmt.Sprintf("o%d HELD v1", i)))
	}
	return cursors
}

func TestFeedResumesFromEveryCursorOnTheOtherReplica(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(10))
	serving := c.Proxy.Hold(t, dbtest.Every(tag.QueueFront)) // so that some batches have one change, and one has many
	for i := range 15 {
		c.Either(i).MustSubmit(harness.Order(fmt.Sprint("o", i), "t=1", 0))
	}
	serving.Release()

	changes, cursors := make([]string, 30), make([]string, 30)
	reader := c.A.OpenFeed("")
	for i := range changes {
		changes[i], cursors[i] = reader.Next()
	}
	c.A.MustCancel("o0")
	changes = append(changes, "o0 CANCELLED v3")
	for i, cursor := range cursors {
		resumed := c.B.OpenFeed(cursor)
		resumed.Expect(changes[i+1:]...)
		resumed.Close()
	}
}

func TestFeedMissesNothingThatCommitsOutOfOrder(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]")
	slow := c.HoldCall(dbtest.Next(tag.Purchase.Commit()), func() string { return c.A.Hold("slow", "slow", "t=1") })

	c.Proxy.Advance(time.Second)
	require.Equal(t, "OK", c.B.Hold("fast", "fast", "u=1"))
	reader := c.B.OpenFeed("")
	cursor := reader.Expect("fast HELD v1")
	require.Equal(t, "OK", slow())
	reader.Expect("slow HELD v1")
	c.A.OpenFeed(cursor).Expect("slow HELD v1")
}

func TestFeedKeepsOrderWhenTheClockIsSetBack(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "hold_ttl: 1m\nmax_hold_ttl: 24h\n"+harness.OneTicket(1))
	held := c.Proxy.Hold(t, dbtest.Every(tag.FeedPeek)) // so that all are numbered at once
	c.A.MustHold("o", "t=1")
	for version := 2; version <= 10; version++ {
		c.Proxy.Advance(-time.Minute)
		extendHold(c, "o", 10*version)
	}
	held.Release()
	reader := c.B.OpenFeed("")
	var cursor string
	for version := 1; version <= 10; version++ {
		cursor = reader.Expect(fmt.Sprintf("o HELD v%d", version))
	}
	c.Proxy.Advance(-time.Hour)
	c.B.MustCancel("o")
	c.A.OpenFeed(cursor).Expect("o CANCELLED v11")
}

func TestFeedAloneRebuildsTheSale(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 500}, {ticket_id: u, capacity: 200}]")
	latest := make(map[string]*pb.Reservation)
	rebuilt := harness.Go(func() error { return rebuildFromFeed(c, latest) })

	for round := range 2 {
		results := harness.RushGently(400, func(i int) string { return playBuyer(c, fmt.Sprint("o", round, "-", i), i) })
		assert.Equal(t, 400, results["OK"]+results["SOLD_OUT"], results)
		c.AwaitCount(0, "queue")
		if round == 0 {
			c.Proxy.Advance(time.Hour)
			c.AwaitCount(0, "reservations WHERE state = 'HELD'")
		}
	}
	c.Proxy.Advance(time.Second) // so that the next change is the last
	require.Equal(t, "OK", c.A.Abandon("end"))
	require.NoError(t, <-rebuilt)

	held, sold, states := map[string]int64{}, map[string]int64{}, map[pb.ReservationState]bool{}
	for _, r := range latest {
		states[r.GetState()] = true
		for _, item := range r.GetItems() {
			if r.GetState() == harness.Held {
				held[item.GetTicketId()] += item.GetQuantity()
			} else if r.GetState() == harness.Confirmed {
				sold[item.GetTicketId()] += item.GetQuantity() - item.GetReturned()
			}
		}
	}
	assert.GreaterOrEqual(t, len(states), 5, states)
	for _, ticket := range []string{"t", "u"} {
		balance := c.A.Balance(ticket)
		assert.Equal(t, [2]int64{balance.Held, balance.Sold}, [2]int64{held[ticket], sold[ticket]}, ticket)
	}
	stored, err := c.A.Stock.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "e", PageSize: 1000})
	require.NoError(t, err)
	assert.Len(t, stored.GetReservations(), len(latest))
	for _, r := range stored.GetReservations() {
		assert.True(t, proto.Equal(r, latest[r.GetReservationId()]), "stored %v, but the feed has %v", r, latest[r.GetReservationId()])
	}
}

// rebuildFromFeed reads up to the reservation "end", and changes replica every so often.
func rebuildFromFeed(c *harness.Cluster, latest map[string]*pb.Reservation) error {
	for hop, cursor := 0, ""; latest["end"] == nil; hop++ {
		ctx, cancel := context.WithTimeout(c.T.Context(), 2*harness.Patience)
		stream, err := c.Either(hop).Stock.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: "e", Cursor: cursor})
		for n := 0; n < 97 && err == nil && latest["end"] == nil; n++ {
			var resp *pb.WatchChangesResponse
			if resp, err = stream.Recv(); err != nil {
				break
			}
			r := resp.GetReservation()
			if before := latest[r.GetReservationId()]; r.GetVersion() != before.GetVersion()+1 {
				err = fmt.Errorf("%v came after %v", r, before)
			}
			latest[r.GetReservationId()], cursor = r, resp.GetCursor()
		}
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// playBuyer plays one of six kinds of buyer.
func playBuyer(c *harness.Cluster, id string, i int) string {
	r, other := c.Either(i/6), c.Either(i/12)
	if i%6 == 0 {
		req := harness.Order(id, "t=1 u=1", 0)
		req.Confirm = i%12 == 0
		return r.Submit(req)
	}
	if result := r.Hold(id, id, []string{"t=2", "u=2"}[i%5/4]); result != "OK" || i%6 == 1 {
		return result
	}
	if i%6 == 2 {
		return other.Cancel(id)
	}
	_, err := other.Stock.Confirm(c.T.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: id})
	if err == nil && i%6 > 3 {
		req := &pb.ReturnTicketsRequest{EventId: "e", ReservationId: id, ReturnId: "r", All: i%6 == 4}
		if !req.GetAll() {
			req.Items = harness.Items([]string{"t=1", "u=1"}[i%5/4])
		}
		_, err = r.Stock.ReturnTickets(c.T.Context(), req)
	}
	return harness.Reason(err)
}

func TestFeedStalledReaderHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	const n = 1000 // of 400 bytes each, against a window of 64 KiB
	c := harness.StartAt(t, noon, harness.OneTicket(n))
	narrow := c.Connect(c.B.Server.Addr(), grpc.WithStaticStreamWindowSize(64<<10))
	slow, stalled := narrow.OpenFeed(""), narrow.OpenFeed("")

	id := func(i int) string { return fmt.Sprint(strings.Repeat("o", 115), i) }
	require.Equal(t, map[string]int{"OK": n}, harness.RushGently(n, func(i int) string { return c.Either(i).Hold(id(i), id(i), "t=1") }))
	w := c.B.OpenWatch(id(0))
	w.Expect("HELD v1 #0")
	c.A.MustCancel(id(0))
	w.Expect("CANCELLED v2 #0")
	brisk := c.B.OpenFeed("")
	changes := make([]string, n+1)
	for i := range changes {
		changes[i], _ = brisk.Next()
	}
	assert.Contains(t, changes, id(0)+" CANCELLED v2")
	slow.Expect(changes...)

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience/2)
	defer cancel()
	require.NoError(t, c.B.Server.Stop(ctx), "nor a graceful stop")
	stalled.Expect(changes[0])
}

func TestFeedIsReadWhileItsRowIsLocked(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(9))
	c.A.MustHold("first", "t=1")
	behind := c.B.OpenFeed("")
	behind.Expect("first HELD v1")

	// One replica misses a change being numbered, and then finds the row locked.
	held := c.Proxy.Hold(t, dbtest.Next(tag.FeedPeek))
	held.Await(1)
	c.A.MustHold("second", "t=1")
	ahead := c.A.OpenFeed("")
	cursor := ahead.Expect("first HELD v1", "second HELD v1")
	tx, err := c.DB.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	defer func() { _ = tx.Rollback() }() // if the test fails first
	_, err = tx.ExecContext(t.Context(), "SELECT * FROM feeds FOR UPDATE")
	require.NoError(t, err)
	c.A.MustHold("third", "t=1")
	held.Release()

	resumed := c.B.OpenFeed(cursor)
	behind.Expect("second HELD v1")
	for range 2 { // each takes a look
		c.B.OpenWatch("third").Expect("HELD v1 #0")
	}
	require.NoError(t, tx.Rollback())
	resumed.Expect("third HELD v1")
}

func TestFeedLeavesNoGapForARowThatItCannotNumber(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(9))
	// Only the statement that writes the numbers names the change's time.
	held := c.Proxy.Hold(t, dbtest.Next(tag.FeedNumber).With("2027-03-01 12:00:00.000000"))
	c.A.MustHold("first", "t=1")
	reader := c.A.OpenFeed("")
	held.Await(1)
	c.Change("DELETE FROM changes")
	held.Release()

	c.A.MustHold("second", "t=1")
	reader.Expect("second HELD v1")
	c.A.Balance("t") // whose audit counts the numbers
}

func TestFeedRetention(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(9), withBriefRetention)
	cursors := placeHolds(c, 2)
	c.Proxy.Advance(time.Second)
	c.A.MustHold("kept", "t=1")
	c.Proxy.Advance(time.Second)
	c.AwaitCount(1, "changes")

	c.B.OpenFeed(cursors[0]).Expect("CURSOR_EXPIRED")
	c.B.OpenFeed(cursors[1]).Expect("kept HELD v1")
	last := c.B.OpenFeed("").Expect("kept HELD v1")

	// A reader that has caught up can resume however long nothing happens.
	c.Proxy.Advance(time.Second)
	c.AwaitCount(0, "changes")
	resumed, fresh := c.A.OpenFeed(last), c.B.OpenFeed("")
	c.A.MustHold("new", "t=1")
	resumed.Expect("new HELD v1")
	fresh.Expect("new HELD v1")
}

func TestFeedCursorDiesWithItsEvent(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(9))
	cursors := placeHolds(c, 2)
	c.A.PauseAndDelete()
	c.A.Apply(harness.OneTicket(9))
	late := c.Replica()
	for i := range 3 {
		c.Proxy.Advance(time.Second) // orders of one instant come in any order
		c.A.MustHold(fmt.Sprint("new", i), "t=1")
	}
	late.OpenFeed(cursors[0]).Expect("CURSOR_EXPIRED")
	late.OpenFeed("").Expect("new0 HELD v1")
}

func TestFeedCursorBeyondTheEnd(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(9))
	cursors := placeHolds(c, 3)
	reader, w := c.B.OpenFeed(cursors[1]), c.B.OpenWatch("o0")
	reader.Expect("o2 HELD v1")
	w.Expect("HELD v1 #0")

	// As after a failover to a database that lacks the last commits.
	c.Exec("UPDATE feeds SET last_seq = 1")
	c.Exec("DELETE FROM changes WHERE seq > 1")
	reader.Expect("CURSOR_EXPIRED")
	c.B.OpenFeed(cursors[2]).Expect("CURSOR_EXPIRED")
	c.A.MustCancel("o0")
	w.Expect("CANCELLED v2 #0")
	c.B.OpenFeed(cursors[0]).Expect("o0 CANCELLED v2")
}

func TestFeedRefusesBadCursors(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(9))
	good := placeHolds(c, 1)[0]
	c.A.On("other").Apply(harness.OneTicket(1))
	for _, req := range []*pb.WatchChangesRequest{
		{EventId: "other", Cursor: good},
		{EventId: "e", Cursor: "0"},
		{EventId: "e", Cursor: good[:len(good)-1]},
		{EventId: "e", Cursor: good + "\n"},
		{EventId: "e", Cursor: strings.Repeat("_", 100_000)},
	} {
		stream, err := c.A.Stock.WatchChanges(t.Context(), req)
		require.NoError(t, err)
		_, err = stream.Recv()
		assert.Equal(t, "INVALID_FIELD", harness.Reason(err))
		assert.Equal(t, "cursor", harness.Field(err))
	}
}
