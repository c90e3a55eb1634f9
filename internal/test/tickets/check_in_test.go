package tickets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestOfManyGatesOneAdmits(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), issued(5))
	c.A.MustBuy("ann", "t=1")
	serial := c.A.Serials("ann")[0]

	// Each of ten gates sends its scan twice, to both replicas.
	answers := harness.Rush(20, func(i int) string { return c.Either(i).CheckIn(serial, fmt.Sprint("gate-", i/2), "") })

	assert.Equal(t, map[string]int{harness.OK: 1, harness.Replayed: 1, "ALREADY_CHECKED_IN": 18}, answers)
	c.Proxy.SetClock(harness.March(2, 0))
	_, err := c.B.Stock.CheckIn(t.Context(), &pb.CheckInRequest{EventId: "e", Serial: serial, CheckInId: "later"})
	assert.Equal(t, "2027-03-01T12:00:00Z", harness.Info(err).GetMetadata()["check_in_time"])
	assert.EqualValues(t, 2, c.A.Get("ann").GetVersion())
}

func TestAGroupWalksThroughSeveralGatesAtOnce(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(30))
	c.A.MustBuy("school", "t=30")
	serials := c.A.Serials("school")
	answers := harness.Rush(len(serials), func(i int) string { return c.Either(i).CheckIn(serials[i], c.NewID(), "") })
	assert.Equal(t, map[string]int{harness.OK: 30}, answers)
}

func TestAPassAdmitsOnceADay(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.A.MustBuy("ann", "weekend@ann sat@amy")
	pass, saturday := c.A.Serials("ann")[0], c.A.Serials("ann")[1]

	ok(t, c.A.CheckIn(pass, "1", "saturday"))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.CheckIn(pass, "2", "saturday"))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.CheckIn(pass, "2", ""))
	assert.Equal(t, "ID_REUSED", c.B.CheckIn(pass, "1", "sunday"))
	assert.Equal(t, "ID_REUSED", c.B.CheckIn(saturday, "1", "saturday"))
	ok(t, c.B.CheckIn(pass, "2", "sunday"))

	assert.Equal(t, "INVALID_FIELD", c.B.CheckIn(saturday, "3", "sunday"))
	ok(t, c.B.CheckIn(saturday, "3", ""))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.CheckIn(saturday, "4", "saturday"))
	assert.Equal(t, "SERIAL_NOT_FOUND", c.B.CheckIn(strings.ToLower(pass), "4", ""))
}

func TestAUsedTicketCanOnlyBeWrittenOff(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(5))
	c.A.MustBuy("ann", "t=2")
	used := c.A.Serials("ann")[0]
	ok(t, c.A.CheckIn(used, "scan", ""))

	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.Return("ann", "r", "t/"+used))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.ReturnAll("ann", "r"))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.Amend("ann", "a", "t=1", "t/"+used))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.Transfer("ann", "bob", "t/"+used))
	ok(t, c.B.WriteOff("ann", "r", "t/"+used))

	assert.Equal(t, harness.Replayed, c.A.CheckIn(used, "scan", ""))
	assert.Equal(t, "SERIAL_REVOKED", c.A.CheckIn(used, "again", ""))
	c.A.AssertBalance("t", harness.Balance{Released: 5, Available: 3, Sold: 1, Lapsed: 1})
}
