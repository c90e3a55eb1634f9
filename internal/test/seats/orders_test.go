package seats_test

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestChosenSeatsAreTakenAllOrNone(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, blocking(hall(6), "A-6"))
	c.A.MustBuy("ann", "t:A-1 t:A-2")
	_, err := c.B.Place("bob", "bob", "t:A-2 t:A-3 t:A-6", func(*pb.ReserveRequest) {})
	assert.Equal(t, "SEAT_TAKEN", harness.Reason(err))
	assert.Equal(t, "A-2,A-6", harness.Info(err).GetMetadata()["seats"])

	assert.Equal(t, harness.Replayed, c.B.BuyNew("ann", "t:A-2 t:A-1"))
	assert.Equal(t, "ID_REUSED", c.B.BuyNew("ann", "t:A-1 t:A-3"))
	assert.Equal(t, "ID_REUSED", c.B.BuyNew("ann", "t=2"))
	c.B.MustHold("bob", "t=3")
	assert.Equal(t, harness.OK, c.A.Hold("bob", "bob", "t=3"), "a repeat needn't know what was picked")
	awaitMap(c, "t", "##hhhx")
	assert.Equal(t, "SEAT_TAKEN", c.A.BuyNew("cy", "t:A-1"))
	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("cy", "t=1"))
}

func TestAPartyIsSplitOnlyIfItAllowsThat(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(2, 3))
	assert.Equal(t, "NO_ADJACENT_SEATS", c.A.BuyNew("ann", "t=4"))
	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("ann", "t=6~"))
	c.A.MustBuy("ann", "t=4~")
	assert.Equal(t, "B-1 B-2 B-3 A-1", seatsOf(c, "ann"))
}

func TestACrowdThatAllWantsTheBestSeatsIsSeatedWithNoRetry(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(slices.Repeat([]int{60}, 20)...))
	answers := harness.Rush(450, func(i int) string { return c.Either(i).BuyNew(strconv.Itoa(i), fmt.Sprint("t=", 1+i%4)) })
	require.Equal(t, map[string]int{"OK": 450}, answers)

	taken := make(map[string]bool)
	for i := range 450 {
		var row rune
		var first int
		seats := strings.Fields(seatsOf(c, strconv.Itoa(i)))
		_, err := fmt.Sscanf(seats[0], "%c-%d", &row, &first)
		require.NoError(t, err)
		for j, seat := range seats {
			assert.Equal(t, fmt.Sprintf("%c-%d", row, first+j), seat)
			taken[seat] = true
		}
	}
	assert.Len(t, taken, 1123)
}

func TestSeatsFollowAHoldThroughExpiry(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(6))
	c.A.MustHold("ann", "t=2")
	c.Expire("ann")
	c.B.MustHold("bob", "t:A-3")
	assert.Equal(t, "SEAT_TAKEN", c.A.Reacquire("ann"), "others would do, but she has paid for these")
	c.B.MustCancel("bob")
	ok(t, c.A.Reacquire("ann"))
	assert.Equal(t, "A-3 A-4", seatsOf(c, "ann"))
	assert.Equal(t, harness.OK, c.A.Hold("ann", "ann", "t=2"))
}

func TestAnOverdueHoldKeepsNobodyFromItsSeats(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), hall(3, 3))
	c.A.MustHold("ann", "t:A-2")
	c.A.MustHold("bob", "t:B-2")
	c.StopExpiry()
	c.Proxy.SetClock(harness.March(1, 1))
	c.B.MustBuy("cy", "t=3")
	c.B.MustBuy("dee", "t:B-2")
}

func TestSeatsFollowASaleThroughEveryChange(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(6, 4))
	c.A.MustBuy("ann", "t:A-1 t:A-2 t:A-3 t:A-4")
	c.A.MustBuy("bob", "t:B-1")
	assert.Equal(t, "INVALID_FIELD", c.A.Return("ann", "r", "t=1"), "it must say which")
	assert.Equal(t, "INVALID_FIELD", c.A.Return("ann", "r", "t:B-1"))
	ok(t, c.A.Return("ann", "r", "t:A-4"))
	assert.Equal(t, "ID_REUSED", c.A.Return("ann", "r", "t:A-3"))
	ok(t, c.A.WriteOff("ann", "broken", "t:A-1"))

	assert.Equal(t, "SEAT_TAKEN", c.B.Amend("ann", "move", "t:B-1", "t:A-2"))
	ok(t, c.B.Amend("ann", "move", "t:B-4", "t:A-2"))
	assert.Equal(t, harness.Replayed, c.A.Amend("ann", "move", "t:B-4", "t:A-2"))
	ok(t, c.B.Transfer("ann", "cy", "t:B-4"))
	assert.Equal(t, "B-4", seatsOf(c, "cy"))
	ok(t, c.B.Amend("ann", "grow", "t=5", "t:A-3")) // There are five together only with her own.
	assert.Equal(t, "A-2 A-3 A-4 A-5 A-6", seatsOf(c, "ann"))
	awaitMap(c, "t", "###### #..#")

	admitted, err := c.A.Stock.CheckIn(t.Context(), &pb.CheckInRequest{EventId: "e", Serial: c.A.Serials("cy")[0], CheckInId: "scan"})
	require.NoError(t, err)
	assert.Equal(t, "B-4", admitted.GetTicket().GetSeat())
}

