// Package tickets_test tests amendments, transfers, issued tickets, check-ins and erasure.
package tickets_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// convention lets each holder in once a day. It takes the capacities of Saturday and Sunday.
func convention(saturday, sunday int) string {
	return fmt.Sprintf(`
pools:
  - {pool_id: saturday, capacity: %d, per_holder_limit: 1}
  - {pool_id: sunday, capacity: %d, per_holder_limit: 1}
tickets:
  - {ticket_id: sat, draws: [{pool_id: saturday, units: 1}]}
  - {ticket_id: sun, draws: [{pool_id: sunday, units: 1}]}
  - {ticket_id: weekend, draws: [{pool_id: saturday, units: 1}, {pool_id: sunday, units: 1}]}`, saturday, sunday)
}

// issued declares the ticket "t", which has serials and needs no holders.
func issued(capacity int) string {
	return fmt.Sprintf("tickets: [{ticket_id: t, capacity: %d, issued: true}]", capacity)
}

// ok fails the test unless a call has succeeded, and was no replay.
func ok(t *testing.T, answer string) {
	t.Helper()
	require.Equal(t, harness.OK, answer)
}
