package server_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// These tests must know which batch a command joins. No caller can tell that, so they hand
// commands to the server directly. The other tests of a purchase are in internal/test/purchase.

// A waitingContext tells when a call begins to wait, which is once it is queued.
type waitingContext struct {
	context.Context
	waiting func()
}

func (c waitingContext) Done() <-chan struct{} {
	c.waiting()
	return c.Context.Done()
}

// enqueue returns once command waits for a batch on replica A. The channel gives its reason.
func enqueue(ctx context.Context, c *harness.Cluster, command sale.Command) <-chan string {
	c.T.Helper()
	queued := make(chan struct{})
	result := harness.Go(func() string {
		result, err := c.A.Server.Do(waitingContext{ctx, sync.OnceFunc(func() { close(queued) })}, c.EventID, command)
		switch {
		case result.Replayed:
			return "REPLAYED"
		case reason.Of(err) != "":
			return string(reason.Of(err))
		}
		return harness.Reason(err)
	})
	harness.Receive(c.T, queued)
	return result
}

// occupyWriters keeps replica A's writers busy with orders that will be refused. The orders
// that are enqueued before release is called share one batch.
func occupyWriters(c *harness.Cluster) (release func()) {
	c.T.Helper()
	var reads []*dbtest.Rule
	for i := range 8 {
		id := fmt.Sprint("occupier-", i)
		reads = append(reads, c.Proxy.Hold(c.T, dbtest.Every(tag.PurchaseRead).With(id)))
		enqueue(c.T.Context(), c, &sale.Reserve{ID: id, User: id, Items: sale.Basket{{Ticket: "unknown", Quantity: 1}}})
	}
	return func() {
		for _, read := range reads {
			read.Release()
		}
	}
}

// buyCommand is the command behind [harness.Replica.BuyNew].
func buyCommand(id string, quantity int64) *sale.Reserve {
	return &sale.Reserve{ID: id, User: id, Items: sale.Basket{{Ticket: "t", Quantity: quantity}}, SellAtOnce: true}
}

const twoEach = "tickets: [{ticket_id: t, capacity: 100, per_user_limit: 2}]"

func TestRefusalsAndReplaysDoNotSplitABatch(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, twoEach)
	require.Equal(t, "OK", c.B.BuyNew("old", "t=1"))
	require.Equal(t, "OK", c.B.BuyNew("other", "t=1"))
	writes, commits := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite)), c.Proxy.Record(t, dbtest.Every(tag.Purchase.Commit()))
	release := occupyWriters(c)
	var winners []<-chan string
	losers := make(map[string]<-chan string)
	for want, order := range map[string]*sale.Reserve{
		"REPLAYED": buyCommand("old", 1), "ID_REUSED": buyCommand("other", 2), "USER_LIMIT": buyCommand("greedy", 3),
	} {
		winners = append(winners, enqueue(t.Context(), c, buyCommand("before-"+want, 1)))
		losers[want] = enqueue(t.Context(), c, order)
		winners = append(winners, enqueue(t.Context(), c, buyCommand("after-"+want, 1)))
	}
	commit := c.Proxy.Hold(t, dbtest.Next(tag.Purchase.Commit()))
	release()

	commit.Await(1)
	for want, reply := range losers {
		assert.Equal(t, want, harness.Receive(t, reply), "it doesn't wait for the commit")
	}
	for _, reply := range winners {
		assert.Empty(t, reply, "a sale was acknowledged before its commit")
	}
	commit.Release()
	for _, reply := range winners {
		assert.Equal(t, "OK", harness.Receive(t, reply))
	}
	assert.Equal(t, 1, writes.Count())
	assert.Equal(t, 1, commits.Count())
	c.A.AssertStock(92, 0, 8)
}

func TestAWinnerThatFailsCausesNoSellOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	release := occupyWriters(c)
	first, second := enqueue(t.Context(), c, buyCommand("first", 1)), enqueue(t.Context(), c, buyCommand("second", 1))

	write := c.Proxy.Hold(t, dbtest.Next(tag.PurchaseWrite))
	release()
	write.Await(1)
	require.Equal(t, "OK", c.B.Abandon("first"))
	write.Release()

	assert.Equal(t, "ALREADY_CANCELLED", harness.Receive(t, first))
	assert.Equal(t, "OK", harness.Receive(t, second))
	c.A.AssertStock(0, 0, 1)
}

func TestADoubleClickWithinABatchBuysOnce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, twoEach)
	writes := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite))
	release := occupyWriters(c)
	first, second := enqueue(t.Context(), c, buyCommand("order", 2)), enqueue(t.Context(), c, buyCommand("order", 2))
	release()

	assert.Equal(t, "OK", harness.Receive(t, first))
	assert.Equal(t, "REPLAYED", harness.Receive(t, second))
	assert.Equal(t, 1, writes.Count())
	c.A.AssertStock(98, 0, 2)
}

func TestCallersThatGaveUpAreDropped(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	release := occupyWriters(c)
	ctx, giveUp := context.WithCancel(t.Context())
	impatient, patient := enqueue(ctx, c, buyCommand("impatient", 1)), enqueue(t.Context(), c, buyCommand("patient", 2))
	giveUp()
	assert.Equal(t, context.Canceled.Error(), harness.Receive(t, impatient))
	release()

	assert.Equal(t, "OK", harness.Receive(t, patient))
	c.A.AssertStock(8, 0, 2)
}

