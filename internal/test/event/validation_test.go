package event_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestABadEventIsRefusedByField(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	good := c.B.Event(`
sale_start_time: 2027-03-01T00:00:00Z
pools: [{pool_id: p, capacity: 10}]
tickets:
  - {ticket_id: own, capacity: 10}
  - {ticket_id: drawing, draws: [{pool_id: p, units: 1}]}
  - {ticket_id: daily, daily_release: {first_day: 2027-03-01, days: 2, time: "10:00", time_zone: UTC, quantity: 5}}`)
	var (
		e            *pb.Event
		own, drawing *pb.Ticket
		daily        *pb.DailyRelease
	)
	addTickets := func(n int, rows int64) {
		for i := range n {
			e.Tickets = append(e.Tickets, &pb.Ticket{TicketId: strconv.Itoa(i), Capacity: new(int64(1)), ShardCount: &rows})
		}
	}
	for i, tc := range []struct {
		field string
		spoil func()
	}{
		{"event_id", func() { e.EventId = "" }},
		{"event_id", func() { e.EventId = "two words" }},
		{"event_id", func() { e.EventId = strings.Repeat("e", 65) }},
		{"sale_start_time", func() { e.SaleStartTime.Seconds = -1 }},
		{"sale_end_time", func() { e.SaleEndTime = e.GetSaleStartTime() }},
		{"sale_end_time", func() { e.SaleEndTime = &timestamppb.Timestamp{Seconds: 1 << 60} }},
		{"per_user_limit", func() { e.PerUserLimit = -1 }},
		{"hold_ttl", func() { e.HoldTtl = durationpb.New(-time.Second) }},
		{"max_hold_ttl", func() { e.MaxHoldTtl = &durationpb.Duration{Seconds: 1, Nanos: -1} }},
		{"tickets", func() { e.Tickets = nil }},
		{"tickets", func() { addTickets(19_997, 1) }},
		{"tickets", func() { addTickets(64, 1024) }},
		{"pools[0].pool_id", func() { e.Pools[0].PoolId = "-p" }},
		{"pools[0].capacity", func() { e.Pools[0].Capacity = nil }},
		{"pools[0].capacity", func() { e.Pools[0].Capacity = new(int64(-1)) }},
		{"pools[0].shard_count", func() { e.Pools[0].ShardCount = new(int64(0)) }},
		{"tickets[0].ticket_id", func() { own.TicketId = "p" }},
		{"tickets[0].ticket_id", func() { own.TicketId = "café" }},
		{"tickets[0].ticket_id", func() { e.Tickets[0] = &pb.Ticket{} }},
		{"tickets[1].ticket_id", func() { drawing.TicketId = "own" }},
		{"tickets[0].capacity", func() { own.Capacity = nil }},
		{"tickets[0].capacity", func() { own.Capacity = new(int64(2_000_000_001)) }},
		{"tickets[0].capacity", func() { own.DailyRelease = daily }},
		{"tickets[0].shard_count", func() { own.ShardCount = new(int64(1025)) }},
		{"tickets[0].per_user_limit", func() { own.PerUserLimit = -1 }},
		{"tickets[0].max_per_order", func() { own.MaxPerOrder = -1 }},
		{"tickets[0].sale_end_time", func() { own.SaleStartTime, own.SaleEndTime = e.GetSaleStartTime(), e.GetSaleStartTime() }},
		{"tickets[1].shard_count", func() { drawing.ShardCount = new(int64(4)) }},
		{"tickets[1].draws[0].pool_id", func() { drawing.Draws[0].PoolId = "own" }},
		{"tickets[1].draws[0].units", func() { drawing.Draws[0].Units = -1 }},
		{"tickets[1].draws[1].pool_id", func() { drawing.Draws = append(drawing.Draws, drawing.GetDraws()[0]) }},
		{"tickets[2].daily_release.first_day", func() { daily.FirstDay = "2027-02-29" }},
		{"tickets[2].daily_release.first_day", func() { daily.FirstDay = "0027-03-01" }},
		{"tickets[2].daily_release.days", func() { daily.Days = 0 }},
		{"tickets[2].daily_release.days", func() { daily.Days = 1 << 62 }},
		{"tickets[2].daily_release.time", func() { daily.Time = "24:00" }},
		{"tickets[2].daily_release.time_zone", func() { daily.TimeZone = "" }},
		{"tickets[2].daily_release.time_zone", func() { daily.TimeZone = "Asia/Beijing" }},
		{"tickets[2].daily_release.quantity", func() { daily.Quantity = 0 }},
		{"tickets[2].daily_release.quantity", func() { daily.Quantity = 1_000_000_001 }},
		{"tickets[2].daily_release.per_user_limit", func() { daily.PerUserLimit = -1 }},
	} {
		e = proto.CloneOf(good)
		own, drawing, daily = e.GetTickets()[0], e.GetTickets()[1], e.GetTickets()[2].GetDailyRelease()
		tc.spoil()
		_, err := c.B.TryApply(e)
		assert.Equal(t, codes.InvalidArgument, status.Code(err), "case %d", i)
		assert.Equal(t, "event."+tc.field, harness.Field(err), "case %d: %v", i, err)
	}
	_, err := c.B.TryApply(nil)
	assert.Equal(t, "event", harness.Field(err))
	assert.Zero(t, c.Count("events"))
	_, err = c.B.TryApply(good)
	require.NoError(t, err)
}

func TestAnEventAtTheLimitsSells(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.EventID = strings.Repeat("e", 64)
	event := c.B.Event(`
sale_end_time: 9999-12-31T23:59:59Z
hold_ttl: 2000000h
max_hold_ttl: 2000000h
tickets:
  - {ticket_id: far, daily_release: {first_day: 9000-12-31, days: 3660, time: "23:59:59", time_zone: Etc/GMT+12, quantity: 1}}
  - {ticket_id: none, capacity: 0}`)
	var basket []string
	for i := range 4998 {
		id := fmt.Sprintf("%064d", i)
		event.Tickets = append(event.Tickets, &pb.Ticket{TicketId: id, Capacity: new(int64(2_000_000_000))})
		basket = append(basket, id+"=10000")
	}
	_, err := c.B.TryApply(event)
	require.NoError(t, err)
	assert.Equal(t, 4998*10+2, c.Count("stock"), "the default shard count shrinks, to leave a row for 15,000 more tickets")
	assert.Equal(t, "OK", c.A.Hold("o", "u", strings.Join(basket[:100], " ")))
	assert.Equal(t, "SOLD_OUT", c.A.Buy(c.NewID(), "u", "none=1"))
	assert.Equal(t, "SALE_NOT_STARTED", c.A.Buy(c.NewID(), "u", "far=1"))
}
