package purchase_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestALockedRowIsNotASellOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(2, 2))
	writes := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With("order"))
	unlock := c.Lock("stock WHERE row_no = 1")
	order := harness.Go(func() string { return c.A.BuyNew("order", "t=2") })
	writes.Await(2) // so the first wait has timed out
	assert.Empty(t, order)

	unlock()
	assert.Equal(t, "OK", harness.Receive(t, order))
	c.A.AssertStock(0, 0, 2)
}

func TestAConfirmDoesNotWaitForLockedStock(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 2))
	require.Equal(t, "OK", c.A.Hold("paid", "ann", "t=1"))
	require.Equal(t, "OK", c.A.Hold("unpaid", "bob", "t=1"))
	orderWrites := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With("stuck"))
	cancelWrites := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With("unpaid"))
	unlock := c.Lock("stock")
	order := harness.Go(func() string { return c.A.Buy("stuck", "ann", "t=1") })
	cancel := harness.Go(func() string { return c.A.Cancel("unpaid") })
	orderWrites.Await(1)
	cancelWrites.Await(1)

	assert.Equal(t, "OK", c.A.Confirm("paid"))
	assert.Empty(t, order)
	assert.Empty(t, cancel)

	unlock()
	assert.Equal(t, "OK", harness.Receive(t, order))
	assert.Equal(t, "OK", harness.Receive(t, cancel))
	c.A.AssertStock(8, 0, 2)
}

func TestLockedEventsDoNotStallAnother(t *testing.T) {
	t.Parallel()
	for _, locked := range []int{1, 30} { // a replica has 20 writers
		t.Run(fmt.Sprint(locked), func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.TicketOnRows(20, 2))
			var writes []*dbtest.Rule
			for i := range locked {
				event := fmt.Sprint("locked-", i)
				c.A.On(event).Apply(harness.TicketOnRows(100, 2))
				writes = append(writes, c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With(event)))
			}
			unlock := c.Lock("stock WHERE event_id LIKE 'locked-%'")
			const buyers = 60
			stuck := harness.Go(func() map[string]int {
				return harness.Rush(buyers, func(i int) string {
					return c.A.On(fmt.Sprint("locked-", i%locked)).Hold(fmt.Sprint(i), fmt.Sprint(i), "t=1")
				})
			})
			for _, write := range writes {
				write.Await(1)
			}

			// Sharing writers equally with the locked events would outlast their callers' patience.
			for i := range 20 {
				require.Equal(t, "OK", c.A.Hold(fmt.Sprint(i), "ann", "t=1"))
				require.Equal(t, "OK", c.A.Confirm(fmt.Sprint(i)))
			}
			unlock()
			assert.Equal(t, map[string]int{"OK": buyers}, harness.Receive(t, stuck))
		})
	}
}

func TestALockedEventDoesNotStallAnothersExpiry(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	c.A.On("locked").Apply(harness.TicketOnRows(1, 1))
	require.Equal(t, "OK", c.A.On("locked").Hold("older", "ann", "t=1"))
	writes := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With("older"))
	unlock := c.Lock("stock WHERE event_id = 'locked'")
	c.Proxy.Advance(harness.PastTheHold)
	writes.Await(1)

	require.Equal(t, "OK", c.A.Hold("newer", "ann", "t=1"))
	c.Proxy.Advance(harness.PastTheHold)
	c.A.Await("newer", harness.Expired)
	unlock()
	c.A.On("locked").Await("older", harness.Expired)
}

func TestTheOtherRowsSellOutAroundALockedOne(t *testing.T) {
	t.Parallel()
	const rows, each = 16, 10
	c := harness.Start(t, harness.TicketOnRows(rows*each, rows))
	unlock := c.Lock("stock WHERE event_id = 'e' AND resource_id = 't' AND row_no = 7")
	answers := harness.Go(func() map[string]int {
		return harness.Rush(rows*each, func(i int) string { return c.Either(i).BuyNew(fmt.Sprint(i), "t=1") })
	})
	c.AwaitCount((rows-1)*each, "reservations")
	assert.Empty(t, answers, "the last buyers wait, and are not told that the ticket is sold out")

	unlock()
	assert.Equal(t, map[string]int{"OK": rows * each}, harness.Receive(t, answers))
}

// A caller that gives up within a second leaves no batch to retry by itself, which would show whose lock it was.
func TestGroupedEventsAreStalledOnlyOnceByAnImpatientCaller(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(100))
	busy := []string{"busy-1", "busy-2", "busy-3", "busy-4"} // one for each writer that small lanes may use
	for _, event := range append(busy, "locked") {
		c.A.On(event).Apply(harness.OneTicket(100))
	}
	c.A.On("locked").MustHold("stuck", "t=1")
	defer c.Lock("reservations WHERE event_id = 'locked' AND reservation_id = 'stuck'")()

	stallsAnother := func() bool {
		id := c.NewID()
		for _, event := range append(busy, c.EventID) {
			c.A.On(event).MustHold(id, "t=1")
		}
		for _, event := range busy {
			finish := c.HoldCall(dbtest.Next(tag.PurchaseRead).With(event), func() string { return c.A.On(event).Confirm(id) })
			defer finish()
		}
		writes := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With("stuck"))
		shared := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWrite).With("stuck", id))
		ctx, giveUp := context.WithCancel(t.Context())
		stuck := harness.Go(func() error {
			_, err := c.A.Stock.Confirm(ctx, &pb.ConfirmRequest{EventId: "locked", ReservationId: "stuck"})
			return err
		})
		other := harness.Go(func() string { return c.A.Confirm(id) })
		writes.Await(1)
		giveUp()
		require.Error(t, harness.Receive(t, stuck))
		require.Equal(t, "OK", harness.Receive(t, other))
		return shared.Count() > 0
	}
	for tries := 1; !stallsAnother(); tries++ { // On a slow machine, the two calls may miss each other.
		require.Less(t, tries, 20, "the calls never shared a group")
	}
	assert.False(t, stallsAnother())
}
