package supply_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestOfManyBuyersWithOneCodeOneWinsUntilTheHoldExpires(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(100, 50))
	c.A.AddCodes("sponsors", 0, "Golden-Ticket")
	assert.Empty(t, c.TablesWith("olden"), "only a hash is stored")
	typed := []string{"golden-ticket", " GOLDEN-TICKET ", "Golden-Ticket"}

	answers := harness.Rush(20, func(i int) string { return c.Either(i).HoldWith(typed[i%3], c.NewID(), "t=1") })
	assert.Equal(t, map[string]int{"OK": 1, "CODE_USED": 19}, answers)

	c.StopExpiry()
	c.Proxy.SetClock(harness.March(1, 1))
	winner := c.Column("SELECT reservation_id FROM reservations")[0]
	ok(t, c.B.BuyWith(typed[0], "next", "t=1"))
	assert.Equal(t, "CODE_USED", c.A.Reacquire(winner))
	ok(t, c.B.ReturnAll("next", "r"))
	ok(t, c.A.Reacquire(winner))
}

func TestAWaiterUsesItsCodeWhenItIsServed(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 2))
	c.A.AddCodes("sponsors", 1, "FIRST", "SHARED")
	ok(t, c.A.BuyWith("FIRST", "first", "t=2"))
	for _, id := range []string{"ann", "bob"} {
		order := harness.Order(id, "t=1", harness.LongWait)
		order.AccessCode = "SHARED"
		c.A.MustSubmit(order)
	}
	c.B.MustBuy("public", "t=8")

	ok(t, c.B.ReturnAll("first", "r"))
	c.A.Await("ann", harness.Held)
	assert.Equal(t, "CODE_USED", c.AwaitOutcome("bob"))
}

func TestCodesAreAddedOnceAndRevokedForGood(t *testing.T) {
	t.Parallel()
	c := start(t, "tickets: [{ticket_id: t, capacity: 10}]\nallocations: [{allocation_id: a}, {allocation_id: b}]")
	add := func(allocation string, codes ...string) (*pb.AddCodesResponse, error) {
		return c.A.Admin.AddCodes(t.Context(), &pb.AddCodesRequest{EventId: "e", AllocationId: allocation, Codes: codes, MaxUses: 2})
	}
	c.A.AddCodes("a", 2, "one")
	ok(t, c.A.HoldWith("one", "held", "t=1"))
	c.B.RevokeCodes("ONE")

	resp, err := add("a", "One", "two")
	require.NoError(t, err)
	assert.Equal(t, []int64{1, 1}, []int64{resp.GetAdded(), resp.GetExisting()})
	assert.Equal(t, "CODE_INVALID", c.A.BuyWith("one", "later", "t=1"))
	ok(t, c.A.Confirm("held"))

	for field, request := range map[string][]string{
		"codes[1]": {"b", "three", "two"}, "codes[0]": {"b", "  "}, "allocation_id": {"c", "three"}, "codes": {"b"},
	} {
		_, err := add(request[0], request[1:]...)
		assert.Equal(t, field, harness.Field(err))
	}
	assert.Equal(t, 2, c.Count("access_codes"))
}
