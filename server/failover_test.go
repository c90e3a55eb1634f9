package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/servertest"
)

func TestASaleGoesOnAfterTheDatabaseLosesAChange(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 10)
	v.exec("CREATE TABLE saved AS SELECT revision, fence, settings FROM events")
	v.pause(true)
	assert.Equal(t, "SALE_PAUSED", v.buy("u", "t", 1))

	v.exec("UPDATE events e, stock s, saved SET e.revision = saved.revision, e.fence = saved.fence, e.settings = saved.settings, s.fence = saved.fence")
	assert.Equal(t, map[string]int{servertest.OK: 2}, servertest.Rush(2, func(i int) string {
		return v.on(i).Buy(v.id, v.newID(), "u", servertest.Item("t", 1))
	}))
}
