package purchase_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func assertBadField(t *testing.T, field string, err error) {
	t.Helper()
	assert.Equal(t, codes.InvalidArgument, status.Code(err), "%s: %v", field, err)
	assert.Equal(t, "INVALID_FIELD", harness.Reason(err), field)
	assert.Equal(t, field, harness.Field(err))
	assert.ErrorContains(t, err, field)
}

func TestABadOrderNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(100_000, 1))
	reads := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead))
	refuse := func(field string, spoil func(*pb.ReserveRequest)) {
		t.Helper()
		req := &pb.ReserveRequest{EventId: "e", ReservationId: "order", UserId: "ann", Items: harness.Items("t=1")}
		spoil(req)
		_, err := c.A.Stock.Reserve(t.Context(), req)
		assertBadField(t, field, err)
	}
	refuseID := func(field, event, id string) {
		t.Helper()
		refuse(field, func(r *pb.ReserveRequest) { r.EventId, r.ReservationId = event, id })
		_, err := c.A.Stock.Confirm(t.Context(), &pb.ConfirmRequest{EventId: event, ReservationId: id})
		assertBadField(t, field, err)
		_, err = c.A.Stock.Cancel(t.Context(), &pb.CancelRequest{EventId: event, ReservationId: id, AllowMissing: true})
		assertBadField(t, field, err)
		_, err = c.A.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: event, ReservationId: id})
		assertBadField(t, field, err)
	}

	for _, name := range []string{"", "-show", "show ", "sh'ow", "shöw", strings.Repeat("a", 65)} {
		refuseID("event_id", name, "order")
		refuse("items[1].ticket_id", func(r *pb.ReserveRequest) { r.Items = append(r.Items, harness.Item(name, 1)) })
	}
	for _, key := range []string{
		"", " a", "a ", "a\u00a0", "a\x00b", "a\nb", "a\u0085b", strings.Repeat("a", 129), strings.Repeat("票", 43),
	} {
		refuseID("reservation_id", "e", key)
		refuse("user_id", func(r *pb.ReserveRequest) { r.UserId = key })
	}
	for _, quantity := range []int64{0, -1, 10_001, math.MaxInt64, math.MinInt64} {
		refuse("items[0].quantity", func(r *pb.ReserveRequest) { r.Items[0].Quantity = quantity })
	}
	refuse("items[1].quantity", func(r *pb.ReserveRequest) { r.Items = append(r.Items, harness.Item("t", 10_000)) })
	refuse("items", func(r *pb.ReserveRequest) { r.Items = nil })
	refuse("items", func(r *pb.ReserveRequest) { r.Items = slices.Repeat(r.Items, 101) })
	for _, ttl := range []*durationpb.Duration{durationpb.New(-time.Second), {Seconds: 1, Nanos: -1}, {Seconds: math.MaxInt64}} {
		refuse("hold_ttl", func(r *pb.ReserveRequest) { r.HoldTtl = ttl })
	}

	assert.Empty(t, reads.Statements())
	c.A.AssertStock(100_000, 0, 0)

	c.A.MustHold("good", "t=1")
	assert.Positive(t, reads.Count(), "a good order is read")
}

func TestTheLargestOrderIsStoredWhole(t *testing.T) {
	t.Parallel()
	settings := []string{"tickets:"}
	var items []string
	for i := range 20 {
		items = append(items, fmt.Sprintf("%064d=10000", i))
		settings = append(settings, fmt.Sprintf("  - {ticket_id: '%064d', capacity: 10000}", i))
	}
	c := harness.Start(t, strings.Join(settings, "\n"))
	basket := strings.Join(items, " ")
	id, user := strings.Repeat("🎫", 32), strings.Repeat("u", 128)
	resp, err := c.A.Stock.Reserve(t.Context(), &pb.ReserveRequest{
		EventId: "e", ReservationId: id, UserId: user, Items: harness.Items(basket),
	})
	require.NoError(t, err)
	assert.Len(t, resp.GetReservation().GetItems(), 20)
	assertSameOrder(t, resp.GetReservation(), c.B.Get(id))
	assert.Equal(t, "OK", c.B.Hold(id, user, basket))
	assert.Equal(t, "OK", c.B.Cancel(id))
}

func TestIDsAreComparedByteForByte(t *testing.T) {
	t.Parallel()
	ids := []string{
		"ann", "Ann", "ANN", "a n", "a  n", "ánn", "a\u0301nn", "ß", "ss", "票", "🎫", "🎟", "a\u200b",
		"'", "''", `"`, "`", `\`, `\\`, `\'`, `a\n`, "?", "??", "'?", "@name", "%", "_", "a;b", "-- a", "/*", "(?)",
		"1", "01", "1.0", "0x61", "x'61'", "a", "NULL", "null", "any",
	}
	c := harness.Start(t, `tickets:
  - {ticket_id: t, capacity: 100, per_user_limit: 1}
  - {ticket_id: Ab, capacity: 0}
  - {ticket_id: ab, capacity: 1}`)
	got := harness.Rush(len(ids), func(i int) string { return c.Either(i).Hold(ids[i], ids[i], "t=1") })
	require.Equal(t, map[string]int{"OK": len(ids)}, got)

	for _, id := range ids {
		assert.Equal(t, "USER_LIMIT", c.A.Hold("second", id, "t=1"), id)
		assert.Equal(t, "OK", c.B.Confirm(id), id)
		r := c.A.Get(id)
		assert.Equal(t, []string{id, id}, []string{r.GetReservationId(), r.GetUserId()})
		assert.Equal(t, [][]string{{id}}, pages(c, id, 10))
	}
	assert.Equal(t, slices.Sorted(slices.Values(ids)), slices.Concat(pages(c, "", 1)...))
	assert.Equal(t, "SOLD_OUT", c.A.Hold("second", "bob", "Ab=1"))
	assert.Equal(t, "TICKET_NOT_FOUND", c.A.Hold("second", "bob", "AB=1"))
	assert.Equal(t, "EVENT_NOT_FOUND", c.A.On("E").Hold("second", "bob", "t=1"))
	c.A.AssertStock(int64(100-len(ids)), 0, int64(len(ids)))
}
