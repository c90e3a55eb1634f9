package server_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func feedBriefRetention(cfg *server.Config) { cfg.FeedRetention = time.Second }

type feedStream struct {
	grpc.ServerStreamingClient[pb.WatchChangesResponse]
	t     *testing.T
	close context.CancelFunc
}

func feedOpen(q *queueRig, r pb.StockServiceClient, cursor string) feedStream {
	q.t.Helper()
	ctx, cancel := context.WithTimeout(q.ctx, servertest.Patience)
	q.t.Cleanup(cancel)
	stream, err := r.WatchChanges(ctx, &pb.WatchChangesRequest{EventId: "e", Cursor: cursor})
	require.NoError(q.t, err)
	return feedStream{stream, q.t, cancel}
}

// next returns the next change as "id outcome version", or the stream's reason.
func (f feedStream) next() (change, cursor string) {
	resp, err := f.Recv()
	if err != nil {
		return servertest.Reason(err), ""
	}
	r := resp.GetReservation()
	return fmt.Sprintf("%s %s v%d", r.GetReservationId(), queueOutcome(r), r.GetVersion()), resp.GetCursor()
}

// expect returns the cursor after the last change.
func (f feedStream) expect(changes ...string) (cursor string) {
	f.t.Helper()
	for _, want := range changes {
		var got string
		got, cursor = f.next()
		require.Equal(f.t, want, got)
	}
	return cursor
}

// feedHolds places n holds, one per batch, and returns the cursor after each.
func feedHolds(q *queueRig, n int) (cursors []string) {
	q.t.Helper()
	reader := feedOpen(q, q.a, "")
	defer reader.close()
	for i := range n {
		q.hold(fmt.Sprint("o", i), "t=1")
		cursors = append(cursors, reader.expect(fmt.Sprintf("o%d HELD v1", i)))
	}
	return cursors
}

func TestFeedResumesFromEveryCursorOnTheOtherReplica(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(10))
	release := q.holdDrain() // so that some batches have one change, and one has many
	for i := range 15 {
		q.submit(q.either(i), queueOrder(fmt.Sprint("o", i), "t=1", 0))
	}
	release()

	changes, cursors := make([]string, 30), make([]string, 30)
	reader := feedOpen(q, q.a, "")
	for i := range changes {
		changes[i], cursors[i] = reader.next()
	}
	q.cancel(q.a, "o0")
	changes = append(changes, "o0 CANCELLED v3")
	for i, cursor := range cursors {
		resumed := feedOpen(q, q.b, cursor)
		resumed.expect(changes[i+1:]...)
		resumed.close()
	}
}

func TestFeedMissesNothingThatCommitsOutOfOrder(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]")
	caught, release := q.block(1, "COMMIT")
	slow := make(chan string, 1)
	go func() { slow <- q.reserve(q.a, "slow", "t=1") }()
	q.await(caught)

	q.Proxy.Advance(time.Second)
	require.Equal(t, servertest.OK, q.reserve(q.b, "fast", "u=1"))
	reader := feedOpen(q, q.b, "")
	cursor := reader.expect("fast HELD v1")
	release()
	require.Equal(t, servertest.OK, <-slow)
	reader.expect("slow HELD v1")
	feedOpen(q, q.a, cursor).expect("slow HELD v1")
}

func TestFeedKeepsOrderWhenTheClockIsSetBack(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "hold_ttl: 1m, max_hold_ttl: 24h, "+queueOneTicket(1))
	_, release := q.block(1000, watchLookSQL) // so that all are numbered at once
	q.hold("o", "t=1")
	for version := 2; version <= 10; version++ {
		q.Proxy.Advance(-time.Minute)
		watchExtend(q, "o", 10*version)
	}
	release()
	reader := feedOpen(q, q.b, "")
	var cursor string
	for version := 1; version <= 10; version++ {
		cursor = reader.expect(fmt.Sprintf("o HELD v%d", version))
	}
	q.Proxy.Advance(-time.Hour)
	q.cancel(q.b, "o")
	feedOpen(q, q.a, cursor).expect("o CANCELLED v11")
}

