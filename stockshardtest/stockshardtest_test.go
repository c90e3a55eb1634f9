package stockshardtest_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/stockshardtest"
)

const gig = "{event_id: gig, tickets: [{ticket_id: standing, capacity: 1}]}"

func hold(t *testing.T, s *stockshardtest.Server, id string) error {
	t.Helper()
	_, err := s.Client().Reserve(t.Context(), &stockshardv1.ReserveRequest{
		EventId: "gig", ReservationId: id, UserId: id, Items: []*stockshardv1.Item{{TicketId: "standing", Quantity: 1}},
	})
	return err
}

func TestServersOnAPrivateMySQLKeepApartAndLeaveNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("STOCKSHARD_TEST_DSN", "")
	t.Setenv("TMPDIR", temp)
	t.Run("sale", func(t *testing.T) {
		s, other := stockshardtest.Start(t, gig), stockshardtest.Start(t, gig)
		restore := s.Backup()
		require.NoError(t, hold(t, s, "ann"))
		require.NoError(t, hold(t, other, "bob"))

		s.Restart()
		require.ErrorIs(t, hold(t, s, "bob"), client.ErrSoldOut)
		s.Expire("gig", "ann")
		require.NoError(t, hold(t, s, "bob"))
		restore()
		require.NoError(t, hold(t, s, "cat"))
	})
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}
