package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// pastTheHold is longer than the default hold_ttl.
const pastTheHold = 11 * time.Minute

func TestALateConfirmLeavesTheTicketWithItsNewHolder(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	require.Equal(t, "OK", s.a.Hold("show", "first", "ann", seat(1)))
	s.Proxy.Advance(pastTheHold)
	s.a.Await("show", "first", pb.ReservationState_RESERVATION_STATE_EXPIRED)
	require.Equal(t, "OK", s.b.Hold("show", "second", "bob", seat(1)))

	assert.Equal(t, "HOLD_EXPIRED", s.confirm(s.a, "first"))
	assert.Equal(t, "OK", s.confirm(s.b, "second"))
	s.wantSeats(0, 0, 1)
}

func TestAnExpiryGivesBackExactlyWhatWasHeld(t *testing.T) {
	t.Parallel()
	s := openShop(t, `per_user_limit: 6
tickets:
  - {ticket_id: seat, capacity: 4, shard_count: 4, per_user_limit: 3}
  - {ticket_id: vip, capacity: 10, per_user_limit: 4}`)
	basket := []*pb.Item{seat(3), servertest.Item("vip", 2)}
	require.Equal(t, "OK", s.a.Buy("show", "kept", "ann", servertest.Item("vip", 1)))
	require.Equal(t, "OK", s.a.Hold("show", "lapses", "ann", basket...))
	s.Proxy.Advance(pastTheHold)
	s.b.Await("show", "lapses", pb.ReservationState_RESERVATION_STATE_EXPIRED)

	s.wantSeats(4, 0, 0)
	assert.Equal(t, servertest.Balance{Released: 10, Available: 9, Sold: 1}, s.a.Balance("show", "vip"))
	assert.Equal(t, "OK", s.b.Hold("show", "again", "ann", basket...))
	assert.Equal(t, "USER_LIMIT", s.b.Hold("show", "seventh", "ann", servertest.Item("vip", 1)))
}

func TestHoldsThatRanOutDuringAnOutageExpireOnRestart(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(50, 4))
	got := servertest.Rush(50, func(i int) string { return s.either(i).Hold("show", fmt.Sprint(i), fmt.Sprint(i), seat(1)) })
	require.Equal(t, map[string]int{"OK": 50}, got)
	s.a.Stop()
	s.b.Stop()
	s.Proxy.Advance(pastTheHold)

	s.a = s.Replica()
	require.Eventually(t, func() bool { return s.buySeats(s.a, "new", 50) == "OK" }, servertest.Patience, 10*time.Millisecond)
	s.wantSeats(0, 0, 50)
}

func TestAHoldLastsUntilItsDeadlineAndNoLonger(t *testing.T) {
	t.Parallel()
	s := openShop(t, "hold_ttl: 5m\nmax_hold_ttl: 20m\n"+seats(10, 1))
	s.wiretap().stopSweeps()
	s.Proxy.Advance(0)
	for id, ttl := range map[string]struct{ asked, given time.Duration }{
		"default": {0, 5 * time.Minute},
		"early":   {time.Minute, time.Minute},
		"late":    {time.Minute, time.Minute},
		"clamped": {200 * 365 * 24 * time.Hour, 20 * time.Minute},
	} {
		resp, err := s.a.Reserve(t.Context(), &pb.ReserveRequest{
			EventId: "show", ReservationId: id, UserId: id, Items: []*pb.Item{seat(1)}, HoldTtl: durationpb.New(ttl.asked),
		})
		require.NoError(t, err)
		r := resp.GetReservation()
		assert.Equal(t, ttl.given, r.GetExpireTime().AsTime().Sub(r.GetCreateTime().AsTime()), id)
	}

	s.Proxy.Advance(time.Minute - time.Microsecond)
	assert.Equal(t, "OK", s.confirm(s.b, "early"))
	s.Proxy.Advance(time.Microsecond)
	assert.Equal(t, "HOLD_EXPIRED", s.confirm(s.b, "late"))
	s.wantSeats(7, 2, 1) // the expiry had committed when it was reported
}

func TestConcurrentConfirmsSellOnce(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 2))
	require.Equal(t, "OK", s.a.Hold("show", "order", "ann", seat(2)))
	got := servertest.Rush(10, func(i int) string { return s.confirm(s.either(i), "order") })
	assert.Equal(t, map[string]int{"OK": 10}, got)
	assert.EqualValues(t, 2, s.a.Get("show", "order").GetVersion())
	s.wantSeats(8, 0, 2)
}

func TestConfirmCancelAndExpiryAgreeOnEveryHold(t *testing.T) {
	t.Parallel()
	const holds = 1000
	s := openShop(t, seats(holds, 16))
	got := servertest.Rush(holds, func(i int) string { return s.either(i).Hold("show", fmt.Sprint(i), fmt.Sprint(i), seat(1)) })
	require.Equal(t, map[string]int{"OK": holds}, got)

	// The deadline passes once some batches have been decided, and before they write.
	writes := s.wiretap().trap(4, isBatchWrite, dbtest.Forward)
	var confirms, cancels [holds]string
	raced := meanwhile(func() map[string]int {
		return servertest.Rush(2*holds, func(n int) string {
			if i := n / 2; n%2 == 0 {
				confirms[i] = s.confirm(s.either(i), fmt.Sprint(i))
			} else if i%3 != 0 {
				cancels[i] = s.cancel(s.either(i/2), fmt.Sprint(i))
			}
			return ""
		})
	})
	arrival(t, writes.sprung)
	s.Proxy.Advance(pastTheHold)
	writes.release()
	arrival(t, raced)

	type replies struct{ confirm, cancel string }
	agree := map[pb.ReservationState][]replies{
		pb.ReservationState_RESERVATION_STATE_CONFIRMED: {{"OK", ""}, {"OK", "ALREADY_CONFIRMED"}},
		pb.ReservationState_RESERVATION_STATE_CANCELLED: {{"ALREADY_CANCELLED", "OK"}, {"HOLD_EXPIRED", "OK"}},
		pb.ReservationState_RESERVATION_STATE_EXPIRED:   {{"HOLD_EXPIRED", ""}},
	}
	var sold int64
	stored := s.stored()
	for i := range holds {
		state := stored[fmt.Sprint(i)].GetState()
		require.Contains(t, agree[state], replies{confirms[i], cancels[i]}, "hold %d is %s", i, state)
		if confirms[i] == "OK" {
			sold++
		}
	}
	s.wantSeats(holds-sold, 0, sold)
}

func TestAnAbandonedOrderTakesNothingWhenItArrives(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 2))
	require.Equal(t, "OK", s.abandon(s.b, "not-yet-sent"))
	assert.Equal(t, "ALREADY_CANCELLED", s.buySeats(s.a, "not-yet-sent", 1))

	assert.Equal(t, "ALREADY_CANCELLED", s.wiretap().overtake(
		func() string { return s.buySeats(s.a, "in-flight", 1) },
		func() { require.Equal(t, "OK", s.abandon(s.b, "in-flight")) },
	))
	s.wantSeats(10, 0, 0)
}
