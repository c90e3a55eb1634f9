package server_test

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

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func assertBadField(t *testing.T, field string, err error) {
	t.Helper()
	assert.Equal(t, codes.InvalidArgument, status.Code(err), "%s: %v", field, err)
	assert.Equal(t, "INVALID_FIELD", servertest.Reason(err), field)
	assert.Equal(t, field, servertest.Field(err))
	assert.ErrorContains(t, err, field)
}

func TestABadOrderNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(100_000, 1))
	w := s.wiretap()
	refuse := func(field string, spoil func(*pb.ReserveRequest)) {
		t.Helper()
		req := &pb.ReserveRequest{EventId: "show", ReservationId: "order", UserId: "ann", Items: []*pb.Item{seat(1)}}
		spoil(req)
		_, err := s.a.Reserve(t.Context(), req)
		assertBadField(t, field, err)
	}
	refuseID := func(field, event, id string) {
		t.Helper()
		refuse(field, func(r *pb.ReserveRequest) { r.EventId, r.ReservationId = event, id })
		_, err := s.a.Confirm(t.Context(), &pb.ConfirmRequest{EventId: event, ReservationId: id})
		assertBadField(t, field, err)
		_, err = s.a.Cancel(t.Context(), &pb.CancelRequest{EventId: event, ReservationId: id, AllowMissing: true})
		assertBadField(t, field, err)
		_, err = s.a.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: event, ReservationId: id})
		assertBadField(t, field, err)
	}

	for _, name := range []string{"", "-show", "show ", "sh'ow", "shöw", strings.Repeat("a", 65)} {
		refuseID("event_id", name, "order")
		refuse("items[1].ticket_id", func(r *pb.ReserveRequest) { r.Items = append(r.Items, servertest.Item(name, 1)) })
	}
	for _, key := range []string{"", " a", "a ", "a\u00a0", "a\x00b", "a\nb", "a\u0085b", strings.Repeat("a", 129), strings.Repeat("票", 43)} {
		refuseID("reservation_id", "show", key)
		refuse("user_id", func(r *pb.ReserveRequest) { r.UserId = key })
	}
	for _, quantity := range []int64{0, -1, 10_001, math.MaxInt64, math.MinInt64} {
		refuse("items[0].quantity", func(r *pb.ReserveRequest) { r.Items[0].Quantity = quantity })
	}
	refuse("items[1].quantity", func(r *pb.ReserveRequest) { r.Items = append(r.Items, seat(10_000)) })
	refuse("items", func(r *pb.ReserveRequest) { r.Items = nil })
	refuse("items", func(r *pb.ReserveRequest) { r.Items = slices.Repeat(r.Items, 21) })
	for _, ttl := range []*durationpb.Duration{durationpb.New(-time.Second), {Seconds: 1, Nanos: -1}, {Seconds: math.MaxInt64}} {
		refuse("hold_ttl", func(r *pb.ReserveRequest) { r.HoldTtl = ttl })
	}

	assert.Empty(t, w.seen(isBatchRead))
	s.wantSeats(100_000, 0, 0)
}

func TestTheLargestOrderIsStoredWhole(t *testing.T) {
	t.Parallel()
	settings := []string{"tickets:"}
	var items []*pb.Item
	for i := range 20 {
		items = append(items, servertest.Item(fmt.Sprintf("%064d", i), 10_000))
		settings = append(settings, fmt.Sprintf("  - {ticket_id: '%064d', capacity: 10000}", i))
	}
	s := openShop(t, strings.Join(settings, "\n"))
	id, user := strings.Repeat("🎫", 32), strings.Repeat("u", 128)
	resp, err := s.a.Reserve(t.Context(), &pb.ReserveRequest{EventId: "show", ReservationId: id, UserId: user, Items: items})
	require.NoError(t, err)
	assert.Len(t, resp.GetReservation().GetItems(), 20)
	assertSameOrder(t, resp.GetReservation(), s.b.Get("show", id))
	assert.Equal(t, "OK", s.b.Hold("show", id, user, items...))
	assert.Equal(t, "OK", s.cancel(s.b, id))
}

func TestIDsAreComparedByteForByte(t *testing.T) {
	t.Parallel()
	ids := []string{
		"ann", "Ann", "ANN", "a n", "a  n", "ánn", "a\u0301nn", "ß", "ss", "票", "🎫", "🎟", "a\u200b",
		"'", "''", `"`, "`", `\`, `\\`, `\'`, `a\n`, "?", "??", "'?", "@name", "%", "_", "a;b", "-- a", "/*", "(?)",
		"1", "01", "1.0", "0x61", "x'61'", "a", "NULL", "null", "any",
	}
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 100, per_user_limit: 1}, {ticket_id: Seat, capacity: 0}]")
	got := servertest.Rush(len(ids), func(i int) string { return s.either(i).Hold("show", ids[i], ids[i], seat(1)) })
	require.Equal(t, map[string]int{"OK": len(ids)}, got)

	for _, id := range ids {
		assert.Equal(t, "USER_LIMIT", s.a.Hold("show", "second", id, seat(1)), id)
		assert.Equal(t, "OK", s.confirm(s.b, id), id)
		r := s.a.Get("show", id)
		assert.Equal(t, []string{id, id}, []string{r.GetReservationId(), r.GetUserId()})
		assert.Equal(t, [][]string{{id}}, s.pages(id, 10))
	}
	assert.Equal(t, slices.Sorted(slices.Values(ids)), slices.Concat(s.pages("", 1)...))
	assert.Equal(t, "SOLD_OUT", s.a.Hold("show", "second", "bob", servertest.Item("Seat", 1)))
	assert.Equal(t, "TICKET_NOT_FOUND", s.a.Hold("show", "second", "bob", servertest.Item("SEAT", 1)))
	assert.Equal(t, "EVENT_NOT_FOUND", s.a.Hold("Show", "second", "bob", seat(1)))
	s.wantSeats(int64(100-len(ids)), 0, int64(len(ids)))
}
