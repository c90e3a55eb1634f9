package sale_test

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// A hall is a model of one pool whose stock changes over time. It keeps no counter, and recounts its orders instead.
type hall struct {
	now                time.Time
	capacity, adjusted int64
	waves              []event.Wave
	setAside           int64 // negative if the allocation sets nothing aside
	end                time.Time
	holdback           int // numbers the stock that is set aside, and is 0 if there is none
	holdbacks          int
	orders             map[string]hallOrder
}

type hallOrder struct {
	units    int64
	state    sale.State
	code     sale.Code
	holdback int
}

const usesOfACode = 2

func (h *hall) settings() event.Settings {
	sponsors := event.Allocation{ID: "sponsors", End: h.end}
	if h.setAside >= 0 {
		sponsors.SetAside = []event.SetAside{{Resource: "hall", Quantity: h.setAside}}
	}
	return event.Settings{
		Pools:       []event.Pool{{ID: "hall", Capacity: h.capacity, Waves: h.waves}},
		Tickets:     []event.Ticket{{ID: "t", Draws: []event.Draw{{Pool: "hall", Units: 1}}}},
		Allocations: []event.Allocation{sponsors},
		HoldTTL:     1000 * time.Hour, MaxHoldTTL: 1000 * time.Hour,
	}
}

// sum adds up the units of the live orders that match, and counts those orders.
func (h *hall) sum(match func(hallOrder) bool) (units, orders int64) {
	for _, o := range h.orders {
		if (o.state == sale.Held || o.state == sale.Confirmed) && match(o) {
			units, orders = units+o.units, orders+1
		}
	}
	return units, orders
}

// left returns what the public may have, and what is still set aside.
func (h *hall) left() (public, aside int64) {
	if h.holdback != 0 {
		taken, _ := h.sum(func(o hallOrder) bool { return o.holdback == h.holdback })
		aside = h.setAside - taken
	}
	taken, _ := h.sum(func(hallOrder) bool { return true })
	public = h.capacity + h.adjusted - taken - aside
	for _, w := range h.waves {
		if !w.Time.After(h.now) {
			public += w.Quantity
		}
	}
	return public, aside
}

// become makes the model a changed copy of itself, unless that oversells.
func (h *hall) become(next hall, refusal reason.Reason) reason.Reason {
	switch {
	case next.setAside < 0 || !next.now.Before(next.end):
		next.holdback = 0
	case next.holdback == 0:
		next.holdbacks++
		next.holdback = next.holdbacks
	}
	if public, aside := next.left(); public < 0 || aside < 0 {
		return refusal
	}
	*h = next
	return done
}

func (h *hall) reserve(c *sale.Reserve) reason.Reason {
	next, order := *h, hallOrder{units: c.Items.Total(), state: sale.Held, code: c.Code}
	if c.Code != "" {
		order.holdback = h.holdback
	}
	switch _, uses := h.sum(func(o hallOrder) bool { return o.code == c.Code }); {
	case c.Code == "":
	case c.Code == "unknown", !h.now.Before(h.end):
		return reason.CodeInvalid
	case uses >= usesOfACode:
		return reason.CodeUsed
	}
	if c.SellAtOnce {
		order.state = sale.Confirmed
	}
	next.orders = maps.Clone(h.orders)
	next.orders[c.ID] = order
	return h.become(next, reason.SoldOut)
}

// A hallTrial runs the rules and a [hall] side by side.
type hallTrial struct {
	world *world
	model *hall
	seen  map[reason.Reason]bool
}

