package admin_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func export(c *harness.Cluster) (all []*pb.Reservation, err error) {
	stream, err := c.B.Admin.ExportReservations(c.T.Context(), &pb.ExportReservationsRequest{EventId: c.EventID})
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
	c := harness.StartAt(t, harness.March(1, 0), "")
	_, err := export(c)
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(err))
	c.B.Apply(harness.OneTicket(3000))
	exported, err := export(c)
	require.NoError(t, err)
	assert.Empty(t, exported)
	const orders = 2000 // whole pages, so the last one is empty
	c.Fill(orders)

	readOfSecondPage := dbtest.Next(tag.ExportPage).With("order-01000")
	secondPage := c.HoldCall(readOfSecondPage, func() string {
		exported, err = export(c)
		return harness.Reason(err)
	})
	c.A.MustBuy("placed later", "t=1")
	require.Equal(t, "OK", c.A.ReturnAll("order-01999", "r"))
	require.Equal(t, "OK", secondPage())

	require.Len(t, exported, orders)
	for i, r := range exported {
		require.Equal(t, fmt.Sprintf("order-%05d", 1+i), r.GetReservationId())
		require.Equal(t, harness.Confirmed, r.GetState())
	}
	assert.True(t, proto.Equal(c.A.Get("order-00001"), exported[0]))

	c.Proxy.Drop(t, readOfSecondPage, dbtest.DropQuery)
	_, err = export(c)
	assert.Equal(t, "DATABASE_UNAVAILABLE", harness.Reason(err), "a broken export doesn't pass for a whole one")
}
