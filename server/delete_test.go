package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// rowsOf counts an event's rows in each table that a delete purges, and has any.
func (v *venue) rowsOf(event string) map[string]int {
	counts := make(map[string]int)
	for _, table := range []string{"events", "stock", "reservations", "allowances", "ticket_returns", "ledger", "queue", "changes", "feeds"} {
		if n := v.count(table + " WHERE event_id = '" + event + "'"); n > 0 {
			counts[table] = n
		}
	}
	return counts
}

func (v *venue) deleteReason() string {
	_, err := v.delete()
	return servertest.Reason(err)
}

func TestOnlyAPausedOrEndedEventIsDeleted(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	assert.Equal(t, "EVENT_NOT_FOUND", v.deleteReason())
	v.apply(`
tickets:
  - {ticket_id: t, capacity: 5, sale_end_time: 2027-03-01T01:00:00Z}
  - {ticket_id: later, capacity: 5, sale_start_time: 2027-03-01T02:00:00Z, sale_end_time: 2027-03-01T03:00:00Z}`)
	v.sell("o", "t", 1)
	for hour, want := range []string{"EVENT_ON_SALE", "EVENT_ON_SALE", "EVENT_ON_SALE", servertest.OK, "EVENT_NOT_FOUND"} {
		v.Proxy.SetClock(venueTime(1, hour))
		assert.Equal(t, want, v.deleteReason(), "at %d:00", hour)
	}
	assert.Empty(t, v.rowsOf(v.id))
}

func TestAnInterruptedDeleteResumesAndSparesOtherEvents(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	for _, v.id = range []string{"E", "e2", "e"} {
		v.apply(eventOfCapacity, 2000)
		v.sell("o", "t", 2)
		require.Equal(t, servertest.OK, v.giveBack("o", "r", servertest.Item("t", 1)))
	}
	v.fill(1200, "t")
	v.pause(true)
	others := v.rowsOf("e2")
	require.Len(t, others, 8)

	v.snare("DELETE FROM reservations").fate <- dbtest.Forward
	v.snare("DELETE FROM reservations").fate <- dbtest.DropQuery
	assert.Equal(t, "DATABASE_UNAVAILABLE", v.deleteReason())
	assert.Equal(t, 201, v.rowsOf(v.id)["reservations"])

	assert.Equal(t, "EVENT_NOT_FOUND", v.buy("u", "t", 1))
	_, exportErr := v.export()
	_, auditErr := v.a.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: v.id, Repair: true})
	_, resumeErr := v.a.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: v.id})
	for i, err := range []error{exportErr, auditErr, resumeErr, v.reshard("t", 2), v.refusal(eventOfCapacity, 2000)} {
		assert.Equal(t, "EVENT_BEING_DELETED", servertest.Reason(err), i)
	}

	deleted, err := v.delete()
	require.NoError(t, err)
	assert.EqualValues(t, 201, deleted)
	assert.Empty(t, v.rowsOf("e"))
	assert.Equal(t, others, v.rowsOf("e2"))
	assert.Equal(t, others, v.rowsOf("E"))
	history := v.history()
	require.Len(t, history, 3)
	assert.Equal(t, pb.AdminAction_ADMIN_ACTION_DELETE, history[2].GetAction())
}

func TestADeletedEventsIDStartsAfresh(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "tickets: [{ticket_id: t, capacity: 5, shard_count: 1, per_user_limit: 2}]"
	v.Proxy.SetClock(venueTime(2, 0))
	v.apply(event)
	v.sell("o", "t", 2)
	v.hold("held", "t", 1)

	// These calls belong to the rehearsal, and reach the database during the real sale.
	giveBack := v.decided(func() string { return v.giveBack("o", "r") })
	confirm := v.decided(func() string { return v.confirm("held", false) })
	v.pause(true)
	require.Equal(t, servertest.OK, v.deleteReason())
	v.Proxy.SetClock(venueTime(1, 0))
	v.apply(event)
	assert.Equal(t, "RESERVATION_NOT_FOUND", confirm())
	require.Equal(t, servertest.OK, v.b.Hold(v.id, "o", "o", servertest.Item("t", 2)))
	assert.Equal(t, "NOT_CONFIRMED", giveBack())

	v.assertBalance("t", servertest.Balance{Released: 5, Available: 3, Held: 2})
	assert.Equal(t, pb.AdminAction_ADMIN_ACTION_APPLY, v.history()[3].GetAction())
}

func TestASlowDeleteSparesTheNextEventOfItsID(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("paused: true\n"+eventOfCapacity, 5)
	const lockEvent = "FROM `events` .* FOR UPDATE"
	v.snare(lockEvent).fate <- dbtest.Forward // it marks the event
	slow := v.snare(lockEvent).during(v.deleteReason)

	require.Equal(t, servertest.OK, v.deleteReason())
	v.apply(eventOfCapacity, 7)
	v.sell("o", "t", 1)
	assert.Equal(t, servertest.OK, slow())
	v.assertBalance("t", servertest.Balance{Released: 7, Available: 6, Sold: 1})
}
