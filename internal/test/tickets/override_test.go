package tickets_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func override(c *harness.Cluster, id, basket string) {
	c.T.Helper()
	_, err := c.A.Place(id, id, basket, func(req *pb.ReserveRequest) { req.Override, req.Confirm = true, false })
	require.NoError(c.T, err)
}

func TestAnOverrideDoesNotCoverWhatItsHoldGainsLater(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 10, per_user_limit: 1}, {ticket_id: u, capacity: 10, per_user_limit: 1}]")
	override(c, "kept", "t=3")
	override(c, "amended", "t=1")
	ok(t, c.A.Amend("amended", "more", "u=1", ""))
	c.Expire("kept")
	c.Expire("amended")
	ok(t, c.A.Buy("other", "amended", "u=1"))

	ok(t, c.B.Reacquire("kept"))
	assert.Equal(t, "USER_LIMIT", c.B.Reacquire("amended"))
}

func TestGuardOfTheStockThatPausedWaitersNeed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(0))
	c.A.MustQueue("waiter", "t=1")
	c.A.Pause()
	ok(t, c.A.Adjust("delivery", "t=2"))
	assert.Equal(t, "SALE_PAUSED", c.Overtake(
		func() string { return c.A.Override("slow", "slow", "t=1") },
		func() { ok(t, c.B.Override("fast", "fast", "t=1")) },
	))
}

func TestGuardOfTheEventsLimitNoticesAnOverride(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "per_user_limit: 2\ntickets: [{ticket_id: t, capacity: 10, issued: true}, {ticket_id: u, capacity: 10}]")
	assert.Equal(t, "USER_LIMIT", c.Overtake(
		func() string { return c.A.Buy("slow", "ann", "t=1") },
		func() { ok(t, c.B.Override("fast", "ann", "u=2")) },
	))
}
