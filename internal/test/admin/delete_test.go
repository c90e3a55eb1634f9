package admin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// rowsOf counts an event's rows in each table that a delete purges, and has any.
func rowsOf(c *harness.Cluster, event string) map[string]int {
	counts := make(map[string]int)
	tables := []string{"events", "stock", "reservations", "allowances", "ticket_returns", "ledger", "queue", "changes", "feeds"}
	for _, table := range tables {
		if n := c.Count(table + " WHERE event_id = '" + event + "'"); n > 0 {
			counts[table] = n
		}
	}
	return counts
}

func TestOnlyAPausedOrEndedEventIsDeleted(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	assert.Equal(t, "EVENT_NOT_FOUND", c.B.Delete())
	c.B.Apply(`
tickets:
  - {ticket_id: t, capacity: 5, sale_end_time: 2027-03-01T01:00:00Z}
  - {ticket_id: later, capacity: 5, sale_start_time: 2027-03-01T02:00:00Z, sale_end_time: 2027-03-01T03:00:00Z}`)
	c.A.MustBuy("o", "t=1")
	for hour, want := range []string{"EVENT_ON_SALE", "EVENT_ON_SALE", "EVENT_ON_SALE", "OK", "EVENT_NOT_FOUND"} {
		c.Proxy.SetClock(harness.March(1, hour))
		assert.Equal(t, want, c.B.Delete(), "at %d:00", hour)
	}
	assert.Empty(t, rowsOf(c, c.EventID))
}

func TestAnInterruptedDeleteResumesAndSparesOtherEvents(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	for _, c.EventID = range []string{"E", "e2", "e"} {
		c.B.Apply(harness.OneTicket(2000))
		c.A.MustBuy("o", "t=2")
		require.Equal(t, "OK", c.A.Return("o", "r", "t=1"))
	}
	c.Fill(1200)
	c.B.Pause()
	others := rowsOf(c, "e2")
	require.Len(t, others, 8)

	c.Proxy.Drop(t, dbtest.Next(tag.PurgePage).Skip(1), dbtest.DropQuery) // the second page of reservations
	assert.Equal(t, "DATABASE_UNAVAILABLE", c.B.Delete())
	assert.Equal(t, 201, rowsOf(c, c.EventID)["reservations"])

	assert.Equal(t, "EVENT_NOT_FOUND", c.A.Buy(c.NewID(), "u", "t=1"))
	_, exportErr := export(c)
	_, auditErr := c.A.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: c.EventID, Repair: true})
	_, resumeErr := c.A.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: c.EventID})
	_, applyErr := c.B.TryApply(c.B.Event(harness.OneTicket(2000)))
	for i, err := range []error{exportErr, auditErr, resumeErr, c.B.Reshard("t", 2), applyErr} {
		assert.Equal(t, "EVENT_BEING_DELETED", harness.Reason(err), i)
	}

	deleted, err := c.B.Admin.DeleteEvent(t.Context(), &pb.DeleteEventRequest{EventId: c.EventID})
	require.NoError(t, err)
	assert.EqualValues(t, 201, deleted.GetDeletedReservations())
	assert.Empty(t, rowsOf(c, "e"))
	assert.Equal(t, others, rowsOf(c, "e2"))
	assert.Equal(t, others, rowsOf(c, "E"))
	history := c.A.History()
	require.Len(t, history, 3)
	assert.Equal(t, pb.AdminAction_ADMIN_ACTION_DELETE, history[2].GetAction())
}

func TestADeletedEventsIDStartsAfresh(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "tickets: [{ticket_id: t, capacity: 5, shard_count: 1, per_user_limit: 2}]"
	c.Proxy.SetClock(harness.March(2, 0))
	c.B.Apply(event)
	c.A.MustBuy("o", "t=2")
	c.A.MustHold("held", "t=1")

	// These calls belong to the rehearsal, and reach the database during the real sale.
	giveBack := c.Decided(func() string { return c.A.ReturnAll("o", "r") })
	confirm := c.Decided(func() string { return c.A.Confirm("held") })
	c.B.Pause()
	require.Equal(t, "OK", c.B.Delete())
	c.Proxy.SetClock(harness.March(1, 0))
	c.B.Apply(event)
	assert.Equal(t, "RESERVATION_NOT_FOUND", confirm())
	require.Equal(t, "OK", c.B.Hold("o", "o", "t=2"))
	assert.Equal(t, "NOT_CONFIRMED", giveBack())

	c.B.AssertBalance("t", harness.Balance{Released: 5, Available: 3, Held: 2})
	assert.Equal(t, pb.AdminAction_ADMIN_ACTION_APPLY, c.A.History()[3].GetAction())
}

func TestASlowDeleteSparesTheNextEventOfItsID(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("paused: true\n" + harness.OneTicket(5))
	slow := c.HoldCall(dbtest.Next(tag.PurgeLockEvent), c.B.Delete) // it has marked the event, and removed nothing

	require.Equal(t, "OK", c.B.Delete())
	c.B.Apply(harness.OneTicket(7))
	c.A.MustBuy("o", "t=1")
	assert.Equal(t, "OK", slow())
	c.B.AssertBalance("t", harness.Balance{Released: 7, Available: 6, Sold: 1})
}
