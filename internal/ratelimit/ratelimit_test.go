package ratelimit

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
)

// rig is a limiter on a clock that the test moves.
type rig struct {
	*Local
	rules Rules
	now   time.Duration
}

func newRig(limits ...Limit) *rig {
	r := &rig{Local: NewLocal()}
	r.clock = func() time.Duration { return r.now }
	for _, l := range limits {
		r.rules = append(r.rules, l.WithDefaults())
	}
	return r
}

func (r *rig) call(user string) error {
	return r.Take(r.rules.Charges(Call{Method: "Reserve", User: user}))
}

// offer makes n calls, evenly over a span, and counts those that pass.
func (r *rig) offer(user string, n int, span time.Duration) (passed int) {
	for range n {
		if r.call(user) == nil {
			passed++
		}
		r.now += span / time.Duration(n)
	}
	return passed
}

func refusal(t *testing.T, err error) *reason.Error {
	t.Helper()
	var e *reason.Error
	require.ErrorAs(t, err, &e)
	require.Equal(t, reason.RateLimited, e.Reason)
	return e
}

func TestCharges(t *testing.T) {
	t.Parallel()
	rules := Rules{
		{ID: "all"},
		{ID: "reads", Methods: []string{"GetReservation", "ListReservations"}},
		{ID: "web", Service: "web"},
		{ID: "ann", User: "ann"},
		{ID: "services", PerService: true},
		{ID: "users", PerUser: true},
	}
	keys := func(call Call) (keys []Key) {
		for _, c := range rules.Charges(call) {
			keys = append(keys, c.Key)
		}
		return keys
	}
	assert.Equal(t, []Key{{Limit: "all"}, {Limit: "services"}}, keys(Call{Method: "Reserve"}))
	assert.Equal(t, []Key{{Limit: "all"}, {"services", "app", ""}, {"users", "", "bob"}}, keys(Call{"Reserve", "app", "bob"}))
	assert.Equal(t,
		[]Key{{Limit: "all"}, {Limit: "reads"}, {Limit: "web"}, {Limit: "ann"}, {"services", "web", ""}, {"users", "", "ann"}},
		keys(Call{"ListReservations", "web", "ann"}))
}

func TestDamagedLimitLeavesTheOthers(t *testing.T) {
	t.Parallel()
	good := Limit{ID: "good", Rate: Rate{Calls: 1}}.WithDefaults()
	rules, err := NewRules([]Record{{Limit: Limit{ID: "bad"}}, {Limit: good}, {Limit: good, Removed: true}})
	require.ErrorContains(t, err, `"bad" is ignored`)
	assert.Equal(t, Rules{good}, rules)
}

func TestBurstThenRate(t *testing.T) {
	t.Parallel()
	r := newRig(Limit{ID: "a", PerUser: true, Rate: Rate{Calls: 6, Period: time.Minute, Burst: 3}})
	assert.Equal(t, 3, r.offer("ann", 100, 0))
	assert.InDelta(t, 10, refusal(t, r.call("ann")).Wait.Seconds(), 0.001)
	assert.Equal(t, 3, r.offer("bob", 100, 0))
	assert.Equal(t, 60, r.offer("ann", 6050, 605*time.Second), "refusals cost nothing")
	r.now += 24 * time.Hour
	assert.Equal(t, 3, r.offer("ann", 100, 0))
}

func TestRefusalUsesNoOtherLimit(t *testing.T) {
	t.Parallel()
	r := newRig(
		Limit{ID: "total", Rate: Rate{Calls: 3, Period: time.Second}},
		Limit{ID: "each", PerUser: true, Rate: Rate{Calls: 1, Period: time.Hour}},
	)
	assert.Equal(t, 1, r.offer("ann", 100, 0))
	require.NoError(t, r.call("bob"))
	require.NoError(t, r.call("cat"))
	assert.Equal(t, "total", refusal(t, r.call("dan")).Metadata["limit_id"])
	assert.Equal(t, "each", refusal(t, r.call("ann")).Metadata["limit_id"], "the longer wait")
	r.now += time.Second
	require.NoError(t, r.call("dan"))
}

func TestRefund(t *testing.T) {
	t.Parallel()
	r := newRig(Limit{ID: "a", Rate: Rate{Calls: 2}})
	require.NoError(t, r.call(""))
	for range 3 {
		r.Refund(r.rules.Charges(Call{}))
	}
	assert.Equal(t, 2, r.offer("", 10, 0), "never more than the burst")
}