func TestAWaiterWaitsUntilSeatsAreTogetherAndBlocksNobody(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(4, 1))
	for _, seat := range []string{"A-2", "A-4"} {
		c.A.MustBuy(seat, "t:"+seat)
	}
	assert.Equal(t, "INVALID_FIELD", c.A.Submit(harness.Order("choosy", "t:A-2", time.Hour)))
	c.A.MustQueue("pair", "t=2")
	c.B.MustBuy("single", "t:B-1")
	c.A.MustSubmit(harness.Order("impatient", "t=2", 0))
	assert.Equal(t, "NO_ADJACENT_SEATS", c.AwaitOutcome("impatient"))
	assert.Equal(t, "QUEUED", c.A.Outcome("pair"))

	ok(t, c.B.ReturnAll("A-4", "r"))
	assert.Equal(t, "SEAT_TAKEN", c.A.BuyNew("later", "t:A-4"))
	assert.Equal(t, "A-3 A-4", seatsOf(c, "pair"))

	c.A.MustQueue("apart", "t=2~")
	ok(t, c.B.ReturnAll("single", "r"))
	c.A.Await("apart", harness.Held)
}

func TestTheTheatreExampleSharesSeatsBetweenPricesAndNights(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../../examples/events/theatre.yaml")
	require.NoError(t, err)
	c := harness.Start(t, "")
	applied := c.A.Apply(string(text)).GetEvent()
	c.EventID = applied.GetEventId()
	again, err := c.B.TryApply(applied)
	require.NoError(t, err)
	assert.Empty(t, again.GetChanges())

	c.A.MustBuy("family", "fri=2 fri-child=2")
	assert.Equal(t, "A-5 A-6 A-7 A-8", seatsOf(c, "family"))
	c.A.MustHold("saturday", "sat:A-3 sat:A-9")
	assert.Equal(t, "SEAT_TAKEN", c.B.BuyNew("fan", "season:A-3"))
	assert.Equal(t, "INVALID_FIELD", c.B.BuyNew("fan", "season:A-1 fri:A-1"))
	c.B.MustBuy("fan", "season=3")
	assert.Equal(t, "A-10 A-11 A-12", seatsOf(c, "fan"))
	ok(t, c.A.Amend("family", "grown-up", "fri:A-8", "fri-child:A-8"))

	awaitMap(c, "friday", "....####.### ...... ........ .......xx.......")
	awaitMap(c, "sat", "..h.....h### ...... ........ ................")
	awaitMap(c, "season", "..h.####h### ...... ........ .......xx.......")
}

func TestASeasonTicketNeedsItsSeatInEveryPlan(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `
pools:
  - {pool_id: one, seat_rows: [{name: A, first: 1, last: 2}, {name: B, first: 1, last: 4}]}
  - {pool_id: two, seat_rows: [{name: C, first: 1, last: 9}, {name: B, first: 3, last: 6}]}
tickets: [{ticket_id: t, draws: [{pool_id: one}, {pool_id: two}]}]`)
	assert.Equal(t, "INVALID_FIELD", c.A.BuyNew("ann", "t:A-1"))
	assert.Equal(t, "NO_ADJACENT_SEATS", c.A.BuyNew("ann", "t=3~"))
	c.A.MustBuy("ann", "t=2")
	awaitMap(c, "two", "......... ##..")
}

func TestSeatsThatAreSetAsideAreANumberAndNotAPlace(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(4)+"\nallocations: [{allocation_id: a, set_aside: [{id: t, quantity: 2}]}]")
	c.A.AddCodes("a", 1, "S")
	c.A.MustBuy("ann", "t=2")
	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("bob", "t:A-4"))
	ok(t, c.A.BuyWith("S", "sponsor", "t=2"))
}

func TestLinesThatAllowASplitShareTheFewestGroups(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `
pools: [{pool_id: hall, seat_rows: [{name: A, first: 1, last: 1}, {name: B, first: 1, last: 2}, {name: C, first: 1, last: 2}]}]
tickets: [{ticket_id: adult, draws: [{pool_id: hall}]}, {ticket_id: child, draws: [{pool_id: hall}]}]`)
	c.A.MustBuy("family", "adult=1~ child=3~")
	assert.NotContains(t, seatsOf(c, "family"), "A-1")
}
