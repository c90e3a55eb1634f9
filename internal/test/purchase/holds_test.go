package purchase_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestALateConfirmLeavesTheTicketWithItsNewHolder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	require.Equal(t, "OK", c.A.Hold("first", "ann", "t=1"))
	c.Proxy.Advance(harness.PastTheHold)
	c.A.Await("first", harness.Expired)
	require.Equal(t, "OK", c.B.Hold("second", "bob", "t=1"))

	assert.Equal(t, "HOLD_EXPIRED", c.A.Confirm("first"))
	assert.Equal(t, "OK", c.B.Confirm("second"))
	c.A.AssertStock(0, 0, 1)
}

func TestAnExpiryGivesBackExactlyWhatWasHeld(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `per_user_limit: 6
tickets:
  - {ticket_id: t, capacity: 4, shard_count: 4, per_user_limit: 3}
  - {ticket_id: vip, capacity: 10, per_user_limit: 4}`)
	const basket = "t=3 vip=2"
	require.Equal(t, "OK", c.A.Buy("kept", "ann", "vip=1"))
	require.Equal(t, "OK", c.A.Hold("lapses", "ann", basket))
	c.Proxy.Advance(harness.PastTheHold)
	c.B.Await("lapses", harness.Expired)

	c.A.AssertStock(4, 0, 0)
	c.A.AssertBalance("vip", harness.Balance{Released: 10, Available: 9, Sold: 1})
	assert.Equal(t, "OK", c.B.Hold("again", "ann", basket))
	assert.Equal(t, "USER_LIMIT", c.B.Hold("seventh", "ann", "vip=1"))
}

func TestHoldsThatRanOutDuringAnOutageExpireOnRestart(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(50, 4))
	got := harness.Rush(50, func(i int) string { return c.Either(i).Hold(fmt.Sprint(i), fmt.Sprint(i), "t=1") })
	require.Equal(t, map[string]int{"OK": 50}, got)
	c.A.Stop()
	c.B.Stop()
	c.Proxy.Advance(harness.PastTheHold)

	c.A = c.Replica()
	require.Eventually(t, func() bool { return c.A.BuyNew("new", "t=50") == "OK" }, harness.Patience, 10*time.Millisecond)
	c.A.AssertStock(0, 0, 50)
}

func TestAHoldLastsUntilItsDeadlineAndNoLonger(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "hold_ttl: 5m\nmax_hold_ttl: 20m\n"+harness.TicketOnRows(10, 1))
	c.StopExpiry()
	c.Proxy.Advance(0)
	for id, ttl := range map[string]struct{ asked, given time.Duration }{
		"default": {0, 5 * time.Minute},
		"early":   {time.Minute, time.Minute},
		"late":    {time.Minute, time.Minute},
		"clamped": {200 * 365 * 24 * time.Hour, 20 * time.Minute},
	} {
		resp, err := c.A.Stock.Reserve(t.Context(), &pb.ReserveRequest{
			EventId: "e", ReservationId: id, UserId: id, Items: harness.Items("t=1"), HoldTtl: durationpb.New(ttl.asked),
		})
		require.NoError(t, err)
		r := resp.GetReservation()
		assert.Equal(t, ttl.given, r.GetExpireTime().AsTime().Sub(r.GetCreateTime().AsTime()), id)
	}

	c.Proxy.Advance(time.Minute - time.Microsecond)
	assert.Equal(t, "OK", c.B.Confirm("early"))
	c.Proxy.Advance(time.Microsecond)
	assert.Equal(t, "HOLD_EXPIRED", c.B.Confirm("late"))
	c.A.AssertStock(7, 2, 1) // the expiry had committed when it was reported
}

func TestConcurrentConfirmsSellOnce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 2))
	require.Equal(t, "OK", c.A.Hold("order", "ann", "t=2"))
	got := harness.Rush(10, func(i int) string { return c.Either(i).Confirm("order") })
	assert.Equal(t, map[string]int{"OK": 10}, got)
	assert.EqualValues(t, 2, c.A.Get("order").GetVersion())
	c.A.AssertStock(8, 0, 2)
}

func TestConfirmCancelAndExpiryAgreeOnEveryHold(t *testing.T) {
	t.Parallel()
	const holds = 1000
	c := harness.Start(t, harness.TicketOnRows(holds, 16))
	got := harness.Rush(holds, func(i int) string { return c.Either(i).Hold(fmt.Sprint(i), fmt.Sprint(i), "t=1") })
	require.Equal(t, map[string]int{"OK": holds}, got)

	// The deadline passes once some batches have been decided, and before they write.
	writes := c.Proxy.Hold(t, dbtest.Every(tag.PurchaseWrite).Limit(4))
	var confirms, cancels [holds]string
	raced := harness.Go(func() map[string]int {
		return harness.Rush(2*holds, func(n int) string {
			if i := n / 2; n%2 == 0 {
				confirms[i] = c.Either(i).Confirm(fmt.Sprint(i))
			} else if i%3 != 0 {
				cancels[i] = c.Either(i / 2).Cancel(fmt.Sprint(i))
			}
			return ""
		})
	})
	writes.Await(1)
	c.Proxy.Advance(harness.PastTheHold)
	writes.Release()
	harness.Receive(t, raced)

	type replies struct{ confirm, cancel string }
	agree := map[pb.ReservationState][]replies{
		harness.Confirmed: {{"OK", ""}, {"OK", "ALREADY_CONFIRMED"}},
		harness.Cancelled: {{"ALREADY_CANCELLED", "OK"}, {"HOLD_EXPIRED", "OK"}},
		harness.Expired:   {{"HOLD_EXPIRED", ""}},
	}
	var sold int64
	orders := stored(c)
	for i := range holds {
		state := orders[fmt.Sprint(i)].GetState()
		require.Contains(t, agree[state], replies{confirms[i], cancels[i]}, "hold %d is %s", i, state)
		if confirms[i] == "OK" {
			sold++
		}
	}
	c.A.AssertStock(holds-sold, 0, sold)
}

func TestAnAbandonedOrderTakesNothingWhenItArrives(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 2))
	require.Equal(t, "OK", c.B.Abandon("not-yet-sent"))
	assert.Equal(t, "ALREADY_CANCELLED", c.A.BuyNew("not-yet-sent", "t=1"))

	assert.Equal(t, "ALREADY_CANCELLED", c.Overtake(
		func() string { return c.A.BuyNew("in-flight", "t=1") },
		func() { require.Equal(t, "OK", c.B.Abandon("in-flight")) },
	))
	c.A.AssertStock(10, 0, 0)
}
