package admin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestARefundOnALaterDayLeavesThatOfTheSale(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 15), harness.OneTicket(10)) // It is 23:00 in Shanghai.
	c.A.MustBuy("ann", "t=4")
	c.A.MustHold("unpaid", "t=1")
	firstDay := c.A.Settlement("Asia/Shanghai")
	assert.Equal(t, []string{"2027-03-01 t +4 -0"}, firstDay)

	c.Proxy.SetClock(harness.March(1, 16))
	require.Equal(t, harness.OK, c.A.Return("ann", "r", "t=1"))
	require.Equal(t, harness.OK, c.A.Amend("ann", "more", "t=2", ""))
	require.Equal(t, harness.OK, c.A.Transfer("ann", "bob", "t=1"))
	require.Equal(t, harness.OK, c.A.WriteOff("bob", "r", "t=1"))
	assert.Equal(t, append(firstDay, "2027-03-02 t +2 -2"), c.B.Settlement("Asia/Shanghai"))
	assert.Equal(t, []string{"2027-03-01 t +6 -2"}, c.B.Settlement("UTC"))

	_, err := c.A.Admin.GetSettlement(t.Context(), &pb.GetSettlementRequest{EventId: "e", TimeZone: "Shanghai"})
	assert.Equal(t, "time_zone", harness.Field(err))
}

func TestVoidEndsEachOrderAsItsStateAllows(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 6, issued: true}]")
	require.Equal(t, harness.OK, c.A.Buy("sold", "bot", "t=3"))
	require.Equal(t, harness.OK, c.A.CheckIn(c.A.Serials("sold")[0], "scan", ""))
	require.Equal(t, harness.OK, c.A.Hold("held", "bot", "t=2"))
	c.A.MustBuy("honest", "t=1")
	c.A.MustQueue("queued", "t=6")
	void := func(dryRun bool) *pb.VoidOrdersResponse {
		resp, err := c.B.Admin.VoidOrders(t.Context(), &pb.VoidOrdersRequest{
			EventId: "e", UserIds: []string{"bot", "nobody"}, ReservationIds: []string{"queued", "held"},
			Reason: "bots", ValidateOnly: dryRun,
		})
		require.NoError(t, err)
		return resp
	}

	preview := void(true)
	assert.Len(t, preview.GetOrders(), 3)
	assert.Equal(t, []string{"nobody"}, preview.GetUnknownUserIds())
	c.A.AssertStock(0, 2, 4)

	assert.True(t, proto.Equal(preview, void(false)))
	c.A.AssertBalance("t", harness.Balance{Released: 6, Available: 4, Sold: 1, Lapsed: 1})
	assert.Equal(t, []string{"CANCELLED", "CONFIRMED", "CANCELLED", "RETURNED"},
		c.Column("SELECT state FROM reservations ORDER BY reservation_id"))
	assert.Empty(t, void(false).GetOrders())
	assert.Equal(t, 1, c.Count("history WHERE action = 'VOID' AND changes LIKE '%bots%'"))
}

func TestTotalsCountEachTicketsOrders(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: t, draws: [{pool_id: p, units: 2}]}]")
	c.A.MustBuy("sold", "t=3")
	require.Equal(t, harness.OK, c.A.Return("sold", "r", "t=1"))
	c.A.MustHold("held", "t=1")
	c.A.MustQueue("waiter", "t=4")
	resp, err := c.B.Admin.GetTotals(t.Context(), &pb.GetTotalsRequest{EventId: "e"})
	require.NoError(t, err)
	assert.True(t, proto.Equal(&pb.TicketTotals{TicketId: "t", Released: 5, Held: 1, Sold: 2, Waiting: 4}, resp.GetTickets()[0]),
		"%v", resp)
}

func TestAUsersOrdersAreListedOverAllEvents(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "")
	for _, event := range []string{"a", "b", "c"} {
		r := c.A.On(event)
		r.Apply("tickets: [{ticket_id: t, capacity: 10}, {ticket_id: tt, capacity: 10}]")
		r.MustBuy("other", "t=1")
		if event != "b" {
			require.Equal(t, harness.OK, r.Buy("sold", "ann", "t=1"))
			require.Equal(t, harness.OK, r.Hold("held", "ann", "tt=1"))
		}
	}
	list := func(req *pb.ListReservationsRequest) (found []string) {
		for req.PageSize = 1; ; {
			page, err := c.B.Stock.ListReservations(t.Context(), req)
			require.NoError(t, err)
			for _, r := range page.GetReservations() {
				found = append(found, r.GetEventId()+"/"+r.GetReservationId())
			}
			if req.PageToken = page.GetNextPageToken(); req.GetPageToken() == "" {
				return found
			}
		}
	}
	held := []pb.ReservationState{harness.Held}
	assert.Equal(t, []string{"a/held", "a/sold", "c/held", "c/sold"}, list(&pb.ListReservationsRequest{AllEvents: true, UserId: "ann"}))
	assert.Equal(t, []string{"a/held", "c/held"}, list(&pb.ListReservationsRequest{AllEvents: true, UserId: "ann", States: held}))
	assert.Equal(t, []string{"a/sold"}, list(&pb.ListReservationsRequest{EventId: "a", UserId: "ann", TicketId: "t"}))

	_, err := c.A.Stock.ListReservations(t.Context(), &pb.ListReservationsRequest{AllEvents: true})
	assert.Equal(t, "user_id", harness.Field(err))
}

func TestOneCallShowsManyEventsAndEachOnesError(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "")
	c.A.On("a").Apply("tickets: [{ticket_id: t, capacity: 10}, {ticket_id: u, capacity: 1}]")
	c.A.On("a").MustBuy("ann", "t=3")
	c.A.On("b").Apply("tickets: [{ticket_id: u, capacity: 1}]")
	resp, err := c.B.Stock.BatchGetAvailability(t.Context(), &pb.BatchGetAvailabilityRequest{
		EventIds: []string{"b", "gone", "a"}, TicketIds: []string{"t"},
	})
	require.NoError(t, err)
	events := resp.GetEvents()
	require.Len(t, events, 3)
	assert.Empty(t, events[0].GetTickets())
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(status.ErrorProto(events[1].GetError())))
	require.Len(t, events[2].GetTickets(), 1)
	assert.Equal(t, []int64{7, 10}, []int64{events[2].GetTickets()[0].GetAvailable(), events[2].GetTickets()[0].GetCapacity()})
}
