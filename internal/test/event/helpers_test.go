package event_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// These tests change an event on replica B and buy on replica A, which must notice the change by itself.

// refusal applies an event file, which must be refused.
func refusal(c *harness.Cluster, settings string) error {
	c.T.Helper()
	_, err := c.B.TryApply(c.B.Event(settings))
	require.Error(c.T, err)
	return err
}

// awaitAvailability waits for both replicas' caches. A zero next means no release.
func awaitAvailability(c *harness.Cluster, ticket string, available int64, state pb.SaleState, next time.Time) {
	c.T.Helper()
	want := &pb.TicketAvailability{TicketId: ticket, Available: available, SaleState: state}
	if !next.IsZero() {
		want.NextReleaseTime = timestamppb.New(next)
	}
	require.EventuallyWithT(c.T, func(t *assert.CollectT) {
		for i := range 2 {
			resp, err := c.Either(i).Stock.GetAvailability(c.T.Context(), &pb.GetAvailabilityRequest{EventId: c.EventID})
			require.NoError(t, err)
			found := slices.ContainsFunc(resp.GetTickets(), func(got *pb.TicketAvailability) bool {
				want.Capacity = got.GetCapacity()
				return proto.Equal(want, got)
			})
			assert.True(t, found, "%v lacks %v", resp, want)
		}
	}, harness.Patience, 20*time.Millisecond)
}

// dailyEvent ends with its list of tickets, so that a test can append another.
func dailyEvent(days int, at string, quantity int, carryOver bool) string {
	return fmt.Sprintf(`
hold_ttl: 48h
max_hold_ttl: 48h
tickets:
  - ticket_id: t
    daily_release: {first_day: 2027-03-01, time_zone: UTC, days: %d, time: "%s", quantity: %d, carry_over: %t}`,
		days, at, quantity, carryOver)
}