func TestACallerThatLeavesInMidCommitFailsNobodyElse(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	release := occupyWriters(c)
	ctx, giveUp := context.WithCancel(t.Context())
	impatient, patient := enqueue(ctx, c, buyCommand("impatient", 1)), enqueue(t.Context(), c, buyCommand("patient", 2))
	write := c.Proxy.Hold(t, dbtest.Next(tag.PurchaseWrite))
	release()
	write.Await(1)
	giveUp()
	assert.Equal(t, context.Canceled.Error(), harness.Receive(t, impatient))
	write.Release()

	assert.Equal(t, "OK", harness.Receive(t, patient))
	assert.Equal(t, "ALREADY_CONFIRMED", c.B.Abandon("impatient"))
	c.A.AssertStock(7, 0, 3)
}

// A batch that also gives back writes its allowances with another clause.
func TestGuardOfATicketLimitThatHasChanged(t *testing.T) {
	t.Parallel()
	const settings = "tickets: [{ticket_id: t, capacity: 10, shard_count: 1, per_user_limit: %d}]"
	for _, tc := range []struct {
		name          string
		before, after int
		rival         int64
		want          string
	}{
		{"set", 0, 3, 1, "USER_LIMIT"},
		{"lowered", 9, 3, 1, "USER_LIMIT"},
		{"raised", 1, 3, 0, "OK"},
		{"lifted", 1, 0, 0, "OK"},
	} {
		for _, givesBack := range []bool{false, true} {
			t.Run(fmt.Sprint(tc.name, ",givesBack=", givesBack), func(t *testing.T) {
				t.Parallel()
				c := harness.Start(t, fmt.Sprintf(settings, tc.before))
				require.Equal(t, "OK", c.A.Buy("earlier", "new", "t=1"))
				require.Equal(t, "OK", c.A.Hold("overdue", "overdue", "t=1"))
				c.A.Apply(fmt.Sprintf(settings, tc.after))
				c.StopExpiry()
				release := occupyWriters(c)
				if givesBack {
					c.Proxy.Advance(harness.PastTheHold)
					repeat := buyCommand("overdue", 1)
					repeat.SellAtOnce = false
					enqueue(t.Context(), c, repeat)
				}
				order := enqueue(t.Context(), c, buyCommand("new", 2))

				write := c.Proxy.Hold(t, dbtest.Next(tag.PurchaseWrite))
				release()
				held := write.Await(1)
				require.True(t, held.Has("new"), held)
				require.Equal(t, givesBack, held.Has("overdue"), held)
				if tc.rival > 0 {
					require.Equal(t, "OK", c.B.Buy("rival", "new", fmt.Sprint("t=", tc.rival)))
				}
				write.Release()
				assert.Equal(t, tc.want, harness.Receive(t, order))
			})
		}
	}
}

// Such a batch changes no stock row, so no UPDATE would meet the fence.
func TestGuardWhenATakeAndAGiveBackCancelOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	require.Equal(t, "OK", c.A.Hold("overdue", "overdue", "t=2"))
	c.StopExpiry()
	release := occupyWriters(c)
	c.Proxy.Advance(harness.PastTheHold)
	repeat := buyCommand("overdue", 2)
	repeat.SellAtOnce = false
	replay, order := enqueue(t.Context(), c, repeat), enqueue(t.Context(), c, buyCommand("new", 2))

	write := c.Proxy.Hold(t, dbtest.Next(tag.PurchaseWrite))
	release()
	held := write.Await(1)
	require.True(t, held.Has("overdue") && held.Has("new"), held)
	c.B.Apply("per_user_limit: 1\n" + harness.TicketOnRows(10, 1))
	write.Release()

	assert.Equal(t, "USER_LIMIT", harness.Receive(t, order))
	assert.Equal(t, "REPLAYED", harness.Receive(t, replay))
	c.A.AssertStock(10, 0, 0)
}

func TestALockedReservationDoesNotStallLaterConfirms(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 2))
	require.Equal(t, "OK", c.A.Hold("locked", "ann", "t=1"))
	require.Equal(t, "OK", c.A.Hold("free", "bob", "t=1"))
	unlock := c.Lock("reservations WHERE event_id = 'e' AND reservation_id = 'locked'")
	first, retry := enqueue(t.Context(), c, sale.Confirm{ID: "locked"}), enqueue(t.Context(), c, sale.Confirm{ID: "locked"})

	assert.Equal(t, "OK", c.A.Confirm("free"))
	unlock()
	assert.Equal(t, "OK", harness.Receive(t, first))
	assert.Equal(t, "OK", harness.Receive(t, retry))
}

// A hollowCommand panics once a writer asks what it needs to read.
type hollowCommand struct{ sale.Command }

func (hollowCommand) Keys() []sale.Key { return []sale.Key{{Kind: sale.ReservationKey, ID: "order"}} }
func (hollowCommand) Lane() sale.Lane  { return sale.TakeLane }

func TestAPanicInAWriterFailsOnlyItsBatch(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	c.A = c.Replica(harness.WithoutLog)
	for range 30 { // more than there are writers to lose
		_, err := c.A.Server.Do(t.Context(), "e", hollowCommand{})
		require.ErrorIs(t, err, reason.ErrInternal)
	}
	assert.Equal(t, "OK", c.A.BuyNew("order", "t=1"))
}
