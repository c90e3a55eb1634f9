package seats_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestRowsAreAddedAndSeatsBlockedInMidSale(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(70))
	c.A.MustBuy("ann", "t:A-1 t:A-70")
	c.A.MustHold("bob", "t:A-64")
	wider := strings.Replace(hall(70, 3), "[{name: A", "[{name: Front, first: 1, last: 2}, {name: A", 1)

	assert.Equal(t, []string{
		"ticket t: capacity: 70 -> 74", "ticket t: seat_rows: 1 row (A-1 to 70) -> 3 rows (Front-1 to 2, A-1 to 70, B-1 to 3)",
		"ticket t: blocked_seats: none -> 1 seat (B-2)",
	}, c.B.Apply(blocking(wider, "B-2")).GetChanges())
	awaitMap(c, "t", ".. #"+strings.Repeat(".", 62)+"h.....# .x.")
	c.A.MustCancel("bob")

	for _, settings := range []string{blocking(wider, "A-70"), hall(69)} {
		_, err := c.A.TryApply(c.A.Event(settings))
		assert.Equal(t, "SEAT_TAKEN", harness.Reason(err))
		assert.Equal(t, "A-70", harness.Info(err).GetMetadata()["seats"])
	}
	_, err := c.A.TryApply(c.A.Event("tickets: [{ticket_id: t, capacity: 70, issued: true}]"))
	assert.Equal(t, "TICKET_HAS_SALES", harness.Reason(err))
	assert.Equal(t, "INVALID_FIELD", c.A.Adjust("more", "t=1"))

	ok(t, c.A.Return("ann", "r", "t:A-70"))
	c.A.Apply(hall(3))
	awaitMap(c, "t", "#..")
	assert.Equal(t, 1, c.Count("seats"))
}

func TestATicketThatGetsSeatsLosesItsAdjustments(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(10))
	ok(t, c.A.Adjust("more", "t=5"))
	c.A.Apply(hall(3))
	c.B.AssertBalance("t", harness.Balance{Released: 3, Available: 3})
	c.A.Apply(harness.OneTicket(10))
	assert.Zero(t, c.Count("seats"))
}

func TestABadPlanNamesItsField(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "")
	const a = "{name: A, first: 1, last: 9}"
	for settings, field := range map[string]string{
		"seat_rows: [" + a + ", {name: B, first: 1, last: 2}, {name: A, first: 9, last: 12}]": "seat_rows[2]",
		"seat_rows: [{name: A, first: 9, last: 1}]":                                           "seat_rows[0].last",
		"seat_rows: [{name: A, last: 9}]":                                                     "seat_rows[0]",
		"seat_rows: [{first: 1, last: 9}]":                                                    "seat_rows[0].name",
		`seat_rows: [{name: "A,B", first: 1, last: 9}]`:                                       "seat_rows[0].name",
		"seat_rows: [{name: A, first: 0, last: 100000}]":                                      "seat_rows",
		"seat_rows: [" + a + "], blocked_seats: [A-1, A-10]":                                  "blocked_seats[1]",
		"seat_rows: [" + a + "], blocked_seats: [A-1, A-1]":                                   "blocked_seats[1]",
		"capacity: 9, blocked_seats: [A-1]":                                                   "blocked_seats[0]",
		"seat_rows: [" + a + "], capacity: 9":                                                 "capacity",
		"seat_rows: [" + a + "], releases: [{time: 2030-01-01T00:00:00Z, quantity: 1}]":       "releases",
		"draws: [{pool_id: p, units: 2}]":                                                     "draws[0].units",
	} {
		_, err := c.A.TryApply(c.A.Event("pools: [{pool_id: p, seat_rows: [" + a + "]}]\ntickets: [{ticket_id: t, " + settings + "}]"))
		assert.Equal(t, "event.tickets[0]."+field, harness.Field(err), "%s: %v", settings, err)
	}
}

func TestTheLargestPlanSells(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(slices.Repeat([]int{5000}, 20)...))
	c.A.MustBuy("ann", "t=100")
	c.B.MustBuy("bob", "t:T-5000")
	assert.Equal(t, "ORDER_LIMIT", c.A.BuyNew("cy", "t=101"))
	resp, err := c.A.Stock.GetSeats(t.Context(), &pb.GetSeatsRequest{EventId: "e", Id: "t"})
	require.NoError(t, err)
	assert.Less(t, proto.Size(resp), 13_000)
}

func TestDriftInSeatsIsRepaired(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, blocking(hall(4, 70), "A-4"))
	c.A.MustBuy("ann", "t:A-1 t:A-2")
	ok(t, c.A.WriteOff("ann", "broken", "t:A-2"))
	for change, problem := range map[string]string{
		"UPDATE seats SET free = free | 11 WHERE word_no = 0": "marked free, but sold, held or blocked: 3 seats (A-1, A-2, A-4)",
		"UPDATE seats SET free = free - 4 WHERE word_no = 0":  "marked taken, but in no order: 1 seat (A-3)",
		"DELETE FROM seats WHERE word_no = 1":                 "marked taken, but in no order: 11 seats",
		"INSERT INTO seats VALUES ('e', 't', 2, 1, 0)":        "its rows don't match the size of its plan",
		"INSERT INTO seats VALUES ('e', 'gone', 0, 1, 0)":     "there are rows, but no plan",
	} {
		c.Change(change)
		c.A.FindAndRepair(problem)
	}

	c.Change("UPDATE events SET settings = 'junk'")
	for settings, want := range map[string]string{blocking(hall(4), "A-2"): "SEAT_TAKEN", harness.OneTicket(9): "TICKET_HAS_SALES"} {
		_, err := c.A.TryApply(c.A.Event(settings))
		assert.Equal(t, want, harness.Reason(err))
	}
	c.A.Apply(hall(3, 2))
	awaitMap(c, "t", "##. ..")
}

func TestReacquiringASeatThatHasLeftThePlanIsSeatTaken(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(4, 2))
	c.A.MustHold("ann", "t:B-1")
	c.Expire("ann")
	c.A.Apply(hall(4))
	assert.Equal(t, "SEAT_TAKEN", c.A.Reacquire("ann"))
}
