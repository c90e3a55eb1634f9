package purchase_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// stored returns every order of the event, by id.
func stored(c *harness.Cluster) map[string]*pb.Reservation {
	c.T.Helper()
	orders := make(map[string]*pb.Reservation)
	req := &pb.ListReservationsRequest{EventId: "e", PageSize: 1000}
	for {
		resp, err := c.A.Stock.ListReservations(c.T.Context(), req)
		require.NoError(c.T, err)
		for _, r := range resp.GetReservations() {
			orders[r.GetReservationId()] = r
		}
		if req.PageToken = resp.GetNextPageToken(); req.GetPageToken() == "" {
			return orders
		}
	}
}

func assertSameOrder(t *testing.T, want, got *pb.Reservation) {
	t.Helper()
	assert.Empty(t, cmp.Diff(want, got, protocmp.Transform()))
}
