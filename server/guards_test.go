package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A batch is decided with nothing locked. Each test here makes a decision stale before
// it is written, and fails if the guard in its name is taken out of the database.

func TestGuardOfTheReservationKey(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	w := s.wiretap()
	s.Proxy.Advance(0) // the twins' rows are then identical

	assert.Equal(t, "REPLAYED", w.overtake(
		func() string { return s.buySeats(s.a, "twin", 2) },
		func() { require.Equal(t, "OK", s.buySeats(s.b, "twin", 2)) },
	))
	assert.Equal(t, "ID_REUSED", w.overtake(
		func() string { return s.buySeats(s.a, "shared", 2) },
		func() { require.Equal(t, "OK", s.buySeats(s.b, "shared", 3)) },
	))
	assert.Equal(t, "ALREADY_CONFIRMED", w.overtake(
		func() string { return s.abandon(s.a, "slow") },
		func() { require.Equal(t, "OK", s.buySeats(s.b, "slow", 1)) },
	))
	s.wantSeats(4, 0, 6)
}

func TestGuardOfTheReservationVersion(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	for _, id := range []string{"cancelled", "sold", "twice", "expired"} {
		require.Equal(t, "OK", s.a.Hold("show", id, id, seat(1)))
	}
	w := s.wiretap()

	assert.Equal(t, "ALREADY_CANCELLED", w.overtake(
		func() string { return s.confirm(s.a, "cancelled") },
		func() { require.Equal(t, "OK", s.cancel(s.b, "cancelled")) },
	))
	assert.Equal(t, "ALREADY_CONFIRMED", w.overtake(
		func() string { return s.cancel(s.a, "sold") },
		func() { require.Equal(t, "OK", s.confirm(s.b, "sold")) },
	))
	assert.Equal(t, "OK", w.overtake(
		func() string { return s.cancel(s.a, "twice") },
		func() { require.Equal(t, "OK", s.cancel(s.b, "twice")) },
	))
	assert.Equal(t, "HOLD_EXPIRED", w.overtake(
		func() string { return s.confirm(s.a, "expired") },
		func() {
			s.Proxy.Advance(pastTheHold)
			s.b.Await("show", "expired", pb.ReservationState_RESERVATION_STATE_EXPIRED)
		},
	))
	s.wantSeats(9, 0, 1)
}

func TestGuardOfTheTicketLimit(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 10, shard_count: 1, per_user_limit: 3}]")
	w := s.wiretap()
	for _, order := range []struct {
		id       string
		quantity int64
	}{{"no-row-yet", 2}, {"row-exists", 1}} {
		assert.Equal(t, "USER_LIMIT", w.overtake(
			func() string { return s.a.Buy("show", order.id, "ann", seat(order.quantity)) },
			func() { require.Equal(t, "OK", s.b.Buy("show", order.id+"-rival", "ann", seat(order.quantity))) },
		), order.id)
	}
	s.wantSeats(7, 0, 3)
}

// A batch that also gives back writes its allowances with another clause.
func TestGuardOfATicketLimitThatHasChanged(t *testing.T) {
	t.Parallel()
	const settings = "tickets: [{ticket_id: seat, capacity: 10, shard_count: 1, per_user_limit: %d}]"
	for _, c := range []struct {
		name          string
		before, after int
		rival         int64
		want          string
	}{
		{"set", 0, 3, 1, "USER_LIMIT"},
		{"lowered", 9, 3, 1, "USER_LIMIT"},
		{"raised", 1, 3, 0, "OK"},
		{"lifted", 1, 0, 0, "OK"},
	} {
		for _, givesBack := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, ",givesBack=", givesBack), func(t *testing.T) {
				t.Parallel()
				s := openShop(t, fmt.Sprintf(settings, c.before))
				require.Equal(t, "OK", s.a.Buy("show", "earlier", "user-new", seat(1)))
				require.Equal(t, "OK", s.a.Hold("show", "overdue", "user-overdue", seat(1)))
				s.a.Apply("event_id: show\n" + fmt.Sprintf(settings, c.after))
				w := s.wiretap()
				w.stopSweeps()
				release := s.dam(w)
				if givesBack {
					s.Proxy.Advance(pastTheHold)
					repeat := seatOrder("overdue", 1)
					repeat.SellAtOnce = false
					s.enqueue(t.Context(), repeat)
				}
				order := s.enqueue(t.Context(), seatOrder("new", 2))

				write := w.trap(1, isBatchWrite, dbtest.Forward)
				release()
				held := arrival(t, write.sprung)
				require.Contains(t, held, "'new'")
				require.Equal(t, givesBack, strings.Contains(held, "'overdue'"), held)
				if c.rival > 0 {
					require.Equal(t, "OK", s.b.Buy("show", "rival", "user-new", seat(c.rival)))
				}
				write.release()
				assert.Equal(t, c.want, arrival(t, order))
			})
		}
	}
}

