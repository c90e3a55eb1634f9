package server_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A shop is two replicas that sell the event "show".
type shop struct {
	*servertest.Cluster
	a, b *servertest.Replica
	t    *testing.T
}

// openShop takes an event file without its event_id.
func openShop(t *testing.T, settings string) *shop {
	t.Helper()
	s := &shop{Cluster: servertest.New(t), t: t}
	s.a = s.Replica()
	s.a.Apply("event_id: show\n" + settings)
	s.b = s.Replica()
	s.b.Apply("event_id: show\n" + settings) // changes nothing, and shows that b knows it
	return s
}

// seats declares the ticket "seat".
func seats(capacity, rows int) string {
	return fmt.Sprintf("tickets: [{ticket_id: seat, capacity: %d, shard_count: %d}]", capacity, rows)
}

func seat(quantity int64) *pb.Item { return servertest.Item("seat", quantity) }

// either spreads calls over the replicas.
func (s *shop) either(i int) *servertest.Replica { return []*servertest.Replica{s.a, s.b}[i%2] }

func (s *shop) confirm(r *servertest.Replica, id string) string {
	_, err := r.Confirm(s.t.Context(), &pb.ConfirmRequest{EventId: "show", ReservationId: id})
	return servertest.Reason(err)
}

func (s *shop) cancel(r *servertest.Replica, id string) string {
	_, err := r.Cancel(s.t.Context(), &pb.CancelRequest{EventId: "show", ReservationId: id})
	return servertest.Reason(err)
}

// abandon cancels an order that may not have arrived.
func (s *shop) abandon(r *servertest.Replica, id string) string {
	_, err := r.Cancel(s.t.Context(), &pb.CancelRequest{EventId: "show", ReservationId: id, AllowMissing: true})
	return servertest.Reason(err)
}

// buySeats sells in one step, and returns REPLAYED for a success that took nothing.
func (s *shop) buySeats(r *servertest.Replica, id string, quantity int64) string {
	resp, err := r.Reserve(s.t.Context(), &pb.ReserveRequest{
		EventId: "show", ReservationId: id, UserId: "user-" + id, Items: []*pb.Item{seat(quantity)}, Confirm: true,
	})
	if resp.GetReplayed() {
		return "REPLAYED"
	}
	return servertest.Reason(err)
}

func (s *shop) pause() {
	s.t.Helper()
	_, err := s.b.Admin.SetPaused(s.t.Context(), &pb.SetPausedRequest{EventId: "show", Paused: true})
	require.NoError(s.t, err)
}

// stored returns every order of the event, by id.
func (s *shop) stored() map[string]*pb.Reservation {
	s.t.Helper()
	orders := make(map[string]*pb.Reservation)
	req := &pb.ListReservationsRequest{EventId: "show", PageSize: 1000}
	for {
		resp, err := s.a.ListReservations(s.t.Context(), req)
		require.NoError(s.t, err)
		for _, r := range resp.GetReservations() {
			orders[r.GetReservationId()] = r
		}
		if req.PageToken = resp.GetNextPageToken(); req.GetPageToken() == "" {
			return orders
		}
	}
}

// wantSeats audits the event, and checks the line of "seat".
func (s *shop) wantSeats(available, held, sold int64) {
	s.t.Helper()
	want := servertest.Balance{Released: available + held + sold, Available: available, Held: held, Sold: sold}
	assert.Equal(s.t, want, s.a.Balance("show", "seat"))
}

// The statements of a batch, as the proxy sees them.
func isBatchRead(query string) bool {
	return strings.Contains(query, "UNION ALL") && strings.Contains(query, "FROM reservations")
}
func isBatchWrite(query string) bool  { return strings.Contains(query, "INSERT INTO reservations") }
func isBatchCommit(query string) bool { return query == "COMMIT" }
func isSweep(query string) bool       { return strings.Contains(query, "by_deadline") }

// A wiretap watches the statements that replicas send, and holds or drops some.
type wiretap struct {
	t *testing.T

	mu      sync.Mutex
	queries []string
	traps   []*trap
}

// A trap holds statements on their way to the database.
type trap struct {
	match   func(query string) bool
	action  dbtest.Action
	left    int
	sprung  chan string
	opened  chan struct{}
	release func()
}

func (s *shop) wiretap() *wiretap {
	w := &wiretap{t: s.t}
	s.Proxy.Intercept(w.decide)
	return w
}

