package server_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// pages returns the ids on each page of a listing. The replicas take turns.
func (s *shop) pages(user string, size int64) (pages [][]string) {
	s.t.Helper()
	req := &pb.ListReservationsRequest{EventId: "show", UserId: user, PageSize: size}
	for {
		resp, err := s.either(len(pages)).ListReservations(s.t.Context(), req)
		require.NoError(s.t, err)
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
	s := openShop(t, seats(10, 1))
	s.a.Apply("event_id: encore\n" + seats(10, 1))
	require.Equal(t, "OK", s.a.Hold("encore", "0", "ann", seat(1)))
	for id, user := range map[string]string{"1": "ann", "2": "bob", "3": "ann", "4": "ann"} {
		require.Equal(t, "OK", s.a.Hold("show", id, user, seat(1)))
	}

	assert.Equal(t, [][]string{{"1", "2"}, {"3", "4"}}, s.pages("", 2), "a full last page has no token")
	assert.Equal(t, [][]string{{"1", "3"}, {"4"}}, s.pages("ann", 2))
	assert.Equal(t, [][]string{nil}, s.pages("nobody", 2))

	req := &pb.ListReservationsRequest{EventId: "show", PageSize: 3}
	resp, err := s.a.ListReservations(t.Context(), req)
	require.NoError(t, err)
	require.Equal(t, "OK", s.a.Hold("show", "0", "ann", seat(1)))
	req.PageToken = resp.GetNextPageToken()
	resp, err = s.a.ListReservations(t.Context(), req)
	require.NoError(t, err)
	require.Len(t, resp.GetReservations(), 1, "a new order doesn't shift the pages")
	assert.Equal(t, "4", resp.GetReservations()[0].GetReservationId())
}

func TestPageSizeHasADefaultAndAMaximum(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	require.Equal(t, map[string]int{"OK": 1001}, servertest.Rush(1001, func(i int) string { return s.abandon(s.a, fmt.Sprint(i)) }))
	assert.Len(t, s.pages("", 0)[0], 100)
	assert.Len(t, s.pages("", math.MaxInt64)[0], 1000)
}

func TestABadListingNamesItsField(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(10, 1))
	for _, id := range []string{"first", "second"} {
		require.Equal(t, "OK", s.a.Hold("show", id, "ann", seat(1)))
	}
	resp, err := s.a.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "show", UserId: "ann", PageSize: 1})
	require.NoError(t, err)
	token := resp.GetNextPageToken()

	for field, requests := range map[string][]*pb.ListReservationsRequest{
		"event_id":  {{}},
		"user_id":   {{EventId: "show", UserId: "ann "}},
		"page_size": {{EventId: "show", PageSize: -1}},
		"page_token": {
			{EventId: "show", UserId: "ann", PageToken: "not a token"},
			{EventId: "show", UserId: "ann", PageToken: "AAAA"},
			{EventId: "show", UserId: "ann", PageToken: token[:len(token)-3]},
			{EventId: "show", UserId: "bob", PageToken: token},
			{EventId: "show", PageToken: token},
			{EventId: "encore", UserId: "ann", PageToken: token},
		},
	} {
		for _, req := range requests {
			_, err := s.a.ListReservations(t.Context(), req)
			assertBadField(t, field, err)
		}
	}
	_, err = s.a.ListReservations(t.Context(), &pb.ListReservationsRequest{EventId: "encore"})
	assert.Equal(t, "EVENT_NOT_FOUND", servertest.Reason(err))
}

// FuzzPageToken uses its input both as a token and as the key in one.
func FuzzPageToken(f *testing.F) {
	for _, seed := range []string{"order-1", "票'?", "a\x00b", "\xff", "AAAAAAAA", "====", server.PageToken("order-1", "mine")} {
		f.Add(seed)
	}
	start := func(token, listing string) (string, error) {
		return server.PageStart(&pb.ListReservationsRequest{PageToken: token}, listing)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if after, err := start(input, "mine"); err != nil {
			assert.Equal(t, reason.InvalidField, reason.Of(err))
		} else if input != "" {
			require.NoError(t, reason.CheckKey("key", after))
		}

		token := server.PageToken(input, "mine")
		_, err := start(token, "theirs")
		require.Error(t, err)
		after, err := start(token, "mine")
		if reason.CheckKey("key", input) != nil {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		assert.Equal(t, input, after)
	})
}
