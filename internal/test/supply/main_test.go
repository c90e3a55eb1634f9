// Package supply_test tests stock over time: allocations, codes, waves, adjustments and large catalogues.
package supply_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// sponsors declares the ticket "t", of which some are set aside until 5 March.
func sponsors(capacity, setAside int) string {
	return fmt.Sprintf(`
tickets: [{ticket_id: t, capacity: %d}]
allocations: [{allocation_id: sponsors, set_aside: [{id: t, quantity: %d}], end_time: 2027-03-05T00:00:00Z}]`, capacity, setAside)
}

// start begins on 1 March.
func start(t *testing.T, settings string) *harness.Cluster {
	t.Helper()
	return harness.StartAt(t, harness.March(1, 0), settings)
}

// ok fails the test unless a call has succeeded, and was no replay.
func ok(t *testing.T, answer string) {
	t.Helper()
	require.Equal(t, harness.OK, answer)
}

// refusal returns the error with which an edit must fail.
func refusal(c *harness.Cluster, settings string) error {
	c.T.Helper()
	_, err := c.A.TryApply(c.A.Event(settings))
	require.Error(c.T, err)
	return err
}
