package tickets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestTheFeedSaysWhatEachChangeDid(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5), harness.WithHTTP)
	c.A.MustHold("ann", "sat@ann sat@amy sun@al")
	ok(t, c.A.Confirm("ann"))
	sold := c.A.Serials("ann")
	ok(t, c.A.Amend("ann", "swap", "sun@ann", "sat@ann"))
	ok(t, c.A.Transfer("ann", "bob", "sat@bob"))
	ok(t, c.A.CheckIn(sold[2], "scan", ""))
	ok(t, c.A.WriteOff("ann", "off", "sun/"+sold[2]))
	ok(t, c.A.ReturnAll("bob", "back"))

	names := strings.NewReplacer(sold[0], "S0", sold[1], "S1", sold[2], "S2",
		c.A.Serials("ann")[0], "S3", c.A.Get("bob").GetIssued()[0].GetSerial(), "S4")
	show := func(sign string, items []*pb.Item) (text string) {
		for _, item := range items {
			text += fmt.Sprint(" ", sign, item.GetTicketId(), item.GetHolderIds(), item.GetSerials())
		}
		return names.Replace(text)
	}
	feed := c.B.OpenFeed("")
	for _, want := range []string{
		"ann RESERVED +sat[ann amy] [] +sun[al] []",
		"ann CONFIRMED",
		"ann AMENDED +sun[ann] [S3] -sat[ann] [S0]",
		"ann TRANSFERRED_OUT -sat[amy] [S1]",
		"bob TRANSFERRED_IN +sat[bob] [S4]",
		"ann CHECKED_IN",
		"ann WRITTEN_OFF -sun[al] [S2]",
		"bob RETURNED -sat[bob] [S4]",
	} {
		change, err := feed.Recv()
		require.NoError(t, err)
		kind := strings.TrimPrefix(change.GetKind().String(), "CHANGE_KIND_")
		assert.Equal(t, want, change.GetReservation().GetReservationId()+" "+kind+show("+",
			change.GetAdded())+show("-", change.GetRemoved()))
		assert.InDelta(t, 1, c.A.Metrics().Sum("changes_total", kind), 0, kind)
	}
	assert.InDelta(t, 4, c.A.Metrics().Sum("tickets_sold_total"), 0, "a transfer sells nothing")
}

func TestABatchRunsATransferBetweenTheCommandsOfItsTwoOrders(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(5))
	resp, err := c.A.Stock.Batch(t.Context(), &pb.BatchRequest{Commands: []*pb.BatchCommand{
		{Command: &pb.BatchCommand_Reserve{Reserve: &pb.ReserveRequest{
			EventId: "e", ReservationId: "ann", UserId: "ann", Items: harness.Items("t=2"), Confirm: true,
		}}},
		{Command: &pb.BatchCommand_Transfer{Transfer: &pb.TransferRequest{
			EventId: "e", ReservationId: "ann", ToReservationId: "bob", ToUserId: "bob", Items: harness.Items("t=1"),
		}}},
		{Command: &pb.BatchCommand_Amend{
			Amend: &pb.AmendRequest{EventId: "e", ReservationId: "bob", AmendId: "a", Add: harness.Items("t=2")},
		}},
		{Command: &pb.BatchCommand_CheckIn{CheckIn: &pb.CheckInRequest{EventId: "e", Serial: "none", CheckInId: "scan"}}},
	}})
	require.NoError(t, err)
	assert.EqualValues(t, 3, resp.GetResults()[2].GetAmend().GetReservation().GetItems()[0].GetQuantity())
	assert.Equal(t, "SERIAL_NOT_FOUND", harness.Reason(status.ErrorProto(resp.GetResults()[3].GetError())))
	c.A.AssertStock(1, 0, 4)
}
