//go:build unix

package failover_test

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/internal/test/standby"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func testStandbyIsRefused(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	// The server drops an idle connection after 30 s, which would also end a refusal that hangs.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	database, err := connect.Identify(ctx, connect.Source{DSN: pair.Standby().DSN("mysql")})
	require.NoError(t, err)
	pool, err := database.OpenPool("standby", 1, connect.Short)
	require.NoError(t, err)
	defer pool.DB.Close()

	require.ErrorIs(t, pool.DB.QueryRowContext(ctx, "SELECT 1").Scan(new(int)), connect.ErrReadOnly)
	assert.NoError(t, ctx.Err(), "the refusal doesn't wait for the connection to end")
}

func testSwitchover(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	c.A.Apply(harness.OneTicket(1))
	c.A.MustHold("first", "t=1")
	require.Equal(t, "SOLD_OUT", c.B.Buy("second", "bo", "t=1"))
	watch := c.B.OpenWatch("first")
	watch.Expect("HELD v1 #0")
	cursor := c.B.OpenFeed("").Expect("first HELD v1")

	// The replicas' connections stay on the old primary, which goes on believing that the ticket is held.
	unaware := c.Proxy.Hold(t, dbtest.Every())
	_, err := pair.Switchover(t.Context())
	require.NoError(t, err)
	require.NoError(t, pair.Lag(t.Context()))
	c.Replica(func(cfg *server.Config) { cfg.DSN = c.DSN }).MustCancel("first")
	unaware.Release()

	assert.Equal(t, "OK", settled(t, func() string { return c.B.Buy("second", "bo", "t=1") }))
	assert.Equal(t, "CANCELLED", settled(t, func() string { return c.A.LookUp("first") }))
	watch.Expect("CANCELLED v2 #0")
	c.A.OpenFeed(cursor).Expect("first CANCELLED v2", "second CONFIRMED v1")
	c.A.AwaitHealth("SERVING")
	c.B.AwaitHealth("SERVING")
}

func testVanishedPrimary(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	c.A.Apply(harness.Plenty)
	c.A.MustHold("first", "t=1")
	watch := c.B.OpenWatch("first")
	watch.Expect("HELD v1 #0")
	cursor := c.B.OpenFeed("").Expect("first HELD v1")

	// This read is sent to a server that will never answer, and would wait for as long as its caller does.
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience/2)
	defer cancel()
	stranded := c.HoldCall(dbtest.Next(tag.ReservationGet), func() string {
		_, err := c.A.Stock.GetReservation(ctx, &pb.GetReservationRequest{EventId: "e", ReservationId: "first"})
		return harness.Reason(err)
	})
	_, err := pair.VanishAndPromote(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "OK", stranded(), "the read is repeated on the new primary")

	assert.Equal(t, "OK", settled(t, func() string { return c.A.Confirm("first") }))
	watch.Expect("CONFIRMED v2 #0")
	c.B.OpenFeed(cursor).Expect("first CONFIRMED v2")
}

func testLossyFailover(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	c.A.Apply(harness.Plenty)
	c.A.MustHold("kept", "t=1")
	reader, watch := c.B.OpenFeed(""), c.B.OpenWatch("kept")
	kept := reader.Expect("kept HELD v1")
	watch.Expect("HELD v1 #0")

	require.NoError(t, pair.Disconnect(t.Context()))
	var lost string
	for i := range 20 {
		c.A.MustBuy(fmt.Sprint("lost", i), "t=1")
		lost = reader.Expect(fmt.Sprintf("lost%d CONFIRMED v1", i))
	}
	// The watcher is told of this change by its own replica's commit, and the feed never numbers it.
	unnumbered := c.Proxy.Hold(t, dbtest.Every(tag.FeedNumber.Begin()))
	require.Equal(t, "OK", c.B.Confirm("kept"))
	watch.Expect("CONFIRMED v2 #0")
	c.A.Pause()
	require.Equal(t, "SALE_PAUSED", c.B.Buy("late", "late", "t=1"))

	_, err := pair.KillAndPromote(t.Context())
	require.NoError(t, err)
	unnumbered.Release()
	watch.Expect("CURSOR_EXPIRED")
	for i := range 30 {
		id := fmt.Sprint("new", i)
		require.Equal(t, "OK", settled(t, func() string { return c.Either(i).Buy(id, id, "t=1") }), "the pause was lost too")
	}
	c.A.OpenFeed(lost).Expect("CURSOR_EXPIRED")
	c.B.OpenFeed(kept).Expect("new0 CONFIRMED v1")
	c.B.OpenWatch("kept").Expect("HELD v1 #0")
}

// The test's user has privileges that read_only doesn't hold for, so only the guard stops the write.
func testWriteFirstOnDemotedPrimary(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	c.A.Apply(harness.Plenty)
	c.A.UntilWritesFirst()
	old := dbtest.Open(t, pair.Primary().DSN(""))
	order := c.HoldCall(dbtest.Next(tag.PurchaseWriteFirst), func() string { return c.A.BuyNew("order", "t=1") })
	_, err := old.ExecContext(t.Context(), "SET GLOBAL read_only = ON")
	require.NoError(t, err)
	assert.Equal(t, "DATABASE_UNAVAILABLE", order())
	assert.Zero(t, c.Count("reservations WHERE reservation_id = 'order'"))
	_, err = old.ExecContext(t.Context(), "SET GLOBAL read_only = OFF")
	require.NoError(t, err)
}
