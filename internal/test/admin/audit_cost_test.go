package admin_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// If a page were sorted rather than read off its index, it would read the rest of the
// event, and an audit's cost would grow with the square of the sale.
func TestEachPageOfAnAuditReadsOnlyItself(t *testing.T) {
	t.Parallel()
	const orders, page = 3500, 1000
	c := harness.StartAt(t, harness.March(1, 12), "tickets: [{ticket_id: t, capacity: 4000}]")
	require.Equal(t, map[string]int{"OK": orders}, harness.Rush(orders, func(i int) string {
		return c.A.Buy("o"+strconv.Itoa(i), "u"+strconv.Itoa(i), "t=1")
	}))

	pages := c.Proxy.Record(t, dbtest.Every(tag.AuditReservations, tag.AuditAllowances))
	assert.EqualValues(t, orders, c.A.Balance("t").Sold)

	assert.Equal(t, 8, pages.Count(), "four of reservations, and four of allowances")
	for _, sent := range pages.Statements() {
		assert.Less(t, c.RowsRead(sent.SQL), page+page/10, sent.SQL)
	}
}
