package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

const (
	queueQueued    = pb.ReservationState_RESERVATION_STATE_QUEUED
	queueHeld      = pb.ReservationState_RESERVATION_STATE_HELD
	queueExpired   = pb.ReservationState_RESERVATION_STATE_EXPIRED
	queueConfirmed = pb.ReservationState_RESERVATION_STATE_CONFIRMED
	queueCancelled = pb.ReservationState_RESERVATION_STATE_CANCELLED
	queueRejected  = pb.ReservationState_RESERVATION_STATE_REJECTED

	queueLongWait = 30 * 24 * time.Hour
	queueTick     = 10 * time.Millisecond // between looks at a condition

	// These mark the statements that read a turn, and that look for lines.
	queueTurnSQL = "deadline <= UTC_TIMESTAMP(6) AND event_id ="
	queuePollSQL = "event_id FROM queue"
)

var queueStart = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

// A queueRig is two replicas that sell the event "e", on a clock stopped at queueStart.
type queueRig struct {
	*servertest.Cluster
	t    *testing.T
	ctx  context.Context //nolint:containedctx // it bounds every call of one test
	a, b *servertest.Replica
}

func queueSale(t *testing.T, settings string, adjust ...func(*server.Config)) *queueRig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*servertest.Patience)
	t.Cleanup(cancel)
	q := &queueRig{Cluster: servertest.New(t), t: t, ctx: ctx}
	q.Proxy.SetClock(queueStart)
	q.a = q.Replica(adjust...)
	q.apply(settings)
	q.b = q.Replica(adjust...)
	return q
}

func queueOneTicket(capacity int) string {
	return fmt.Sprintf("tickets: [{ticket_id: t, capacity: %d}]", capacity)
}

func (q *queueRig) apply(settings string) {
	q.t.Helper()
	q.a.Apply("{event_id: e, " + settings + "}")
}

func (q *queueRig) either(i int) *servertest.Replica { return []*servertest.Replica{q.a, q.b}[i%2] }

// queueItems reads a basket such as "day=2 coupon=1".
func queueItems(basket string) (items []*pb.Item) {
	for line := range strings.FieldsSeq(basket) {
		item := &pb.Item{}
		if _, err := fmt.Sscan(strings.Replace(line, "=", " ", 1), &item.TicketId, &item.Quantity); err != nil {
			panic(err)
		}
		items = append(items, item)
	}
	return items
}

// queueOrder returns an order whose user has no other.
func queueOrder(id, basket string, wait time.Duration) *pb.SubmitRequest {
	req := &pb.SubmitRequest{EventId: "e", ReservationId: id, UserId: "user-" + id, Items: queueItems(basket)}
	if wait != 0 {
		req.WaitTtl = durationpb.New(wait)
	}
	return req
}

func (q *queueRig) try(r *servertest.Replica, req *pb.SubmitRequest) string {
	_, err := r.Submit(q.ctx, req)
	return servertest.Reason(err)
}

func (q *queueRig) submit(r *servertest.Replica, req *pb.SubmitRequest) *pb.Reservation {
	q.t.Helper()
	resp, err := r.Submit(q.ctx, req)
	require.NoError(q.t, err)
	require.Equal(q.t, queueQueued, resp.GetReservation().GetState())
	return resp.GetReservation()
}

// wait puts an order on the waiting list.
func (q *queueRig) wait(id, basket string) {
	q.t.Helper()
	q.submit(q.a, queueOrder(id, basket, queueLongWait))
}

// reserve places a direct order, and returns the call's reason.
func (q *queueRig) reserve(r *servertest.Replica, id, basket string) string {
	return r.Hold("e", id, "user-"+id, queueItems(basket)...)
}

func (q *queueRig) hold(id, basket string) {
	q.t.Helper()
	require.Equal(q.t, servertest.OK, q.reserve(q.a, id, basket))
}

func (q *queueRig) cancel(r *servertest.Replica, id string) {
	q.t.Helper()
	_, err := r.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: id})
	require.NoError(q.t, err)
}

