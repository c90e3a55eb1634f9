package feed_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A consumer pulls pages, and acknowledges each with the next call.
type consumer struct {
	t         *testing.T
	name, ack string
}

// pull returns a page as "EVENT/ID:VERSION" for each change, and "lost EVENT" for each loss.
func (c *consumer) pull(r *harness.Replica, size int64) (page []string) {
	c.t.Helper()
	resp, err := r.Stock.PullChanges(c.t.Context(), &pb.PullChangesRequest{Consumer: c.name, Ack: c.ack, PageSize: size})
	require.NoError(c.t, err)
	c.ack = resp.GetAck()
	for _, id := range resp.GetLostEventIds() {
		page = append(page, "lost "+id)
	}
	for _, change := range resp.GetChanges() {
		r := change.GetReservation()
		page = append(page, fmt.Sprintf("%s/%s:%d", r.GetEventId(), r.GetReservationId(), r.GetVersion()))
	}
	return page
}

func (c *consumer) drain(r *harness.Replica, size int64) (all []string) {
	c.t.Helper()
	for page := c.pull(r, size); len(page) > 0; page = c.pull(r, size) {
		all = append(all, page...)
	}
	return all
}

const (
	pulledEvent = "tickets: [{ticket_id: t, capacity: 1000}]"
	otherEvent  = "{event_id: other, tickets: [{ticket_id: t, capacity: 1000}]}"
)

func TestAConsumerGetsEachChangeOfEveryEventOnceAndInOrder(t *testing.T) {
	t.Parallel()
	c, crm := harness.Start(t, pulledEvent), &consumer{t: t, name: "crm"}
	assert.Empty(t, crm.pull(c.A, 0))
	c.A.Apply(otherEvent)
	var want []string
	for i := range 60 {
		want = append(want, fmt.Sprintf("e/%d:1", i), fmt.Sprintf("e/%d:2", i), fmt.Sprintf("other/%d:1", i))
	}
	harness.Rush(60, func(i int) string {
		id := strconv.Itoa(i)
		return c.Either(i).Hold(id, id, "t=1") + c.Either(i+1).Confirm(id) + c.A.On("other").Buy(id, id, "t=1")
	})

	got := append(crm.pull(c.A, 7), crm.drain(c.B, 7)...)
	require.ElementsMatch(t, want, got)
	for i := range 60 {
		assert.Less(t, slices.Index(got, want[3*i]), slices.Index(got, want[3*i+1]))
	}
	assert.Len(t, (&consumer{t: t, name: "another"}).drain(c.A, 0), len(want))
}

func TestOnlyAnAckMovesAConsumerAndNeverBack(t *testing.T) {
	t.Parallel()
	c, crm := harness.Start(t, pulledEvent), &consumer{t: t, name: "crm"}
	for _, id := range []string{"a", "b", "c"} {
		c.A.MustBuy(id, "t=1")
	}
	restarted := func() []string { return (&consumer{t: t, name: "crm"}).pull(c.B, 1) }
	assert.Equal(t, []string{"e/a:1"}, crm.pull(c.A, 1))
	assert.Equal(t, []string{"e/a:1"}, restarted())
	late := *crm
	assert.Equal(t, []string{"e/b:1"}, crm.pull(c.A, 1))
	assert.Equal(t, []string{"e/c:1"}, crm.pull(c.A, 1))
	assert.Equal(t, []string{"e/c:1"}, late.pull(c.B, 1))
	assert.Equal(t, []string{"e/c:1"}, restarted())

	for field, req := range map[string]*pb.PullChangesRequest{
		"consumer": {}, "ack": {Consumer: "another", Ack: crm.ack}, "page_size": {Consumer: "crm", PageSize: -1},
	} {
		_, err := c.A.Stock.PullChanges(t.Context(), req)
		assert.Equal(t, "INVALID_FIELD", harness.Reason(err))
		assert.ErrorContains(t, err, field)
	}
}

