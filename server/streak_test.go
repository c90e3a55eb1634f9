package server_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// After a long streak of new buyers a batch skips its look-ups. Nobody may notice.
func TestAStreakOfNewBuyersChangesNoAnswer(t *testing.T) {
	t.Parallel()
	const settings = "{event_id: e, per_user_limit: %d, tickets: [{ticket_id: t, capacity: 100000, per_user_limit: 3}, {ticket_id: last, capacity: 1}]}"
	c := servertest.New(t)
	r := c.Replica()
	r.Apply(fmt.Sprintf(settings, 0))
	require.Equal(t, servertest.OK, r.Hold("e", "first", "regular", servertest.Item("t", 2)))
	require.Equal(t, servertest.OK, r.Hold("e", "last", "lucky", servertest.Item("last", 1)))

	var blind atomic.Bool // the latest batch
	c.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, " UNION ALL ") && strings.Contains(query, " FROM stock ") {
			blind.Store(!strings.Contains(query, " FROM reservations "))
		}
		return dbtest.Forward
	})
	var sold int64
	goBlind := func() {
		for round := 0; round == 0 || !blind.Load(); round++ {
			require.Less(t, round, 200, "no batch skipped its look-ups")
			require.Equal(t, map[string]int{servertest.OK: 60}, servertest.Rush(60, func(i int) string {
				id := fmt.Sprint("n", sold+int64(i))
				return r.Buy("e", id, id, servertest.Item("t", 1))
			}))
			sold += 60
		}
	}

	goBlind()
	assert.Equal(t, servertest.OK, r.Hold("e", "second", "regular", servertest.Item("t", 1)))
	assert.True(t, blind.Load(), "a returning buyer within the limit needs no look-up")
	assert.Equal(t, "USER_LIMIT", r.Hold("e", "third", "regular", servertest.Item("t", 1)))

	goBlind()
	replay, err := r.Reserve(t.Context(), &pb.ReserveRequest{EventId: "e", ReservationId: "last", UserId: "lucky", Items: []*pb.Item{servertest.Item("last", 1)}})
	require.NoError(t, err, "a repeat is not sold out")
	assert.True(t, replay.GetReplayed())

	goBlind()
	assert.Equal(t, "ID_REUSED", r.Hold("e", "first", "another", servertest.Item("t", 1)))

	goBlind()
	r.Apply(fmt.Sprintf(settings, 1))
	assert.Equal(t, "USER_LIMIT", r.Hold("e", "more", "lucky", servertest.Item("t", 1)), "a new limit on the event counts earlier orders")
	assert.Equal(t, servertest.Balance{Released: 100000, Available: 100000 - 3 - sold, Held: 3, Sold: sold}, r.Balance("e", "t"))
}

func TestRepeatsAreAnsweredWhileWritesFail(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := c.Replica()
	r.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 1000}]}")
	hold := func(id int) string { return r.Hold("e", fmt.Sprint(id), "u", servertest.Item("t", 1)) }
	const streak = 20
	for id := range streak {
		require.Equal(t, servertest.OK, hold(id))
	}
	c.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, "INSERT INTO reservations") {
			return dbtest.DropQuery
		}
		return dbtest.Forward
	})
	for id := range streak {
		require.Equal(t, "DATABASE_UNAVAILABLE", hold(streak+id))
	}
	assert.Equal(t, servertest.OK, hold(0))
}
