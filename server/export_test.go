package server_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (v *venue) export() (all []*pb.Reservation, err error) {
	stream, err := v.b.Admin.ExportReservations(v.t.Context(), &pb.ExportReservationsRequest{EventId: v.id})
	for err == nil {
		var resp *pb.ExportReservationsResponse
		resp, err = stream.Recv()
		all = append(all, resp.GetReservations()...)
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}

func TestAnExportReadsOneSnapshot(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	_, err := v.export()
	assert.Equal(t, "EVENT_NOT_FOUND", servertest.Reason(err))
	v.apply(eventOfCapacity, 3000)
	exported, err := v.export()
	require.NoError(t, err)
	assert.Empty(t, exported)
	const orders = 2000 // whole pages, so the last one is empty
	v.fill(orders, "t")

	secondPage := v.snare("reservation_id > 'order-01000'").during(func() string {
		exported, err = v.export()
		return servertest.Reason(err)
	})
	v.sell("placed later", "t", 1)
	require.Equal(t, servertest.OK, v.giveBack("order-01999", "r"))
	require.Equal(t, servertest.OK, secondPage())

	require.Len(t, exported, orders)
	for i, r := range exported {
		require.Equal(t, fmt.Sprintf("order-%05d", 1+i), r.GetReservationId())
		require.Equal(t, pb.ReservationState_RESERVATION_STATE_CONFIRMED, r.GetState())
	}
	assert.True(t, proto.Equal(v.a.Get(v.id, "order-00001"), exported[0]))

	v.snare("reservation_id > 'order-01000'").fate <- dbtest.DropQuery
	_, err = v.export()
	assert.Equal(t, "DATABASE_UNAVAILABLE", servertest.Reason(err), "a broken export doesn't pass for a whole one")
}
