package purchase_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestABatchWithNoWinnerWritesAndLocksNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	require.Equal(t, "OK", c.A.BuyNew("last", "t=1"))
	reads, all := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead)), c.Proxy.Record(t, dbtest.Every())

	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("late", "t=1"))
	assert.Equal(t, "REPLAYED", c.A.BuyNew("last", "t=1"))
	assert.Equal(t, "OK", c.A.Confirm("last"))
	assert.Equal(t, "ALREADY_CONFIRMED", c.A.Cancel("last"))
	assert.Equal(t, 4, reads.Count())
	assert.Empty(t, slices.DeleteFunc(all.Statements(), func(sent dbtest.Statement) bool {
		plainRead := strings.HasPrefix(strings.TrimPrefix(sent.SQL, "("), "SELECT") && !strings.Contains(sent.SQL, "FOR UPDATE")
		return plainRead || sent.Tag == tag.Session || sent.Tag == tag.Health
	}))
}

func TestARetrySettlesAnUnknownOutcome(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(12, 1))
	for i, fault := range []struct {
		name   string
		tag    tag.Tag
		action dbtest.Action
		retry  string
	}{
		{"the reply to COMMIT is lost", tag.Purchase.Commit(), dbtest.DropReply, "REPLAYED"},
		{"COMMIT is lost", tag.Purchase.Commit(), dbtest.DropQuery, "OK"},
		{"the reply to the writes is lost", tag.PurchaseWrite, dbtest.DropReply, "OK"},
		{"the reply to the read is lost", tag.PurchaseRead, dbtest.DropReply, "OK"},
	} {
		c.Proxy.Drop(t, dbtest.Next(fault.tag), fault.action)
		assert.Equal(t, "DATABASE_UNAVAILABLE", c.A.BuyNew(fmt.Sprint(i), "t=3"), fault.name)
		assert.Equal(t, fault.retry, c.Either(i).BuyNew(fmt.Sprint(i), "t=3"), fault.name)
		c.A.AssertStock(int64(9-3*i), 0, int64(3+3*i))
	}
}

// A plain read misses a commit in flight, so the retry must wait for it on the key.
func TestARetryThatOvertakesItsOwnCommitBuysOnce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	commit := c.Proxy.Hold(t, dbtest.Next(tag.Purchase.Commit()))
	first := harness.Go(func() string { return c.A.BuyNew("order", "t=1") })
	commit.Await(1)

	write := c.Proxy.Record(t, dbtest.Next(tag.PurchaseWrite))
	retry := harness.Go(func() string { return c.B.BuyNew("order", "t=1") })
	write.Await(1)
	commit.Release()

	assert.Equal(t, "OK", harness.Receive(t, first))
	assert.Equal(t, "REPLAYED", harness.Receive(t, retry))
	c.A.AssertStock(0, 0, 1)
}
