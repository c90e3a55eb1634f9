package server_test

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// A venue is one event on two replicas, under a clock that moves only when told to.
type venue struct {
	*servertest.Cluster
	a, b *servertest.Replica
	id   string

	t      *testing.T
	orders atomic.Int64
	mu     sync.Mutex
	snares []*snare
}

// venueTime returns an hour, in UTC, of a day in March 2027.
func venueTime(day, hour int) time.Time { return time.Date(2027, 3, day, hour, 0, 0, 0, time.UTC) }

// newVenue starts at midnight on 1 March 2027, with the event "e" yet to be applied.
func newVenue(t *testing.T, adjust ...func(*server.Config)) *venue {
	t.Helper()
	v := &venue{Cluster: servertest.New(t), id: "e", t: t}
	v.Proxy.SetClock(venueTime(1, 0))
	v.Proxy.Intercept(v.intercept)
	v.a, v.b = v.Replica(adjust...), v.Replica(adjust...)
	return v
}

// on alternates between the replicas.
func (v *venue) on(i int) *servertest.Replica { return []*servertest.Replica{v.a, v.b}[i%2] }

// event parses an event file that lacks its event_id.
func (v *venue) event(format string, args ...any) *pb.Event {
	v.t.Helper()
	return servertest.Event(v.t, fmt.Sprintf("event_id: %s\n%s", v.id, fmt.Sprintf(format, args...)))
}

// try applies an event on the second replica. The helpers that buy use the first,
// which must notice the change by itself.
func (v *venue) try(event *pb.Event) (*pb.ApplyEventResponse, error) {
	return v.b.Admin.ApplyEvent(v.t.Context(), &pb.ApplyEventRequest{Event: event})
}

func (v *venue) apply(format string, args ...any) *pb.ApplyEventResponse {
	v.t.Helper()
	resp, err := v.try(v.event(format, args...))
	require.NoError(v.t, err)
	return resp
}

func (v *venue) refusal(format string, args ...any) error {
	v.t.Helper()
	_, err := v.try(v.event(format, args...))
	require.Error(v.t, err)
	return err
}

func (v *venue) pause(paused bool) {
	v.t.Helper()
	_, err := v.b.Admin.SetPaused(v.t.Context(), &pb.SetPausedRequest{EventId: v.id, Paused: paused})
	require.NoError(v.t, err)
}

func (v *venue) reshard(resource string, n int64) error {
	_, err := v.b.Admin.SetShardCount(v.t.Context(), &pb.SetShardCountRequest{EventId: v.id, TicketId: resource, ShardCount: n})
	return err
}

func (v *venue) delete() (int64, error) {
	resp, err := v.b.Admin.DeleteEvent(v.t.Context(), &pb.DeleteEventRequest{EventId: v.id})
	return resp.GetDeletedReservations(), err
}

func (v *venue) get() *pb.GetEventResponse {
	v.t.Helper()
	resp, err := v.a.Admin.GetEvent(v.t.Context(), &pb.GetEventRequest{EventId: v.id})
	require.NoError(v.t, err)
	return resp
}

func (v *venue) history() []*pb.HistoryEntry {
	v.t.Helper()
	resp, err := v.a.Admin.ListHistory(v.t.Context(), &pb.ListHistoryRequest{EventId: v.id})
	require.NoError(v.t, err)
	return resp.GetEntries()
}

func (v *venue) audit(repair bool) *pb.AuditResponse {
	v.t.Helper()
	resp, err := v.b.Admin.Audit(v.t.Context(), &pb.AuditRequest{EventId: v.id, Repair: repair})
	require.NoError(v.t, err)
	return resp
}

func (v *venue) assertBalance(resource string, want servertest.Balance) {
	v.t.Helper()
	assert.Equal(v.t, want, v.b.Balance(v.id, resource), resource)
}

