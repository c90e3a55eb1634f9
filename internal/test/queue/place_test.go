package queue_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func polledPlace(r *harness.Replica, id string) int64 {
	r.T.Helper()
	resp, err := r.Stock.GetReservation(r.T.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: id})
	require.NoError(r.T, err)
	return resp.GetPlaceInLine()
}

func TestThereIsNoPlaceUntilTheQueueCanBeRead(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(0))
	for _, id := range []string{"first", "second", "third"} {
		c.A.MustQueue(id, "t=1")
	}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var watch pb.StockService_WatchReservationClient
	nextPlace := func() int64 {
		resp, err := watch.Recv()
		require.NoError(t, err)
		return resp.GetPlaceInLine()
	}
	t.Run("while reads fail", func(t *testing.T) {
		c.Proxy.Drop(t, dbtest.Every(tag.QueuePlaces), dbtest.DropQuery)
		assert.Zero(t, polledPlace(c.B, "third"))
		var err error
		watch, err = c.B.Stock.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: "third"})
		require.NoError(t, err)
		assert.Zero(t, nextPlace())
	})
	assert.EqualValues(t, 3, nextPlace())
}

func TestAnOldReadingGivesNoPlaceToALaterOrder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(0))
	c.A.MustQueue("first", "t=1")
	require.EqualValues(t, 1, polledPlace(c.B, "first"))
	c.Proxy.Drop(t, dbtest.Every(tag.QueuePlaces), dbtest.DropQuery)
	c.A.MustQueue("second", "t=1")
	c.A.MustQueue("third", "t=1")
	assert.Zero(t, polledPlace(c.B, "third"))
}
