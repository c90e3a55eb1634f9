package event_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestASaleGoesOnAfterTheDatabaseLosesAChange(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(harness.OneTicket(10))
	var (
		revision, fence int64
		settings        string
	)
	require.NoError(t, c.DB.QueryRowContext(t.Context(), "SELECT revision, fence, settings FROM events").Scan(&revision, &fence, &settings))
	c.B.Pause()
	assert.Equal(t, "SALE_PAUSED", c.A.Buy(c.NewID(), "u", "t=1"))

	c.Change("UPDATE stock SET fence = ?", fence)
	c.Change("UPDATE events SET revision = ?, fence = ?, settings = ?", revision, fence, settings)
	assert.Equal(t, map[string]int{"OK": 2}, harness.Rush(2, func(i int) string {
		return c.Either(i).Buy(c.NewID(), "u", "t=1")
	}))
}

func TestReplicasForgetEventsAndDeletionsThatWereLost(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), harness.OneTicket(10))
	c.Proxy.SetClock(harness.March(2, 0)) // The event's revision is now too old for a routine refresh to list it.
	restore := c.Backup()
	c.A.PauseAndDelete()
	c.A.On("lost").Apply(harness.OneTicket(5))
	listings := c.Proxy.Record(t, dbtest.Every(tag.CatalogList))
	listings.Await(4)

	restore()
	loads := c.Proxy.Record(t, dbtest.Every(tag.CatalogLoad).With("lost"))
	loads.Await(1) // No caller has asked for it.
	harness.Await(t, "the deleted event to sell again", func() bool { return c.A.Buy("o", "u", "t=1") == "OK" })
	assert.Equal(t, "EVENT_NOT_FOUND", c.A.On("lost").Buy("o", "u", "t=1"))
}