func (q *queueRig) pause(paused bool) {
	q.t.Helper()
	_, err := q.a.Admin.SetPaused(q.ctx, &pb.SetPausedRequest{EventId: "e", Paused: paused})
	require.NoError(q.t, err)
}

func (q *queueRig) remove() {
	q.t.Helper()
	q.pause(true)
	_, err := q.a.Admin.DeleteEvent(q.ctx, &pb.DeleteEventRequest{EventId: "e"})
	require.NoError(q.t, err)
}

// queueOutcome is a reservation's state, or its reason if it was rejected.
func queueOutcome(r *pb.Reservation) string {
	if r.GetState() == queueRejected {
		return strings.TrimPrefix(r.GetReason().String(), "ERROR_REASON_")
	}
	return strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")
}

func (q *queueRig) outcome(id string) string {
	q.t.Helper()
	return queueOutcome(q.b.Get("e", id))
}

// result waits for an order to leave the line, and returns its outcome.
func (q *queueRig) result(id string) string {
	q.t.Helper()
	q.awaitCount(0, "reservations WHERE state = 'QUEUED' AND reservation_id = '"+id+"'")
	return q.outcome(id)
}

// settle returns once the line has had a turn in which all who are in it now took part.
func (q *queueRig) settle(marker string) {
	q.t.Helper()
	q.submit(q.a, queueOrder(marker, "t=10000", 0))
	q.result(marker)
}

func (q *queueRig) count(from string) (n int) {
	q.t.Helper()
	require.NoError(q.t, q.DB.QueryRowContext(q.ctx, "SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func (q *queueRig) awaitCount(want int, from string) {
	q.t.Helper()
	require.EventuallyWithT(q.t, func(t *assert.CollectT) {
		var n int
		require.NoError(t, q.DB.QueryRowContext(q.ctx, "SELECT COUNT(*) FROM "+from).Scan(&n))
		assert.Equal(t, want, n, from)
	}, servertest.Patience, queueTick)
}

// column returns the one column of a query.
func (q *queueRig) column(query string) (values []string) {
	q.t.Helper()
	rows, err := q.DB.QueryContext(q.ctx, query)
	require.NoError(q.t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(q.t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(q.t, rows.Err())
	return values
}

func (q *queueRig) exec(statement string) {
	q.t.Helper()
	_, err := q.DB.ExecContext(q.ctx, statement)
	require.NoError(q.t, err)
}

// block holds up to limit statements that have all the marks, until release is
// called. caught is closed at the first.
func (q *queueRig) block(limit int64, marks ...string) (caught <-chan struct{}, release func()) {
	first, gate := make(chan struct{}), make(chan struct{})
	var seen atomic.Int64
	q.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.HasPrefix(query, "SET ") { // a new connection's READ COMMITTED is no COMMIT
			return dbtest.Forward
		}
		for _, mark := range marks {
			if !strings.Contains(query, mark) {
				return dbtest.Forward
			}
		}
		n := seen.Add(1)
		if n == 1 {
			close(first)
		}
		if n <= limit {
			<-gate
		}
		return dbtest.Forward
	})
	release = sync.OnceFunc(func() { close(gate) })
	q.t.Cleanup(release)
	return first, release
}

// holdDrain keeps every replica from serving the line.
func (q *queueRig) holdDrain() (release func()) {
	_, release = q.block(1000, queueTurnSQL)
	return release
}

func (q *queueRig) await(signal <-chan struct{}) {
	q.t.Helper()
	select {
	case <-signal:
	case <-q.ctx.Done():
		require.FailNow(q.t, "the signal never came")
	}
}

// queueMany makes n calls, 50 at a time, which is too few to be shed.
func queueMany(n int, call func(i int) string) map[string]int {
	slots := make(chan struct{}, 50)
	return servertest.Rush(n, func(i int) string {
		slots <- struct{}{}
		defer func() { <-slots }()
		for {
			if result := call(i); result != "OVERLOADED" {
				return result
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
}