func TestGuardOfTheEventLimitAcrossTickets(t *testing.T) {
	t.Parallel()
	s := openShop(t, "per_user_limit: 3\ntickets: [{ticket_id: seat, capacity: 10}, {ticket_id: vip, capacity: 10}]")
	w := s.wiretap()
	for _, id := range []string{"fresh", "after-a-cancel"} {
		assert.Equal(t, "USER_LIMIT", w.overtake(
			func() string { return s.a.Hold("show", id, "ann", seat(2)) },
			func() { require.Equal(t, "OK", s.b.Hold("show", id+"-rival", "ann", servertest.Item("vip", 2))) },
		), id)
		require.Equal(t, "OK", s.cancel(s.b, id+"-rival"))
	}

	assert.Equal(t, "OK", w.overtake(
		func() string { return s.a.Hold("show", "fits", "ann", seat(1)) },
		func() { require.Equal(t, "OK", s.b.Hold("show", "fits-rival", "ann", servertest.Item("vip", 2))) },
	))
	s.wantSeats(9, 1, 0)
}

func TestGuardOfTheStockColumn(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 3, shard_count: 1}, {ticket_id: drink, capacity: 5}]")
	assert.Equal(t, "SOLD_OUT", s.wiretap().overtake(
		func() string { return s.a.Buy("show", "slow", "ann", servertest.Item("drink", 1), seat(2)) },
		func() { require.Equal(t, "OK", s.buySeats(s.b, "fast", 2)) },
	))
	s.wantSeats(1, 0, 2)
	assert.Equal(t, servertest.Balance{Released: 5, Available: 5}, s.a.Balance("show", "drink"), "it was written before the guard tripped")
	assert.Len(t, s.stored(), 1)
}

func TestGuardOfAMissingStockRow(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1024, 1024))
	w := s.wiretap()
	reshard := func(rows int64) {
		_, err := s.b.Admin.SetShardCount(t.Context(), &pb.SetShardCountRequest{EventId: "show", TicketId: "seat", ShardCount: rows})
		require.NoError(t, err)
	}
	assert.Equal(t, "OK", w.overtake(func() string { return s.a.Hold("show", "order", "ann", seat(2)) }, func() { reshard(1) }))
	s.wantSeats(1022, 2, 0)

	_, err := s.a.Admin.SetShardCount(t.Context(), &pb.SetShardCountRequest{EventId: "show", TicketId: "seat", ShardCount: 1024})
	require.NoError(t, err)
	assert.Equal(t, "OK", w.overtake(func() string { return s.cancel(s.a, "order") }, func() { reshard(1) }))
	s.wantSeats(1024, 0, 0)
}

func (s *shop) deleteShow() {
	s.t.Helper()
	s.pause()
	_, err := s.b.Admin.DeleteEvent(s.t.Context(), &pb.DeleteEventRequest{EventId: "show"})
	require.NoError(s.t, err)
}

func TestGuardOfAMissingReservationRow(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	require.Equal(t, "OK", s.a.Hold("show", "order", "ann", seat(1)))
	assert.Equal(t, "EVENT_NOT_FOUND", s.wiretap().overtake(func() string { return s.confirm(s.a, "order") }, s.deleteShow))

	var left int
	require.NoError(t, s.DB.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM reservations").Scan(&left))
	assert.Zero(t, left)
}

func TestGuardOfTheCreationTime(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	require.Equal(t, "OK", s.a.Hold("show", "order", "ann", seat(1)))
	s.wiretap().overtake(func() string { return s.confirm(s.a, "order") }, func() {
		s.deleteShow() // it was a rehearsal, and the real sale reuses its ids
		s.b.Apply("event_id: show\n" + seats(10, 1))
		require.Equal(t, "OK", s.b.Hold("show", "order", "bob", seat(3)))
	})
	s.wantSeats(7, 0, 3)
}

func TestGuardOfTheFence(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	assert.Equal(t, "USER_LIMIT", s.wiretap().overtake(
		func() string { return s.buySeats(s.a, "order", 2) },
		func() { s.b.Apply("event_id: show\nper_user_limit: 1\n" + seats(10, 1)) },
	))
	s.wantSeats(10, 0, 0)
}

// Such a batch changes no stock row, so no UPDATE would meet the fence.
func TestGuardWhenATakeAndAGiveBackCancelOut(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	require.Equal(t, "OK", s.a.Hold("show", "overdue", "user-overdue", seat(2)))
	w := s.wiretap()
	w.stopSweeps()
	release := s.dam(w)
	s.Proxy.Advance(pastTheHold)
	repeat := seatOrder("overdue", 2)
	repeat.SellAtOnce = false
	replay, order := s.enqueue(t.Context(), repeat), s.enqueue(t.Context(), seatOrder("new", 2))

	write := w.trap(1, isBatchWrite, dbtest.Forward)
	release()
	held := arrival(t, write.sprung)
	require.True(t, strings.Contains(held, "'overdue'") && strings.Contains(held, "'new'"), held)
	s.b.Apply("event_id: show\nper_user_limit: 1\n" + seats(10, 1))
	write.release()

	assert.Equal(t, "USER_LIMIT", arrival(t, order))
	assert.Equal(t, "REPLAYED", arrival(t, replay))
	s.wantSeats(10, 0, 0)
}

func TestAnEmptiedRowIsNotASellOut(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(3, 2)) // only the first row holds 2
	assert.Equal(t, "OK", s.wiretap().overtake(
		func() string { return s.buySeats(s.a, "order", 2) },
		func() {
			_, err := s.DB.ExecContext(t.Context(), "UPDATE stock SET remaining = 3 * row_no")
			require.NoError(t, err)
		},
	))
	s.wantSeats(1, 0, 2)
}
