package server_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (v *venue) applyExample(name string) {
	v.t.Helper()
	text, err := os.ReadFile("../examples/events/" + name + ".yaml")
	require.NoError(v.t, err)
	v.id = v.b.Apply(string(text)).GetEvent().GetEventId()
	assert.Empty(v.t, v.a.Apply(string(text)).GetChanges())
}

func TestTheConcertExampleSells(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.applyExample("concert")
	assert.Equal(t, "ORDER_LIMIT", v.buy("u", "general", 4))
	assert.Equal(t, servertest.OK, v.buy("u", "general", 3))
	assert.Equal(t, "USER_LIMIT", v.buy("u", "general", 2))
	v.assertBalance("general", servertest.Balance{Released: 10000, Available: 9997, Sold: 3})
}

func TestTheConventionExampleSells(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.applyExample("convention")
	assert.Equal(t, servertest.OK, v.buy("u", "weekend-vip", 1))
	assert.Equal(t, "USER_LIMIT", v.buy("u", "weekend-vip", 1))
	assert.Equal(t, servertest.OK, v.a.Buy(v.id, "days", "u", servertest.Item("sat", 2), servertest.Item("sun", 1)))
	assert.Equal(t, "USER_LIMIT", v.buy("u", "sun", 1))
	v.assertBalance("weekend-vip", servertest.Balance{Released: 2000, Available: 1999, Sold: 1})
	v.assertBalance("saturday", servertest.Balance{Released: 30000, Available: 29997, Sold: 3})
	v.assertBalance("sunday", servertest.Balance{Released: 30000, Available: 29998, Sold: 2})
}

func TestTheGiveawayExampleRunsForTenDays(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.applyExample("giveaway")
	assert.Equal(t, "SALE_NOT_STARTED", v.buy("regular", "entry", 1))

	var released, sold int64
	// Quiet days leave stock for the busy ones, which sell out.
	for i, buyers := range []int{400, 100, 600, 20, 0, 300, 750, 350, 50, 900} {
		v.Proxy.SetClock(venueTime(1+i, 2)) // 10:00 in Shanghai
		released += 1000
		if reason := v.buy("regular", "entry", 1); i < 3 {
			assert.Equal(t, servertest.OK, reason)
			sold++
		} else {
			assert.Equal(t, "USER_LIMIT", reason, "the limit covers all days")
		}
		winners := min(buyers, int(released-sold)/3)
		answers := v.rush(buyers, "entry", 3)
		assert.Equal(t, winners, answers[servertest.OK], "day %d", 1+i)
		assert.Equal(t, buyers-winners, answers["SOLD_OUT"], "day %d", 1+i)
		sold += 3 * int64(winners)
		v.assertBalance("entry", servertest.Balance{Released: released, Available: released - sold, Sold: sold})
	}
	for ; sold < released; sold++ {
		require.Equal(t, servertest.OK, v.buy(v.newID(), "entry", 1))
	}
	v.awaitAvailability("entry", 0, pb.SaleState_SALE_STATE_SOLD_OUT, time.Time{})

	v.Proxy.SetClock(venueTime(10, 16))
	assert.Equal(t, "SALE_ENDED", v.buy("late", "entry", 1))
	v.Proxy.SetClock(venueTime(12, 0))
	v.assertBalance("entry", servertest.Balance{Released: 10000, Sold: 10000})
}
