package supply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestAPoolOverTicketsThatHaveSoldCountsTheirSales(t *testing.T) {
	t.Parallel()
	c := start(t, slots(2, 16))
	c.A.MustBuy("ann", "s0=6")
	c.A.MustHold("bob", "s1=4")
	pooled := func(capacity int) string {
		return fmt.Sprintf(`
pools: [{pool_id: room, capacity: %d}]
tickets: [{ticket_id: s0, capacity: 16, draws: [{pool_id: room}]}, {ticket_id: s1, capacity: 16, draws: [{pool_id: room}]}]`, capacity)
	}
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", harness.Reason(refusal(c, pooled(9))))
	c.B.Apply(pooled(16))
	c.A.AwaitAvailable("s0=6 s1=6")
	c.A.MustCancel("bob")
	c.A.AssertBalance("room", harness.Balance{Released: 16, Available: 10, Sold: 6})
}

func TestAnEditThatMayBeUnintendedGetsAWarning(t *testing.T) {
	t.Parallel()
	c := start(t, slots(1000, 0))
	c.A.MustQueue("ann", "s0=2")
	c.A.MustQueue("bob", "s0=3")
	const dropped = "999 tickets (s1, s2, s3, s4, s5 and 994 more) will be dropped"
	for settings, want := range map[string]string{
		"":                 "",
		"max_per_order: 1": "the waiting list will lose 2 of its orders, which can no longer be served",
		"sale_end_time: 2027-03-20T00:00:00Z": "1 ticket (s0) will be on sale for only part of the hours given, " +
			"since the rest are outside the event's",
		"sale_start_time: 2027-03-20T00:00:00Z":                 "1 ticket (s0) can never be on sale, with hours outside the event's",
		"releases: [{time: 2027-03-20T00:00:00Z, quantity: 1}]": "1 ticket (s0) will have releases after the sale has ended",
	} {
		event := c.A.Event("sale_end_time: 2027-03-10T00:00:00Z\ntickets: [{ticket_id: s0, capacity: 0, " + settings + "}]")
		resp, err := c.A.Admin.ApplyEvent(t.Context(), &pb.ApplyEventRequest{Event: event, ValidateOnly: true})
		require.NoError(t, err)
		assert.Equal(t, strings.TrimSuffix(dropped+"\n"+want, "\n"), strings.Join(resp.GetWarnings(), "\n"))
	}

	_, err := c.A.Admin.ApplyEvent(t.Context(), &pb.ApplyEventRequest{Event: c.A.Event(slots(1, 0)), FailOnWarning: true})
	assert.Equal(t, "EDIT_HAS_WARNINGS", harness.Reason(err))
	assert.Len(t, c.A.GetEvent().GetEvent().GetTickets(), 1000)
	assert.Equal(t, []string{dropped}, c.A.Apply(slots(1, 0)).GetWarnings(), "without the flag, the edit is made")
}

func TestOneTicketCanBePaused(t *testing.T) {
	t.Parallel()
	c := start(t, slots(2, 10))
	pause := func(paused bool) {
		_, err := c.B.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: "e", TicketId: "s0", Paused: paused})
		require.NoError(t, err)
	}
	assert.Equal(t, "SALE_PAUSED", c.Overtake(func() string { return c.A.BuyNew("slow", "s0=1 s1=1") }, func() { pause(true) }))
	c.A.MustBuy("other", "s1=1")
	assert.Empty(t, c.A.Apply(slots(2, 10)).GetChanges(), "a file that doesn't mention the pause keeps it")
	pause(false)
	c.A.MustBuy("later", "s0=1")
}