// awaitAvailability waits for both replicas' caches. A zero next means no release.
func (v *venue) awaitAvailability(ticket string, available int64, state pb.SaleState, next time.Time) {
	v.t.Helper()
	want := &pb.TicketAvailability{TicketId: ticket, Available: available, SaleState: state}
	if !next.IsZero() {
		want.NextReleaseTime = timestamppb.New(next)
	}
	require.EventuallyWithT(v.t, func(t *assert.CollectT) {
		for i := range 2 {
			resp, err := v.on(i).GetAvailability(v.t.Context(), &pb.GetAvailabilityRequest{EventId: v.id})
			require.NoError(t, err)
			found := slices.ContainsFunc(resp.GetTickets(), func(got *pb.TicketAvailability) bool { return proto.Equal(want, got) })
			assert.True(t, found, "%v lacks %v", resp, want)
		}
	}, servertest.Patience, 20*time.Millisecond)
}

func (v *venue) newID() string { return fmt.Sprintf("order-%05d", v.orders.Add(1)) }

// buy places a new order, and returns its reason.
func (v *venue) buy(user, ticket string, quantity int64) string {
	return v.a.Buy(v.id, v.newID(), user, servertest.Item(ticket, quantity))
}

// rush sends n new buyers at once to both replicas. As a client would, each comes
// back if it is shed, which depends on how busy the machine is.
func (v *venue) rush(n int, ticket string, quantity int64) map[string]int {
	return servertest.Rush(n, func(i int) string {
		id, reason := v.newID(), "OVERLOADED"
		for attempt := 0; reason == "OVERLOADED" && attempt < 100; attempt++ {
			time.Sleep(time.Duration(attempt) * 10 * time.Millisecond)
			reason = v.on(i).Buy(v.id, id, "buyer of "+id, servertest.Item(ticket, quantity))
		}
		return reason
	})
}

// fill sells n orders of one ticket each, in waves.
func (v *venue) fill(n int, ticket string) {
	v.t.Helper()
	for ; n > 0; n -= 300 {
		require.Equal(v.t, map[string]int{servertest.OK: min(n, 300)}, v.rush(min(n, 300), ticket, 1))
	}
}

// sell and hold place orders that must succeed, for a user named after the order.
func (v *venue) sell(id, ticket string, quantity int64) {
	v.t.Helper()
	require.Equal(v.t, servertest.OK, v.a.Buy(v.id, id, id, servertest.Item(ticket, quantity)))
}

func (v *venue) hold(id, ticket string, quantity int64) {
	v.t.Helper()
	require.Equal(v.t, servertest.OK, v.a.Hold(v.id, id, id, servertest.Item(ticket, quantity)))
}

func (v *venue) confirm(id string, reacquire bool) string {
	_, err := v.a.Confirm(v.t.Context(), &pb.ConfirmRequest{EventId: v.id, ReservationId: id, Reacquire: reacquire})
	return servertest.Reason(err)
}

func (v *venue) cancel(id string) string {
	_, err := v.a.Cancel(v.t.Context(), &pb.CancelRequest{EventId: v.id, ReservationId: id})
	return servertest.Reason(err)
}

// giveBack returns items, or all if there are none.
func (v *venue) giveBack(id, returnID string, items ...*pb.Item) string {
	_, err := v.a.ReturnTickets(v.t.Context(), &pb.ReturnTicketsRequest{
		EventId: v.id, ReservationId: id, ReturnId: returnID, Items: items, All: len(items) == 0,
	})
	return servertest.Reason(err)
}

// expire moves the clock to a hold's deadline, and waits for it to be swept.
func (v *venue) expire(id string) {
	v.t.Helper()
	v.Proxy.SetClock(v.a.Get(v.id, id).GetExpireTime().AsTime())
	v.a.Await(v.id, id, pb.ReservationState_RESERVATION_STATE_EXPIRED)
}

func (v *venue) exec(statement string, args ...any) {
	v.t.Helper()
	result, err := v.DB.ExecContext(v.t.Context(), statement, args...)
	require.NoError(v.t, err)
	changed, err := result.RowsAffected()
	require.NoError(v.t, err)
	require.Positive(v.t, changed, statement)
}

func (v *venue) count(rows string) (n int) {
	v.t.Helper()
	require.NoError(v.t, v.DB.QueryRowContext(v.t.Context(), "SELECT COUNT(*) FROM "+rows).Scan(&n))
	return n
}

