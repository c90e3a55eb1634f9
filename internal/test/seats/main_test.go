// Package seats_test tests assigned seats.
package seats_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/report"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// hall declares the ticket "t", with rows A, B and so on of the given lengths.
func hall(lengths ...int) string {
	return "tickets: [{ticket_id: t, seat_rows: " + rows(lengths...) + "}]"
}

func rows(lengths ...int) string {
	var list []string
	for i, n := range lengths {
		list = append(list, fmt.Sprintf("{name: %c, first: 1, last: %d}", 'A'+i, n))
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func blocking(settings, seats string) string {
	return strings.Replace(settings, "seat_rows:", "blocked_seats: ["+seats+"], seat_rows:", 1)
}

// ok fails the test unless a call has succeeded, and was no replay.
func ok(t *testing.T, answer string) {
	t.Helper()
	require.Equal(t, harness.OK, answer)
}

// seatsOf returns the seats that an order has not given up.
func seatsOf(c *harness.Cluster, id string) string {
	c.T.Helper()
	var seats []string
	for _, ticket := range c.B.Get(id).GetIssued() {
		if !ticket.GetRevoked() {
			seats = append(seats, ticket.GetSeat())
		}
	}
	return strings.Join(seats, " ")
}

// awaitMap waits until the cached seats look like want, which has a space between rows.
func awaitMap(c *harness.Cluster, id, want string) {
	c.T.Helper()
	require.EventuallyWithT(c.T, func(t *assert.CollectT) {
		resp, err := c.A.Stock.GetSeats(c.T.Context(), &pb.GetSeatsRequest{EventId: c.EventID, Id: id, ShowHeld: true})
		require.NoError(t, err)
		var got []string
		for _, line := range regexp.MustCompile(`(?m)\d +([.h#x ]+)$`).FindAllStringSubmatch(report.Seats(resp.GetRows()), -1) {
			got = append(got, line[1])
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}, 10*time.Second, 20*time.Millisecond)
}