func TestFeedAloneRebuildsTheSale(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 500}, {ticket_id: u, capacity: 200}]")
	latest := make(map[string]*pb.Reservation)
	rebuilt := make(chan error, 1)
	go func() { rebuilt <- feedRebuild(q, latest) }()

	for round := range 2 {
		results := queueMany(400, func(i int) string { return feedShop(q, fmt.Sprint("o", round, "-", i), i) })
		assert.Equal(t, 400, results[servertest.OK]+results["SOLD_OUT"], results)
		q.awaitCount(0, "queue")
		if round == 0 {
			q.Proxy.Advance(time.Hour)
			q.awaitCount(0, "reservations WHERE state = 'HELD'")
		}
	}
	q.Proxy.Advance(time.Second) // so that the next change is the last
	_, err := q.a.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: "end", AllowMissing: true})
	require.NoError(t, err)
	require.NoError(t, <-rebuilt)

	held, sold, states := map[string]int64{}, map[string]int64{}, map[pb.ReservationState]bool{}
	for _, r := range latest {
		states[r.GetState()] = true
		for _, item := range r.GetItems() {
			if r.GetState() == queueHeld {
				held[item.GetTicketId()] += item.GetQuantity()
			} else if r.GetState() == queueConfirmed {
				sold[item.GetTicketId()] += item.GetQuantity() - item.GetReturned()
			}
		}
	}
	assert.GreaterOrEqual(t, len(states), 5, states)
	for _, ticket := range []string{"t", "u"} {
		balance := q.a.Balance("e", ticket)
		assert.Equal(t, [2]int64{balance.Held, balance.Sold}, [2]int64{held[ticket], sold[ticket]}, ticket)
	}
	stored, err := q.a.ListReservations(q.ctx, &pb.ListReservationsRequest{EventId: "e", PageSize: 1000})
	require.NoError(t, err)
	assert.Len(t, stored.GetReservations(), len(latest))
	for _, r := range stored.GetReservations() {
		assert.True(t, proto.Equal(r, latest[r.GetReservationId()]), "stored %v, but the feed has %v", r, latest[r.GetReservationId()])
	}
}

// feedRebuild reads up to the reservation "end", and changes replica every so often.
func feedRebuild(q *queueRig, latest map[string]*pb.Reservation) error {
	for hop, cursor := 0, ""; latest["end"] == nil; hop++ {
		ctx, cancel := context.WithCancel(q.ctx)
		stream, err := q.either(hop).WatchChanges(ctx, &pb.WatchChangesRequest{EventId: "e", Cursor: cursor})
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

// feedShop plays one of six kinds of buyer.
func feedShop(q *queueRig, id string, i int) string {
	r, other := q.either(i/6), q.either(i/12)
	if i%6 == 0 {
		req := queueOrder(id, "t=1 u=1", 0)
		req.Confirm = i%12 == 0
		return q.try(r, req)
	}
	if result := q.reserve(r, id, []string{"t=2", "u=2"}[i%5/4]); result != servertest.OK || i%6 == 1 {
		return result
	}
	if i%6 == 2 {
		_, err := other.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: id})
		return servertest.Reason(err)
	}
	_, err := other.Confirm(q.ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: id})
	if err == nil && i%6 > 3 {
		req := &pb.ReturnTicketsRequest{EventId: "e", ReservationId: id, ReturnId: "r", All: i%6 == 4}
		if !req.GetAll() {
			req.Items = queueItems([]string{"t=1", "u=1"}[i%5/4])
		}
		_, err = r.ReturnTickets(q.ctx, req)
	}
	return servertest.Reason(err)
}

func TestFeedStalledReaderHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	const n = 1000 // of 400 bytes each, against a window of 64 KiB
	q := queueSale(t, queueOneTicket(n))
	conn, err := grpc.NewClient(q.b.Server.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(64<<10))
	require.NoError(t, err)
	defer conn.Close()
	slow, stalled := feedOpen(q, pb.NewStockServiceClient(conn), ""), feedOpen(q, pb.NewStockServiceClient(conn), "")

	id := func(i int) string { return fmt.Sprint(strings.Repeat("o", 115), i) }
	require.Equal(t, map[string]int{servertest.OK: n}, queueMany(n, func(i int) string { return q.reserve(q.either(i), id(i), "t=1") }))
	w := watchOpen(q, q.b, id(0))
	w.expect("HELD v1 #0")
	q.cancel(q.a, id(0))
	w.expect("CANCELLED v2 #0")
	brisk := feedOpen(q, q.b, "")
	changes := make([]string, n+1)
	for i := range changes {
		changes[i], _ = brisk.next()
	}
	assert.Contains(t, changes, id(0)+" CANCELLED v2")
	slow.expect(changes...)

	ctx, cancel := context.WithTimeout(q.ctx, servertest.Patience/2)
	defer cancel()
	require.NoError(t, q.b.Server.Stop(ctx), "nor a graceful stop")
	stalled.expect(changes[0])
}

