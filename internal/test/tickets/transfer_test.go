package tickets_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestAGiftPassesTheWaitersEvenAfterTheSale(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), "sale_end_time: 2027-03-02T00:00:00Z\n"+issued(3))
	c.A.MustBuy("ann", "t=3")
	c.B.MustQueue("waiter", "t=1")
	serials := c.A.Serials("ann")

	ok(t, c.B.Transfer("ann", "friend", "t/"+serials[1]+"@fay"))
	assert.Equal(t, "QUEUED", c.B.Outcome("waiter"))
	c.Proxy.SetClock(harness.March(3, 0))
	ok(t, c.A.Transfer("ann", "late", "t/"+serials[2]))

	gift := c.A.Get("friend")
	assert.Equal(t, harness.Confirmed, gift.GetState())
	assert.Equal(t, "ann", gift.GetFromReservationId())
	assert.Equal(t, "fay", gift.GetIssued()[0].GetHolderId())
	assert.Equal(t, serials[:1], c.A.Serials("ann"))
	item := c.A.Get("ann").GetItems()[0]
	assert.Equal(t, []int64{3, 2, 2}, []int64{item.GetQuantity(), item.GetReturned(), item.GetTransferred()})
	assert.Equal(t, "SERIAL_REVOKED", c.A.CheckIn(serials[1], "old", ""))
	ok(t, c.A.CheckIn(gift.GetIssued()[0].GetSerial(), "new", ""))
	c.A.AssertStock(0, 0, 3)
}

func TestATransferIsSafeToRepeat(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(5))
	c.A.MustBuy("ann", "t=2")
	answers := harness.Rush(10, func(i int) string { return c.Either(i).Transfer("ann", "bob", "t=2") })
	assert.Equal(t, map[string]int{harness.OK: 1, harness.Replayed: 9}, answers)
	assert.Equal(t, "RETURNED", c.A.Outcome("ann"))

	ok(t, c.A.ReturnAll("bob", "r"))
	assert.Equal(t, harness.Replayed, c.B.Transfer("ann", "bob", "t=2"), "whatever has happened since")
	assert.Equal(t, "ID_REUSED", c.B.Transfer("ann", "bob", "t=1"))
	assert.Equal(t, "ID_REUSED", c.B.Buy("bob", "bob", "t=2"), "an id remembers the kind of its request")
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", c.B.Transfer("ann", "cy", "t=1"))
	c.A.AssertStock(5, 0, 0)
}

func TestTransferredTicketsCountAgainstBothUsers(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 9, per_user_limit: 2}]")
	c.A.MustBuy("ann", "t=2")
	c.A.MustBuy("bob", "t=1")

	assert.Equal(t, "USER_LIMIT", c.B.TransferTo("ann", "gift", "bob", "t=2"))
	assert.Equal(t, "t=2", c.A.Has("ann"))
	ok(t, c.B.TransferTo("ann", "gift", "bob", "t=1"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy("again", "ann", "t=1"))

	ok(t, c.A.Abandon("withdrawn"))
	assert.Equal(t, "ALREADY_CANCELLED", c.B.Transfer("ann", "withdrawn", "t=1"))
}

func TestOpposedTransfersDoNotDeadlock(t *testing.T) {
	t.Parallel()
	const n = 20
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 100, per_user_limit: 100}]")
	users := []string{"ann", "bob"}
	for _, user := range users {
		c.A.MustBuy(user, fmt.Sprint("t=", n))
	}
	answers := harness.Rush(2*n, func(i int) string {
		return c.Either(i/2).TransferTo(users[i%2], c.NewID(), users[1-i%2], "t=1")
	})
	assert.Equal(t, map[string]int{harness.OK: 2 * n}, answers)
	c.A.AssertStock(100-2*n, 0, 2*n)
}
