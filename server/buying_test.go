package server_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestTheLastTicketsSellAcrossRows(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(2, 2))
	got := servertest.Rush(20, func(i int) string { return s.buySeats(s.either(i), fmt.Sprint(i), 2) })
	assert.Equal(t, map[string]int{"OK": 1, "SOLD_OUT": 19}, got)
	s.wantSeats(0, 0, 2)
}

func TestLinesForOneTicketAreSummed(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 4))
	assert.Equal(t, "SOLD_OUT", s.a.Hold("show", "order", "ann", seat(6), seat(6)))
	s.wantSeats(10, 0, 0)

	require.Equal(t, "OK", s.a.Hold("show", "order", "ann", seat(6), seat(4)), "a refusal doesn't use up the id")
	assert.Len(t, s.b.Get("show", "order").GetItems(), 1)
	s.wantSeats(0, 10, 0)
}

func TestABasketTakesEveryItemOrNone(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 10, per_user_limit: 2}, {ticket_id: vip, capacity: 1}]")
	_, err := s.a.Reserve(t.Context(), &pb.ReserveRequest{
		EventId: "show", ReservationId: "order", UserId: "ann", Items: []*pb.Item{seat(2), servertest.Item("vip", 2)},
	})
	require.Equal(t, "SOLD_OUT", servertest.Reason(err))
	assert.Equal(t, map[string]string{"ticket_id": "vip", "available": "1"}, servertest.Info(err).GetMetadata())
	assert.Empty(t, s.stored())
	s.wantSeats(10, 0, 0)
	assert.Equal(t, "OK", s.b.Hold("show", "order", "ann", seat(2), servertest.Item("vip", 1)), "her allowance is untouched")
}

func TestAnOrderThatIsTooLargeNeverBeatsOneThatFits(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(2, 2))
	for round := range 20 {
		got := servertest.Rush(2, func(i int) string {
			id, quantity := fmt.Sprint(round, "-", i), int64(3-i)
			return fmt.Sprint(quantity, " ", s.either(i*round).Hold("show", id, id, seat(quantity)))
		})
		require.Equal(t, map[string]int{"3 SOLD_OUT": 1, "2 OK": 1}, got)
		require.Equal(t, "OK", s.cancel(s.a, fmt.Sprint(round, "-", 1)))
	}
}

func TestOrdersOverALimitUseUpNoStock(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 10, per_user_limit: 1}]")
	got := servertest.Rush(100, func(i int) string { return s.either(i).Buy("show", fmt.Sprint("tout-", i), "tout", seat(1)) })
	assert.Equal(t, map[string]int{"OK": 1, "USER_LIMIT": 99}, got)

	got = servertest.Rush(9, func(i int) string { return s.buySeats(s.either(i), fmt.Sprint(i), 1) })
	assert.Equal(t, map[string]int{"OK": 9}, got)
	s.wantSeats(0, 0, 10)
}

func TestALimitHoldsAcrossReplicasAndCanBeReached(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"ticket": "tickets: [{ticket_id: seat, capacity: 100, per_user_limit: 3}]",
		"event":  "per_user_limit: 3\n" + seats(100, 16),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := openShop(t, settings)
			got := servertest.Rush(10, func(i int) string { return s.either(i).Hold("show", fmt.Sprint(i), "ann", seat(2)) })
			assert.Equal(t, map[string]int{"OK": 1, "USER_LIMIT": 9}, got)
			assert.Equal(t, "OK", s.a.Hold("show", "third", "ann", seat(1)))
			assert.Equal(t, "USER_LIMIT", s.b.Hold("show", "fourth", "ann", seat(1)))
			s.wantSeats(97, 3, 0)
		})
	}
}

func TestTheBuyerOfTheLastTicketCanRepeatTheCall(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 1, per_user_limit: 1}]")
	req := &pb.ReserveRequest{EventId: "show", ReservationId: "last", UserId: "ann", Items: []*pb.Item{seat(1)}}
	first, err := s.a.Reserve(t.Context(), req)
	require.NoError(t, err)
	assert.False(t, first.GetReplayed())

	again, err := s.b.Reserve(t.Context(), req)
	require.NoError(t, err)
	assert.True(t, again.GetReplayed())
	assertSameOrder(t, first.GetReservation(), again.GetReservation())
	assertSameOrder(t, first.GetReservation(), s.b.Get("show", "last"))
	s.wantSeats(0, 1, 0)
}

// If a twin's order and the stock that it took were read at different instants, the
// second of a pair would be told SOLD_OUT.
func TestDuplicatesOnTwoReplicasAgreeAtTheSellOut(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(3, 2))
	for round := range 40 {
		var replies [8][2]string
		id := func(order int) string { return fmt.Sprint(round, "-", order) }
		servertest.Rush(2*len(replies), func(i int) string {
			replies[i/2][i%2] = s.either(i).Hold("show", id(i/2), id(i/2), seat(1))
			return ""
		})
		s.wantSeats(0, 3, 0)
		winners := 0
		for order, pair := range replies {
			require.Equal(t, pair[0], pair[1], "order %s", id(order))
			if pair[0] != "SOLD_OUT" {
				winners++
				require.Equal(t, "OK", s.cancel(s.a, id(order)))
			}
		}
		require.Equal(t, 3, winners)
	}
}

func TestBasketsInOppositeOrderDoNotDeadlock(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 1000, shard_count: 500}, {ticket_id: vip, capacity: 1000, shard_count: 500}]")
	got := servertest.Rush(20, func(i int) string {
		items := []*pb.Item{seat(5), servertest.Item("vip", 5)} // each row holds 2
		if i%4 < 2 {
			items[0], items[1] = items[1], items[0]
		}
		for n := range 10 {
			if reason := s.either(i).Buy("show", fmt.Sprint(i, "-", n), fmt.Sprint(i), items...); reason != "OK" {
				return reason
			}
		}
		return "OK"
	})
	assert.Equal(t, map[string]int{"OK": 20}, got)
	s.wantSeats(0, 0, 1000)
	assert.Equal(t, servertest.Balance{Released: 1000, Sold: 1000}, s.a.Balance("show", "vip"))
}

func TestExactlyTheCapacitySellsOnAnyNumberOfRows(t *testing.T) {
	t.Parallel()
	for _, rows := range []int{7, 100, 1024} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			t.Parallel()
			rushForAThousand(openShop(t, seats(1000, rows)), 1500)
		})
	}
}

// It isn't parallel, because it would starve the tests beside it.
func TestTwentyThousandBuyersRushAThousandTickets(t *testing.T) {
	rushForAThousand(openShop(t, seats(1000, 16)), 20_000)
}

func rushForAThousand(s *shop, buyers int) {
	var acknowledged atomic.Int64
	got := servertest.Rush(buyers, func(i int) string {
		quantity := int64(1 + i%3)
		reason := s.buySeats(s.either(i), fmt.Sprint(i), quantity)
		if reason == "OK" {
			acknowledged.Add(quantity)
		}
		return reason
	})
	winners := len(s.stored())
	assert.Equal(s.t, map[string]int{"OK": winners, "SOLD_OUT": buyers - winners}, got)
	assert.EqualValues(s.t, 1000, acknowledged.Load())
	s.wantSeats(0, 0, 1000)
}
