package purchase_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// After a long streak of new buyers a batch skips its look-ups. Nobody may notice.
func TestAStreakOfNewBuyersChangesNoAnswer(t *testing.T) {
	t.Parallel()
	const settings = "per_user_limit: %d\ntickets: [{ticket_id: t, capacity: 100000, per_user_limit: 3}, {ticket_id: last, capacity: 1}]"
	c := harness.New(t)
	r := c.Replica()
	r.Apply(fmt.Sprintf(settings, 0))
	require.Equal(t, "OK", r.Hold("first", "regular", "t=2"))
	require.Equal(t, "OK", r.Hold("last", "lucky", "last=1"))

	// Both kinds of read have one tag, and this test is about how their SQL differs.
	reads := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead))
	lastReadWasOfStockOnly := func() bool {
		all := reads.Statements()
		return !strings.Contains(all[len(all)-1].SQL, " FROM reservations ")
	}
	var sold int64
	buildStreak := func() {
		for round := 0; round == 0 || !lastReadWasOfStockOnly(); round++ {
			require.Less(t, round, 200, "no batch skipped its look-ups")
			require.Equal(t, map[string]int{"OK": 60}, harness.Rush(60, func(i int) string {
				id := fmt.Sprint("n", sold+int64(i))
				return r.Buy(id, id, "t=1")
			}))
			sold += 60
		}
	}

	buildStreak()
	assert.Equal(t, "OK", r.Hold("second", "regular", "t=1"))
	assert.True(t, lastReadWasOfStockOnly(), "a returning buyer within the limit needs no look-up")
	assert.Equal(t, "USER_LIMIT", r.Hold("third", "regular", "t=1"))

	buildStreak()
	replay, err := r.Stock.Reserve(t.Context(), &pb.ReserveRequest{
		EventId: "e", ReservationId: "last", UserId: "lucky", Items: harness.Items("last=1"),
	})
	require.NoError(t, err, "a repeat is not sold out")
	assert.True(t, replay.GetReplayed())

	buildStreak()
	assert.Equal(t, "ID_REUSED", r.Hold("first", "another", "t=1"))

	buildStreak()
	r.Apply(fmt.Sprintf(settings, 1))
	assert.Equal(t, "USER_LIMIT", r.Hold("more", "lucky", "t=1"), "a new limit on the event counts earlier orders")
	r.AssertBalance("t", harness.Balance{Released: 100000, Available: 100000 - 3 - sold, Held: 3, Sold: sold})
}

func TestRepeatsAreAnsweredWhileWritesFail(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica()
	r.Apply(harness.OneTicket(1000))
	hold := func(id int) string { return r.Hold(fmt.Sprint(id), "u", "t=1") }
	const streak = 20
	for id := range streak {
		require.Equal(t, "OK", hold(id))
	}
	c.Proxy.Drop(t, dbtest.Every(tag.PurchaseWrite), dbtest.DropQuery)
	for id := range streak {
		require.Equal(t, "DATABASE_UNAVAILABLE", hold(streak+id))
	}
	assert.Equal(t, "OK", hold(0))
}