func TestAnEventWhoseChangesWereLostIsReportedOnceAndStallsNothing(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*harness.Cluster, *consumer) []string{
		"deleted": func(c *harness.Cluster, _ *consumer) []string {
			c.A.MustBuy("lost", "t=1")
			c.A.Pause()
			_, err := c.A.Admin.DeleteEvent(c.T.Context(), &pb.DeleteEventRequest{EventId: "e"})
			require.NoError(c.T, err)
			c.A.Apply(pulledEvent)
			c.A.MustBuy("again", "t=1")
			return []string{"e/again:1"}
		},
		"trimmed": func(c *harness.Cluster, _ *consumer) []string {
			c.A.MustBuy("lost", "t=1")
			c.Proxy.Advance(time.Hour)
			c.Replica(withBriefRetention)
			harness.Await(c.T, "the trim", func() bool { return len(c.Column("SELECT event_id FROM changes")) == 0 })
			c.A.MustBuy("later", "t=1")
			return []string{"e/later:1"}
		},
		"restored": func(c *harness.Cluster, crm *consumer) []string {
			restore := c.Backup()
			c.A.MustBuy("lost", "t=1")
			assert.Equal(c.T, []string{"e/lost:1"}, crm.drain(c.A, 0))
			restore()
			c.A.MustBuy("later", "t=1")
			return []string{"e/first:1", "e/later:1"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, crm := harness.Start(t, pulledEvent), &consumer{t: t, name: "crm"}
			c.A.Apply(otherEvent)
			c.A.MustBuy("first", "t=1")
			assert.Equal(t, []string{"e/first:1"}, crm.drain(c.A, 0))
			kept := lose(c, crm)
			c.A.On("other").MustBuy("fine", "t=1")
			assert.ElementsMatch(t, append(kept, "lost e", "other/fine:1"), crm.drain(c.B, 0))
		})
	}
}

func TestAConsumersLagIsAMetricUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	c, crm := harness.Start(t, pulledEvent), &consumer{t: t, name: "crm"}
	lag := func() time.Duration {
		resp, err := c.B.Admin.ListConsumers(t.Context(), &pb.ListConsumersRequest{})
		require.NoError(t, err)
		require.Len(t, resp.GetConsumers(), 1)
		return resp.GetConsumers()[0].GetLag().AsDuration()
	}
	crm.pull(c.A, 0)
	c.A.MustBuy("a", "t=1")
	c.Proxy.Advance(time.Hour)
	harness.Await(t, "the lag", func() bool { return lag() >= time.Hour })
	r := c.Replica(harness.WithHTTP)
	assert.GreaterOrEqual(t, r.Metrics().Sum("consumer_lag_seconds"), time.Hour.Seconds())
	crm.drain(c.A, 0)
	assert.Zero(t, lag())

	_, err := c.A.Admin.DeleteConsumer(t.Context(), &pb.DeleteConsumerRequest{Consumer: "crm"})
	require.NoError(t, err)
	assert.Empty(t, c.Column("SELECT consumer FROM consumers"))
}

func TestDeletingAnEventThatWasReadToItsEndLosesNothing(t *testing.T) {
	t.Parallel()
	c, crm := harness.Start(t, pulledEvent), &consumer{t: t, name: "crm"}
	sellAndDelete := func(meanwhile func()) {
		c.A.Apply(pulledEvent)
		c.A.MustBuy("a", "t=1")
		meanwhile()
		c.A.Pause()
		_, err := c.A.Admin.DeleteEvent(t.Context(), &pb.DeleteEventRequest{EventId: "e"})
		require.NoError(t, err)
	}
	read := func() { assert.Equal(t, []string{"e/a:1"}, crm.drain(c.A, 0)) }
	sellAndDelete(read)
	sellAndDelete(read)
	assert.Empty(t, append(crm.pull(c.B, 0), crm.pull(c.B, 0)...))
	assert.Equal(t, []string{""}, c.Column("SELECT event_id FROM consumers"))

	sellAndDelete(read)
	sellAndDelete(func() {})
	assert.Equal(t, []string{"lost e"}, crm.drain(c.B, 0))
}

func TestAConsumerPassesOverMissingAndDamagedChanges(t *testing.T) {
	t.Parallel()
	c, crm := harness.Start(t, pulledEvent), &consumer{t: t, name: "crm"}
	for _, id := range []string{"gone-1", "gone-2", "kept", "damaged", "last"} {
		c.A.MustBuy(id, "t=1")
	}
	(&consumer{t: t, name: "numberer"}).pull(c.A, 0)
	c.Change("DELETE FROM changes WHERE seq < 3")
	c.Change("UPDATE changes SET reservations = REPLACE(reservations, 'damaged', X'64616d61ff6564') WHERE seq = 4")
	assert.Equal(t, []string{"lost e", "lost e", "e/kept:1", "e/last:1"}, crm.drain(c.A, 0))

	_, err := c.A.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: "e", Repair: true})
	require.NoError(t, err)
}
