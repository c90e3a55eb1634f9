package server_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
)

func TestASaleGoesOnAfterTheDatabaseLosesAChange(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(eventOfCapacity, 10)
	var (
		revision, fence int64
		settings        string
	)
	require.NoError(t, v.DB.QueryRowContext(t.Context(), "SELECT revision, fence, settings FROM events").Scan(&revision, &fence, &settings))
	v.pause(true)
	assert.Equal(t, "SALE_PAUSED", v.buy("u", "t", 1))

	v.exec("UPDATE stock SET fence = ?", fence)
	v.exec("UPDATE events SET revision = ?, fence = ?, settings = ?", revision, fence, settings)
	assert.Equal(t, map[string]int{servertest.OK: 2}, servertest.Rush(2, func(i int) string {
		return v.on(i).Buy(v.id, v.newID(), "u", servertest.Item("t", 1))
	}))
}