func TestStockOverTimeAgreesWithTheModel(t *testing.T) {
	seen := make(map[reason.Reason]bool)
	rapid.Check(t, func(t *rapid.T) {
		tr := hallTrial{newWorld(t, firstRelease), &hall{now: firstRelease, capacity: 6, setAside: -1}, seen}
		tr.model.end, tr.model.orders = firstRelease.Add(5*time.Hour), make(map[string]hallOrder)
		_, err := tr.world.apply(tr.model.settings())
		require.NoError(t, err)
		for _, code := range []sale.Code{"a", "b"} {
			tr.world.codes[code] = sale.CodeRecord{Allocation: "sponsors", MaxUses: usesOfACode}
		}
		t.Repeat(map[string]func(*rapid.T){
			"": tr.compare, "apply": tr.apply, "adjust": tr.adjust, "wait": tr.wait,
			"order": tr.order, "order more": tr.order, "end": tr.end,
		})
	})
	assert.ElementsMatch(t, slices.Collect(maps.Keys(seen)),
		[]reason.Reason{done, reason.SoldOut, reason.CodeInvalid, reason.CodeUsed, reason.CapacityBelowTaken})
}

func (tr hallTrial) agree(t *rapid.T, want reason.Reason, got error) {
	require.Equal(t, want, reason.Of(got), "%v", got)
	tr.seen[want] = true
}

func (tr hallTrial) apply(t *rapid.T) {
	next := *tr.model
	soon := next.now.Add(time.Duration(rapid.IntRange(1, 3).Draw(t, "hours")) * time.Hour)
	switch pick(t, "edit", "aside", "capacity", "wave", "end") {
	case "aside":
		next.setAside = rapid.Int64Range(-1, 6).Draw(t, "set aside")
	case "capacity":
		next.capacity = rapid.Int64Range(0, 12).Draw(t, "capacity")
	case "wave": // It replaces the waves that are still to come.
		next.waves = slices.DeleteFunc(slices.Clone(next.waves), func(w event.Wave) bool { return w.Time.After(next.now) })
		next.waves = append(next.waves, event.Wave{Time: soon, Quantity: 3})
	case "end":
		next.end = pick(t, "end", soon, next.now)
	}
	_, err := tr.world.apply(next.settings())
	tr.agree(t, tr.model.become(next, reason.CapacityBelowTaken), err)
}

func (tr hallTrial) adjust(t *rapid.T) {
	next, units := *tr.model, pick[int64](t, "units", 2, -1, -4)
	next.adjusted += units
	_, err := tr.world.edit(func(d *event.Draft) error {
		return d.Adjust(&event.Adjustment{Deltas: []event.Delta{{Resource: "hall", Units: units}}})
	})
	tr.agree(t, tr.model.become(next, reason.CapacityBelowTaken), err)
}

func (tr hallTrial) wait(t *rapid.T) {
	next := *tr.model
	next.now = next.now.Add(time.Hour)
	forecast := tr.world.availability(next.now)
	tr.world.moveTo(next.now)
	require.Equal(t, done, tr.model.become(next, reason.Internal))
	require.Equal(t, tr.world.availability(next.now), forecast, "a read counts the releases that are due")
}

func (tr hallTrial) order(t *rapid.T) {
	c := &sale.Reserve{
		ID: strconv.Itoa(len(tr.model.orders)), User: "ann", Items: sale.Basket{{Ticket: "t", Quantity: pick[int64](t, "units", 1, 2, 3)}},
		Code: pick[sale.Code](t, "code", "a", "", "b", "unknown"), SellAtOnce: rapid.Bool().Draw(t, "at once"),
	}
	outcomes, _ := tr.world.batch(c)
	tr.agree(t, tr.model.reserve(c), outcomes[0].Err)
}

func (tr hallTrial) end(t *rapid.T) {
	id := strconv.Itoa(rapid.IntRange(0, len(tr.model.orders)).Draw(t, "order"))
	outcomes, _ := tr.world.batch(sale.Void{ID: id})
	require.NoError(t, outcomes[0].Err)
	if _, exists := tr.model.orders[id]; exists {
		tr.model.orders[id] = hallOrder{state: sale.Cancelled}
	}
}

func (tr hallTrial) compare(t *rapid.T) {
	report := tr.world.audit()
	require.Empty(t, report.Problems)
	public, aside := tr.model.left()
	require.Equal(t, public, tr.world.availability(tr.world.now)[0].Available)
	require.Equal(t, []int64{public + aside, aside}, []int64{report.Pools[0].Available, report.Pools[0].SetAside})
}