func TestChangedLimitKeepsItsCounts(t *testing.T) {
	t.Parallel()
	r := newRig(Limit{ID: "a", Rate: Rate{Calls: 100}})
	assert.Equal(t, 10, r.offer("", 10, 0))
	r.rules[0].Burst = 5
	assert.Equal(t, 5, r.offer("", 100, 0))
	r.rules[0].Burst = 50
	assert.Zero(t, r.offer("", 100, 0))
}

func TestWarmUp(t *testing.T) {
	t.Parallel()
	r := newRig(Limit{ID: "a", Rate: Rate{Calls: 900, Burst: 30, WarmUp: 10 * time.Second}})
	rush := func() {
		assert.Equal(t, 10, r.offer("", 100, 0), "a third of the burst")
		for second := range 12 {
			assert.InDelta(t, min(900, 330+60*second), r.offer("", 5000, time.Second), 3, "second %d", second)
		}
	}
	rush()
	r.offer("", 30_000, time.Minute)
	assert.InDelta(t, 930, r.offer("", 5000, time.Second), 3, "steady use keeps it warm")
	r.now += 11 * time.Second
	rush()
	r.offer("", 3000, time.Minute)
	rush() // a trickle is as good as idle
}

func TestRateHoldsAndWaitsAreEnough(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		rate := Rate{
			Calls: 1 + random.Int64N(20), Period: time.Duration(1+random.IntN(60)) * time.Second,
			Burst: 1 + random.Int64N(20), WarmUp: time.Duration(random.IntN(3)) * 10 * time.Second,
		}
		r := newRig(Limit{ID: "a", Rate: rate})
		for passed := 1; passed <= 100; passed++ {
			if err := r.call(""); err != nil {
				r.now += refusal(t, err).Wait
				require.NoError(t, r.call(""), "after the wait, under %+v", rate)
			}
			require.LessOrEqual(t, float64(passed), float64(rate.Burst)+rate.perSecond()*r.now.Seconds()+0.001, "%+v", rate)
			r.now += time.Duration(random.Float64() * 0.9 / rate.perSecond() * float64(time.Second))
		}
	}
}

func TestFloodOfUsersFreesNoAbuser(t *testing.T) {
	t.Parallel()
	r := newRig(Limit{ID: "each", PerUser: true, Rate: Rate{Calls: 1, Period: time.Hour}})
	r.users.size = 64 // so that the flood fills it many times over
	flood := func(from, n int) {
		for i := from; i < from+n; i++ {
			require.Equal(t, 1, r.offer(strconv.Itoa(i), 2, time.Microsecond), "each newcomer is let in, and counted")
		}
	}
	flood(0, 5000)
	assert.Equal(t, 1, r.offer("abuser", 3, 0))
	flood(5000, 30_000)
	assert.Zero(t, r.offer("abuser", 3, 0))
	assert.Len(t, r.users.sets, 64)
}

func TestFloodOfUsersLeavesOtherCounts(t *testing.T) {
	t.Parallel()
	r := newRig(
		Limit{ID: "each", Methods: []string{"Reserve"}, PerUser: true, Rate: Rate{Calls: 1, Period: time.Hour}},
		Limit{ID: "total", Methods: []string{"Cancel"}, Rate: Rate{Calls: 1, Period: time.Hour}},
	)
	r.users.size, r.totals.size = 1, 1
	cancel := r.rules.Charges(Call{Method: "Cancel"})
	require.NoError(t, r.Take(cancel))
	for i := range 100 {
		r.offer(strconv.Itoa(i), 5, 0)
	}
	assert.Equal(t, "total", refusal(t, r.Take(cancel)).Metadata["limit_id"])
}

func BenchmarkTake(b *testing.B) {
	rate := Rate{Calls: maxCalls, Period: time.Millisecond, Burst: maxCalls}
	rules, local := Rules{{ID: "total", Rate: rate}, {ID: "each", PerUser: true, Rate: rate}}, NewLocal()
	for i := 0; b.Loop(); i++ {
		if err := local.Take(rules.Charges(Call{Method: "Reserve", User: strconv.Itoa(i)})); err != nil {
			b.Fatal(err)
		}
	}
}