func (w *wiretap) decide(query string) dbtest.Action {
	w.mu.Lock()
	w.queries = append(w.queries, query)
	for _, tr := range w.traps {
		if tr.left > 0 && tr.match(query) {
			tr.left--
			w.mu.Unlock()
			select {
			case tr.sprung <- query:
			default:
			}
			<-tr.opened
			return tr.action
		}
	}
	w.mu.Unlock()
	return dbtest.Forward
}

// everyTime is a count for [wiretap.trap].
const everyTime = 1 << 30

// trap holds the next n statements that match until it is released, and then acts.
func (w *wiretap) trap(n int, match func(string) bool, action dbtest.Action) *trap {
	tr := &trap{match: match, action: action, left: n, sprung: make(chan string, 1), opened: make(chan struct{})}
	tr.release = sync.OnceFunc(func() { close(tr.opened) })
	w.t.Cleanup(tr.release)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traps = append(w.traps, tr)
	return tr
}

// stopSweeps leaves overdue holds for callers to find.
func (w *wiretap) stopSweeps() { w.trap(everyTime, isSweep, dbtest.DropQuery).release() }

// seen returns the statements so far that match.
func (w *wiretap) seen(match func(string) bool) (queries []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, query := range w.queries {
		if match(query) {
			queries = append(queries, query)
		}
	}
	return queries
}

// overtake starts a call, and runs rival once the call has been decided but has
// written nothing. Only a guard in the database can then stop the stale write.
func (w *wiretap) overtake(call func() string, rival func()) string {
	w.t.Helper()
	write := w.trap(1, isBatchWrite, dbtest.Forward)
	result := meanwhile(call)
	arrival(w.t, write.sprung)
	rival()
	write.release()
	return arrival(w.t, result)
}

func meanwhile[T any](call func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return result
}

func arrival[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(servertest.Patience):
		require.FailNow(t, "nothing arrived")
	}
	return v
}

// A waitingContext tells when a call begins to wait, which is once it is queued.
type waitingContext struct {
	context.Context
	waiting func()
}

func (c waitingContext) Done() <-chan struct{} {
	c.waiting()
	return c.Context.Done()
}

// enqueue returns once command is queued on replica a. The channel gives its reason.
func (s *shop) enqueue(ctx context.Context, command sale.Command) <-chan string {
	s.t.Helper()
	queued := make(chan struct{})
	result := meanwhile(func() string {
		result, err := s.a.Server.Do(waitingContext{ctx, sync.OnceFunc(func() { close(queued) })}, "show", command)
		switch {
		case result.Replayed:
			return "REPLAYED"
		case reason.Of(err) != "":
			return string(reason.Of(err))
		}
		return servertest.Reason(err)
	})
	arrival(s.t, queued)
	return result
}

// dam occupies the writers of replica a with orders that will be refused. Orders that
// are queued before it is released share one batch.
func (s *shop) dam(w *wiretap) (release func()) {
	s.t.Helper()
	reads := w.trap(everyTime, func(q string) bool { return isBatchRead(q) && strings.Contains(q, "'dam-") }, dbtest.Forward)
	for i := range 8 {
		id := fmt.Sprint("dam-", i)
		s.enqueue(s.t.Context(), &sale.Reserve{ID: id, User: id, Items: sale.Basket{{Ticket: "unknown", Quantity: 1}}})
	}
	return reads.release
}

// seatOrder is the command behind [shop.buySeats].
func seatOrder(id string, quantity int64) *sale.Reserve {
	return &sale.Reserve{ID: id, User: "user-" + id, Items: sale.Basket{{Ticket: "seat", Quantity: quantity}}, SellAtOnce: true}
}

// lockRows has an outsider lock what a SELECT finds.
func (s *shop) lockRows(query string) (unlock func()) {
	s.t.Helper()
	conn, err := s.DB.Conn(s.t.Context())
	require.NoError(s.t, err)
	unlock = sync.OnceFunc(func() {
		_, err := conn.ExecContext(context.Background(), "ROLLBACK")
		assert.NoError(s.t, err)
		assert.NoError(s.t, conn.Close())
	})
	s.t.Cleanup(unlock)
	for _, statement := range []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", query + " FOR UPDATE"} {
		_, err := conn.ExecContext(s.t.Context(), statement)
		require.NoError(s.t, err)
	}
	return unlock
}

func assertSameOrder(t *testing.T, want, got *pb.Reservation) {
	t.Helper()
	assert.Empty(t, cmp.Diff(want, got, protocmp.Transform()))
}
