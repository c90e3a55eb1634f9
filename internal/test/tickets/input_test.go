package tickets_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestBadInputNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(500, 500)+"\n  - {ticket_id: shirt, capacity: 9}")
	c.A.MustBuy("sold", "sat@ann sat@amy shirt=1")
	c.A.MustHold("held", "sun@ann sun@amy")
	serial := c.A.Serials("sold")[0]

	reserve := func(basket string, adjust func(*pb.ReserveRequest)) error {
		_, err := c.A.Place("new", "bob", basket, adjust)
		return err
	}
	asIs := func(*pb.ReserveRequest) {}
	amend := func(id, amendID, add, remove string) error {
		req := &pb.AmendRequest{EventId: "e", ReservationId: id, AmendId: amendID, Add: harness.Items(add), Remove: harness.Items(remove)}
		_, err := c.A.Stock.Amend(t.Context(), req)
		return err
	}
	transfer := func(to, user, basket string) error {
		req := &pb.TransferRequest{EventId: "e", ReservationId: "sold", ToReservationId: to, ToUserId: user, Items: harness.Items(basket)}
		_, err := c.A.Stock.Transfer(t.Context(), req)
		return err
	}
	checkIn := func(serial, id, pool string) error {
		_, err := c.A.Stock.CheckIn(t.Context(), &pb.CheckInRequest{EventId: "e", Serial: serial, CheckInId: id, PoolId: pool})
		return err
	}
	erase := func(user, holder string) error {
		_, err := c.A.Admin.EraseUser(t.Context(), &pb.EraseUserRequest{UserId: user, HolderId: holder})
		return err
	}
	for i, bad := range []struct {
		field string
		err   error
	}{
		{"items[0].holder_ids", reserve("sat=1", asIs)},
		{"items[1].holder_ids", reserve("sat@bob shirt@bob", asIs)},
		{"items[0].holder_ids", reserve("sat@bob", func(r *pb.ReserveRequest) { r.Items[0].Quantity = 2 })},
		{"items[0].holder_ids[0]", reserve("sat@bob", func(r *pb.ReserveRequest) { r.Items[0].HolderIds[0] = " bob" })},
		{"items[0].serials", reserve("sat/"+serial+"@bob", asIs)},
		{"items", reserve("sat@bob", func(r *pb.ReserveRequest) { r.Items[0].HolderIds = slices.Repeat([]string{"bob"}, 101) })},
		{"metadata", reserve("shirt=1", func(r *pb.ReserveRequest) { r.Metadata = map[string]string{"a": strings.Repeat("x", 2048)} })},
		{"amend_id", amend("sold", "", "shirt=1", "")},
		{"add", amend("sold", "a", "", "")},
		{"add[0].holder_ids", amend("sold", "a", "sun=1", "")},
		{"remove", amend("held", "a", "", "sun=2")},
		{"remove[0].holder_ids", amend("held", "a", "", "sun=1")},
		{"remove[0].holder_ids[0]", amend("held", "a", "", "sun@cy")},
		{"remove[0].serials", amend("sold", "a", "", "sat=1")},
		{"remove[0].serials[1]", amend("sold", "a", "", "sat/"+serial+" sat/"+serial)},
		{"to_reservation_id", transfer("sold", "bob", "shirt=1")},
		{"to_user_id", transfer("gift", "", "shirt=1")},
		{"to_user_id", transfer("gift", "sold", "shirt=1")},
		{"items", transfer("gift", "bob", "")},
		{"items[0].holder_ids", transfer("gift", "bob", "sat/"+serial)},
		{"items[0].serials", transfer("gift", "bob", "sat@bob")},
		{"serial", checkIn("", "scan", "")},
		{"check_in_id", checkIn(serial, "", "")},
		{"pool_id", checkIn(serial, "scan", "no such pool")},
		{"user_id", erase("", "")},
		{"holder_id", erase("sold", "ann")},
	} {
		assert.Equal(t, bad.field, harness.Field(bad.err), "case %d: %v", i, bad.err)
	}
	assert.Equal(t, 2, c.Count("reservations"))
	assert.Equal(t, 2, c.Count("reservations WHERE version = 1"))
}

func TestAnOrderHasAtMost100IssuedTickets(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(1000))
	assert.Equal(t, "ORDER_LIMIT", c.A.Override("ann", "ann", "t=101"))
	c.A.MustBuy("ann", "t=100")
	assert.Equal(t, "ORDER_LIMIT", c.A.Amend("ann", "more", "t=1", ""))
}

// The largest orders must fit in a transaction, a row of the feed and a reply, however many come at once.
func TestABatchOfTheLargestOrders(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(100_000))
	var req pb.BatchRequest
	for range 1000 {
		order := &pb.ReserveRequest{EventId: "e", ReservationId: c.NewID(), UserId: c.NewID(), Items: harness.Items("t=1"), Confirm: true}
		req.Commands = append(req.Commands, &pb.BatchCommand{Command: &pb.BatchCommand_Reserve{Reserve: order}})
	}
	large := &pb.ReserveRequest{
		EventId: "e", ReservationId: "large", UserId: "ann", Metadata: map[string]string{"m": strings.Repeat("\x01", 2047)},
		Items: []*pb.Item{{TicketId: "t", HolderIds: slices.Repeat([]string{strings.Repeat("<", 128)}, 100)}},
	}
	_, err := c.A.Stock.Reserve(t.Context(), large)
	require.NoError(t, err)
	for i := range 300 {
		req.Commands[i] = &pb.BatchCommand{
			Command: &pb.BatchCommand_Confirm{Confirm: &pb.ConfirmRequest{EventId: "e", ReservationId: "large"}},
		}
	}

	resp, err := c.A.Stock.Batch(t.Context(), &req)

	require.NoError(t, err)
	reasons := make(map[string]bool)
	for _, result := range resp.GetResults() {
		reasons[harness.Reason(status.ErrorProto(result.GetError()))] = true
	}
	assert.True(t, reasons[harness.OK] && reasons["RESULT_TOO_LARGE"], "%v", reasons)
	assert.Len(t, c.B.Serials("large"), 100)
}