// A snare holds back one query on its way to the database.
type snare struct {
	t       *testing.T
	pattern *regexp.Regexp
	caught  chan struct{}
	fate    chan dbtest.Action
}

// snare catches the next query that matches pattern.
func (v *venue) snare(pattern string) *snare {
	s := &snare{t: v.t, pattern: regexp.MustCompile(pattern), caught: make(chan struct{}), fate: make(chan dbtest.Action, 1)}
	v.t.Cleanup(func() { close(s.fate) })
	v.mu.Lock()
	defer v.mu.Unlock()
	v.snares = append(v.snares, s)
	return s
}

func (v *venue) intercept(query string) dbtest.Action {
	v.mu.Lock()
	i := slices.IndexFunc(v.snares, func(s *snare) bool { return s.pattern.MatchString(query) })
	if i < 0 {
		v.mu.Unlock()
		return dbtest.Forward
	}
	s := v.snares[i]
	v.snares = slices.Delete(v.snares, i, i+1)
	v.mu.Unlock()
	close(s.caught)
	return <-s.fate
}

// during starts a call, and returns once the snare holds its query. The result lets
// the query go, and waits for the call's answer.
func (s *snare) during(call func() string) (finish func() string) {
	s.t.Helper()
	answer := make(chan string, 1)
	go func() { answer <- call() }()
	select {
	case <-s.caught:
	case got := <-answer:
		require.FailNow(s.t, "the call sent no such query", "it answered %s without %s", got, s.pattern)
	}
	return func() string {
		s.fate <- dbtest.Forward
		return <-answer
	}
}

// decided holds a call that has been decided, and has yet to write or lock anything.
func (v *venue) decided(call func() string) (finish func() string) {
	v.t.Helper()
	return v.snare("INSERT INTO reservations").during(call)
}

// trade has buyers hold, confirm, cancel and return a ticket on both replicas, and
// runs each step while they do. No call may fail. It returns how many were sold.
func (v *venue) trade(ticket string, steps ...func()) int64 {
	v.t.Helper()
	var sold, rounds atomic.Int64
	var traders sync.WaitGroup
	var stopped atomic.Bool
	stop := func() {
		stopped.Store(true)
		traders.Wait()
	}
	defer stop()
	const n = 12
	for i := range n {
		traders.Go(func() {
			for round := i; !stopped.Load(); round++ {
				kept, err := v.tradeOnce(round, ticket)
				if err != nil {
					v.t.Errorf("a call failed in mid-trade: %v", err)
					stopped.Store(true)
				}
				sold.Add(kept)
				rounds.Add(1)
			}
		})
	}
	for _, step := range append(steps, stop) {
		goal := rounds.Load() + 2*n
		require.Eventually(v.t, func() bool { return rounds.Load() >= goal || stopped.Load() }, servertest.Patience, time.Millisecond)
		step()
	}
	return sold.Load()
}

func (v *venue) tradeOnce(round int, ticket string) (kept int64, err error) {
	ctx, id, quantity, next := v.t.Context(), v.newID(), int64(1+round%3), v.on(round+1)
	_, err = v.on(round).Reserve(ctx, &pb.ReserveRequest{
		EventId: v.id, ReservationId: id, UserId: id, Items: []*pb.Item{servertest.Item(ticket, quantity)}, Confirm: round%4 == 0,
	})
	switch {
	case err != nil:
		return 0, err
	case round%4 == 0:
		_, err = next.ReturnTickets(ctx, &pb.ReturnTicketsRequest{
			EventId: v.id, ReservationId: id, ReturnId: "r", Items: []*pb.Item{servertest.Item(ticket, 1)},
		})
		return quantity - 1, err
	case round%4 == 1:
		_, err = next.Cancel(ctx, &pb.CancelRequest{EventId: v.id, ReservationId: id})
		return 0, err
	}
	_, err = next.Confirm(ctx, &pb.ConfirmRequest{EventId: v.id, ReservationId: id})
	return quantity, err
}
