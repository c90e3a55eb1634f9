package server_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// FuzzPageToken uses its input both as a token and as the key in one.
func FuzzPageToken(f *testing.F) {
	for _, seed := range []string{
		"order-1", "票'?", "a\x00b", "\xff", "AAAAAAAA", "====", server.PageToken("order-1", "mine"),
		"concert\norder-1", "concert\n", "\norder-1", "a\nb\nc", server.PageToken("concert\norder-1", "mine"),
	} {
		f.Add(seed)
	}
	start := func(token, listing string) (string, error) {
		return server.PageStart(&pb.ListReservationsRequest{PageToken: token}, listing)
	}
	f.Fuzz(func(t *testing.T, input string) {
		if after, err := start(input, "mine"); err != nil {
			assert.Equal(t, reason.InvalidField, reason.Of(err))
		} else if input != "" {
			require.True(t, isPageKey(after), "a page starts after %q", after)
		}

		token := server.PageToken(input, "mine")
		_, err := start(token, "theirs")
		require.Error(t, err)
		after, err := start(token, "mine")
		if !isPageKey(input) {
			require.Error(t, err)
			return
		}
		require.NoError(t, err)
		assert.Equal(t, input, after)
	})
}

// isPageKey reports whether key is one id, or two on separate lines, as in a listing over all events.
func isPageKey(key string) bool {
	ids := strings.Split(key, "\n")
	return len(ids) <= 2 && !slices.ContainsFunc(ids, func(id string) bool { return reason.CheckKey("id", id) != nil })
}
