package purchase_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// pages returns the ids on each page of a listing. It alternates between the replicas.
func pages(c *harness.Cluster, user string, size int64) (pages [][]string) {
	c.T.Helper()
	req := &pb.ListReservationsRequest{EventId: "e", UserId: user, PageSize: size}
	for {
		resp, err := c.Either(len(pages)).Stock.ListReservations(c.T.Context(), req)
		require.NoError(c.T, err)
		var ids []string
		for _, r := range resp.GetReservations() {
			ids = append(ids, r.GetReservationId())
		}
		pages = append(pages, ids)
		if req.PageToken = resp.GetNextPageToken(); req.GetPageToken() == "" {
			return pages
		}
	}
}

func TestReservationsAreListedInPages(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	c.A.On("encore").Apply(harness.TicketOnRows(10, 1))
	require.Equal(t, "OK", c.A.On("encore").Hold("0", "ann", "t=1"))
	for id, user := range map[string]string{"1": "ann", "2": "bob", "3": "ann", "4": "ann"} {
		require.Equal(t, "OK", c.A.Hold(id, user, "t=1"))
	}

	assert.Equal(t, [][]string{{"1", "2"}, {"3", "4"}}, pages(c, "", 2), "a full last page has no token")
	assert.Equal(t, [][]string{{"1", "3"}, {"4"}}, pages(c, "ann", 2))
	assert.Equal(t, [][]string{nil}, pages(c, "nobody", 2))

	req := &pb.ListReservationsRequest{EventId: "e", PageSize: 3}
	resp, err := c.A.Stock.ListReservations(t.Context(), req)
	require.NoError(t, err)
	require.Equal(t, "OK", c.A.Hold("0", "ann", "t=1"))
	req.PageToken = resp.GetNextPageToken()
	resp, err = c.A.Stock.ListReservations(t.Context(), req)
	require.NoError(t, err)
	require.Len(t, resp.GetReservations(), 1, "a new order doesn't shift the pages")
	assert.Equal(t, "4", resp.GetReservations()[0].GetReservationId())
}

func TestPageSizeHasADefaultAndAMaximum(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	require.Equal(t, map[string]int{"OK": 1001}, harness.Rush(1001, func(i int) string { return c.A.Abandon(fmt.Sprint(i)) }))
	assert.Len(t, pages(c, "", 0)[0], 100)
	assert.Len(t, pages(c, "", math.MaxInt64)[0], 1000)
}

func TestABadListingNamesItsField(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	for _, id := range []string{"first", "second"} {
		require.Equal(t, "OK", c.A.Hold(id, "ann", "t=1"))
	}
	resp, err := c.A.Stock.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "e", UserId: "ann", PageSize: 1})
	require.NoError(t, err)
	token := resp.GetNextPageToken()

	for field, requests := range map[string][]*pb.ListReservationsRequest{
		"event_id":  {{}},
		"user_id":   {{EventId: "e", UserId: "ann "}},
		"page_size": {{EventId: "e", PageSize: -1}},
		"page_token": {
			{EventId: "e", UserId: "ann", PageToken: "not a token"},
			{EventId: "e", UserId: "ann", PageToken: "AAAA"},
			{EventId: "e", UserId: "ann", PageToken: token[:len(token)-3]},
			{EventId: "e", UserId: "bob", PageToken: token},
			{EventId: "e", PageToken: token},
			{EventId: "encore", UserId: "ann", PageToken: token},
		},
	} {
		for _, req := range requests {
			_, err := c.A.Stock.ListReservations(t.Context(), req)
			assertBadField(t, field, err)
		}
	}
	_, err = c.A.Stock.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "encore"})
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(err))
}
