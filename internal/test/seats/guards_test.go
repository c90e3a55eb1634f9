package seats_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// Each test here makes a decision stale before it is written, and fails if the guard in its name is taken out.

func TestGuardOfASeat(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(6, 50))
	assert.Equal(t, "SEAT_TAKEN", c.Overtake(func() string {
		return c.A.BuyNew("slow", "t:B-1 t:B-50")
	}, func() {
		c.B.MustBuy("fast", "t:B-50")
	}))
	ok(t, c.Overtake(func() string { return c.A.BuyNew("slow", "t=2") }, func() { c.B.MustBuy("central", "t:A-3") }))
	assert.NotContains(t, seatsOf(c, "slow"), "A-3")
	assert.Equal(t, "SEAT_TAKEN", c.Overtake(
		func() string { return c.A.Amend("fast", "move", "t:B-2", "t:B-50") },
		func() { c.B.MustBuy("faster", "t:B-2") },
	))
}

func TestGuardOfTheFenceAgainstAPlanThatHasMoved(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(1, 6))
	ok(t, c.Overtake(func() string { return c.A.BuyNew("ann", "t:B-1") }, func() { c.B.Apply(hall(2, 6)) }))
	ok(t, c.Overtake(func() string { return c.A.Amend("ann", "move", "t:B-3", "t:B-1") }, func() { c.B.Apply(hall(3, 6)) }))
	awaitMap(c, "t", "... ..#...")
	ok(t, c.Overtake(func() string { return c.A.ReturnAll("ann", "r") }, func() { c.B.Apply(hall(1, 6)) }))
	assert.Equal(t, "SEAT_TAKEN", c.Overtake(func() string {
		return c.A.BuyNew("bob", "t:B-1")
	}, func() {
		c.B.Apply(blocking(hall(1, 6), "B-1"))
	}))
}

func TestPlansChangeDuringARushWithNoDeadlock(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(10, 2000))
	answers := harness.Rush(300, func(i int) string {
		r, id := c.Either(i), c.NewID()
		if i%50 == 0 {
			_, err := r.TryApply(r.Event(hall(10+i, 2000)))
			return harness.Reason(err)
		}
		if answer := r.Hold(id, id, "t:B-"+strconv.Itoa(i)); answer != harness.OK {
			return answer
		}
		return r.Amend(id, "move", "t:B-"+strconv.Itoa(1000+i), "t:B-"+strconv.Itoa(i))
	})
	assert.Equal(t, map[string]int{"OK": 300}, answers)
	assert.Equal(t, int64(294), c.A.Balance("t").Held)
}
