package queue_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestQueueDriftIsRepaired(t *testing.T) {
	t.Parallel()
	const first = " WHERE reservation_id = 'first'"
	for name, tt := range map[string]struct{ drift, problem string }{
		"entry lost":     {"DELETE FROM queue" + first, "missing from the line"},
		"entry moved":    {"UPDATE queue SET position = position + 9" + first, "missing from the line"},
		"wrong subqueue": {"UPDATE queue SET strand = 't=x,,=' " + first, "matches no queued reservation"},
		"stray entry":    {"INSERT INTO queue VALUES ('e', '', 1, 'nobody', FALSE)", "matches no queued reservation"},
		"allowance lost": {"DELETE FROM allowances WHERE scope = '~queue'", "queued orders counts 0"},
		"allowance high": {"UPDATE allowances SET used = 20 WHERE scope = '~queue'", "queued orders counts 20"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 0}, {ticket_id: u, capacity: 1}]")
			c.A.MustQueue("first", "t=1")
			c.A.MustQueue("second", "t=1")
			c.Exec(tt.drift)
			assert.Equal(t, "OK", c.B.Hold("direct", "direct", "u=1"), "drift in the queue stops no sale")
			c.B.FindAndRepair(tt.problem)

			c.A.Apply("tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]")
			assert.Equal(t, "HELD", c.AwaitOutcome("first"))
			assert.Equal(t, "QUEUED", c.B.Outcome("second"))
		})
	}
}

func assertPurged(c *harness.Cluster) {
	c.T.Helper()
	for _, table := range []string{"reservations", "queue", "changes", "feeds", "allowances"} {
		assert.Zero(c.T, c.Count(table+" WHERE event_id = 'e'"), table)
	}
}

func TestQueueIsPurgedWithItsEvent(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	c.A.On("other").Apply(harness.OneTicket(0))
	neighbour := harness.Order("o", "t=1", harness.LongWait)
	neighbour.EventId = "other"
	c.A.MustSubmit(neighbour)
	c.A.MustQueue("o", "t=1")
	settle(c, "marker")

	c.A.PauseAndDelete()
	assertPurged(c)
	for _, table := range []string{"reservations", "queue", "changes", "feeds", "allowances"} {
		assert.Equal(t, 1, c.Count(table), table)
	}
}

func TestQueueTakesNoOrderOnceItsEventIsDeleted(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(*harness.Cluster) string{
		"submit": func(c *harness.Cluster) string { return c.B.Submit(harness.Order("late", "t=1", 0)) },
		"cancel": func(c *harness.Cluster) string {
			return c.B.Abandon("late")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartAt(t, noon, harness.OneTicket(1))
			inFlight := c.Decided(func() string { return call(c) })
			c.A.PauseAndDelete()
			assert.Equal(t, "EVENT_NOT_FOUND", inFlight())
			assertPurged(c)
		})
	}
}