func TestFeedIsReadWhileItsRowIsLocked(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(9))
	q.hold("first", "t=1")
	behind := feedOpen(q, q.b, "")
	behind.expect("first HELD v1")

	// One replica misses a change being numbered, and then finds the row locked.
	caught, release := q.block(1, watchLookSQL)
	q.await(caught)
	q.hold("second", "t=1")
	ahead := feedOpen(q, q.a, "")
	cursor := ahead.expect("first HELD v1", "second HELD v1")
	tx, err := q.DB.BeginTx(q.ctx, nil)
	require.NoError(t, err)
	defer func() { _ = tx.Rollback() }() // if the test fails first
	_, err = tx.ExecContext(q.ctx, "SELECT * FROM feeds FOR UPDATE")
	require.NoError(t, err)
	q.hold("third", "t=1")
	release()

	resumed := feedOpen(q, q.b, cursor)
	behind.expect("second HELD v1")
	for range 2 { // each takes a look
		watchOpen(q, q.b, "third").expect("HELD v1 #0")
	}
	require.NoError(t, tx.Rollback())
	resumed.expect("third HELD v1")
}

func TestFeedLeavesNoGapForARowThatItCannotNumber(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(9))
	caught, release := q.block(1, "UPDATE changes ")
	q.hold("first", "t=1")
	reader := feedOpen(q, q.a, "")
	q.await(caught)
	_, err := q.DB.ExecContext(q.ctx, "DELETE FROM changes")
	require.NoError(t, err)
	release()

	q.hold("second", "t=1")
	reader.expect("second HELD v1")
	q.a.Balance("e", "t") // whose audit counts the numbers
}

func TestFeedRetention(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(9), feedBriefRetention)
	cursors := feedHolds(q, 2)
	q.Proxy.Advance(time.Second)
	q.hold("kept", "t=1")
	q.Proxy.Advance(time.Second)
	q.awaitCount(1, "changes")

	feedOpen(q, q.b, cursors[0]).expect("CURSOR_EXPIRED")
	feedOpen(q, q.b, cursors[1]).expect("kept HELD v1")
	last := feedOpen(q, q.b, "").expect("kept HELD v1")

	// A reader that has caught up can resume however long nothing happens.
	q.Proxy.Advance(time.Second)
	q.awaitCount(0, "changes")
	resumed, fresh := feedOpen(q, q.a, last), feedOpen(q, q.b, "")
	q.hold("new", "t=1")
	resumed.expect("new HELD v1")
	fresh.expect("new HELD v1")
}

func TestFeedCursorDiesWithItsEvent(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(9))
	cursors := feedHolds(q, 2)
	q.remove()
	q.apply(queueOneTicket(9))
	c := q.Replica()
	for i := range 3 {
		q.Proxy.Advance(time.Second) // orders of one instant come in any order
		q.hold(fmt.Sprint("new", i), "t=1")
	}
	feedOpen(q, c, cursors[0]).expect("CURSOR_EXPIRED")
	feedOpen(q, c, "").expect("new0 HELD v1")
}

func TestFeedCursorBeyondTheEnd(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(9))
	cursors := feedHolds(q, 3)
	reader, w := feedOpen(q, q.b, cursors[1]), watchOpen(q, q.b, "o0")
	reader.expect("o2 HELD v1")
	w.expect("HELD v1 #0")

	// As after a failover to a database that lacks the last commits.
	q.exec("UPDATE feeds SET last_seq = 1")
	q.exec("DELETE FROM changes WHERE seq > 1")
	reader.expect("CURSOR_EXPIRED")
	feedOpen(q, q.b, cursors[2]).expect("CURSOR_EXPIRED")
	q.cancel(q.a, "o0")
	w.expect("CANCELLED v2 #0")
	feedOpen(q, q.b, cursors[0]).expect("o0 CANCELLED v2")
}

func TestFeedRefusesBadCursors(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(9))
	good := feedHolds(q, 1)[0]
	q.a.Apply("{event_id: other, " + queueOneTicket(1) + "}")
	for _, req := range []*pb.WatchChangesRequest{
		{EventId: "other", Cursor: good},
		{EventId: "e", Cursor: "0"},
		{EventId: "e", Cursor: good[:len(good)-1]},
		{EventId: "e", Cursor: good + "\n"},
		{EventId: "e", Cursor: strings.Repeat("_", 100_000)},
	} {
		stream, err := q.a.WatchChanges(q.ctx, req)
		require.NoError(t, err)
		_, err = stream.Recv()
		assert.Equal(t, "INVALID_FIELD", servertest.Reason(err))
		assert.Equal(t, "cursor", servertest.Field(err))
	}
}
