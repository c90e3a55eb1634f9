package server_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
)

// If a page were sorted rather than read off its index, it would read the rest of the
// event, and an audit's cost would grow with the square of the sale.
func TestEachPageOfAnAuditReadsOnlyItself(t *testing.T) {
	t.Parallel()
	const orders, page = 3500, 1000
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 4000}]")
	require.Equal(t, map[string]int{servertest.OK: orders}, servertest.Rush(orders, func(i int) string {
		return q.a.Buy("e", "o"+strconv.Itoa(i), "u"+strconv.Itoa(i), servertest.Item("t", 1))
	}))

	var mu sync.Mutex
	var pages []string
	q.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, "ORDER BY user_id") {
			mu.Lock()
			defer mu.Unlock()
			pages = append(pages, query)
		}
		return dbtest.Forward
	})
	assert.EqualValues(t, orders, q.a.Balance("e", "t").Sold)

	mu.Lock()
	defer mu.Unlock()
	assert.Len(t, pages, 8, "four of reservations, and four of allowances")
	for _, query := range pages {
		assert.Less(t, lineRowsRead(q, query), page+page/10, query)
	}
}
