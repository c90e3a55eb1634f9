package checker

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// searchLimit is far above what a short history takes, even on a busy machine.
const searchLimit = time.Minute

// A moment is a state of the sale, as a sequential program would hold it.
type moment struct {
	versions []int // of each order
	settings int
}

// An operation is something that happened at one instant of its window.
type operation struct {
	window
	label string
	// step returns the state after it, unless it can't happen in the one given.
	step func(moment) (moment, bool)
}

// linearize looks for one sequence of all changes and refusals in which each is right.
// A call with an unknown outcome is in it if its change is stored, with a window that
// stays open until someone saw that change.
func (c *check) linearize() {
	model := porcupine.Model{
		Init: func() any { return moment{versions: make([]int, len(c.orders))} },
		Step: func(state, input, _ any) (bool, any) {
			next, ok := input.(operation).step(state.(moment))
			return ok, next
		},
		Equal: func(a, b any) bool {
			return a.(moment).settings == b.(moment).settings && slices.Equal(a.(moment).versions, b.(moment).versions)
		},
		DescribeOperation: func(input, _ any) string { return input.(operation).label },
		DescribeState:     func(state any) string { return c.describe(state.(moment)) },
	}
	verdict, info := porcupine.CheckOperationsVerbose(model, inRows(c.operations()), searchLimit)
	switch verdict {
	case porcupine.Ok:
		c.Feats[Linearization]++
		return
	case porcupine.Illegal:
		c.fail(NotLinear, "no sequence of its changes makes every sale and refusal right")
	case porcupine.Unknown:
		c.fail(Undecided, "porcupine found no answer in %s", searchLimit)
	}
	var page bytes.Buffer
	if err := porcupine.Visualize(model, info, &page); err == nil { // the verdict stands without it
		c.Visualization = page.Bytes()
	}
}

// inRows puts operations that overlap in different rows of the visualization.
func inRows(operations []operation) []porcupine.Operation {
	slices.SortStableFunc(operations, func(a, b operation) int { return cmp.Compare(a.from, b.from) })
	list := make([]porcupine.Operation, len(operations))
	var busyUntil []time.Duration
	for i, op := range operations {
		row := slices.IndexFunc(busyUntil, func(t time.Duration) bool { return t < op.from })
		if row < 0 {
			row, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[row] = op.to
		list[i] = porcupine.Operation{ClientId: row, Input: op, Call: int64(op.from), Return: int64(op.to)}
	}
	return list
}

func (c *check) operations() (list []operation) {
	for i, o := range c.orders {
		for n := 1; n < len(o.changes); n++ {
			if n > 1 || o.changes[n].From == "" { // The first version of a gift is part of the giver's change.
				list = append(list, c.changeOrder(i, n))
			}
		}
	}
	for _, r := range c.refusals {
		i := slices.Index(c.orders, r.order)
		label := fmt.Sprintf("%s %s %s: %s", r.order.id, r.party.user, r.items, r.reason)
		loads := c.wants(r)
		list = append(list, operation{r.window, label, func(m moment) (moment, bool) {
			refused := func(want load) bool { return c.judge(m, r.party, want, !r.ignoresPause) == r.reason }
			return m, r.first <= m.versions[i] && m.versions[i] <= r.last && slices.ContainsFunc(loads, refused)
		}})
	}
	for n := 1; n < len(c.settings); n++ {
		s := c.settings[n]
		list = append(list, operation{s.window, fmt.Sprintf("%+v", s.Settings), func(m moment) (moment, bool) {
			return moment{m.versions, n}, m.settings == n-1 && c.fits(m, s.Settings)
		}})
	}
	for _, s := range c.tooLow {
		label := fmt.Sprintf("%+v: %s", s.Settings, history.CapacityBelowTaken)
		list = append(list, operation{s.window, label, func(m moment) (moment, bool) {
			return m, !c.fits(m, s.Settings)
		}})
	}
	return list
}

// changeOrder returns the operation that takes order i to version n. If that is a transfer, it makes the new order too.
func (c *check) changeOrder(i, n int) operation {
	old, next := c.orders[i].changes[n-1], c.orders[i].changes[n]
	takes, gift := c.orders[i].takes(n), slices.Index(c.orders, next.gift)
	return operation{next.window, next.Version.String(), func(m moment) (moment, bool) {
		want, pausable := next.load.beyond(old.load), isNewSale(old.Version, next.Version)
		if m.versions[i] != n-1 || takes && c.judge(m, next.party, want, pausable) != history.OK {
			return m, false
		}
		m.versions = slices.Clone(m.versions)
		m.versions[i] = n
		if gift < 0 {
			return m, true
		}
		received := next.gift.changes[1]
		if received.party.holder == next.party.holder {
			received.load[holderBoxes] = 0 // The holder has no more than before.
		}
		fits := c.judge(m, received.party, received.load, false) == history.OK
		m.versions[gift] = 1
		return m, fits
	}}
}

// count returns every gauge, with the limits of one party.
func (c *check) count(m moment, p party) (counts load) {
	for i, o := range c.orders {
		v := &o.changes[m.versions[i]]
		for g := range gauges {
			if g.counter(v.party) == g.counter(p) {
				counts[g] += v.load[g]
			}
		}
	}
	return counts
}

// judge returns what an order gets, with refusals in their order of precedence.
func (c *check) judge(m moment, p party, want load, pausable bool) history.Outcome {
	s, counts := c.settings[m.settings].Settings, c.count(m, p)
	if pausable && s.Paused {
		return history.SalePaused
	}
	for g := gauges - 1; g >= 0; g-- {
		if want[g] > 0 && counts[g]+want[g] > c.bound(g, s) {
			return g.refusal()
		}
	}
	return history.OK
}

// fits reports whether what is taken is within the capacities of s.
func (c *check) fits(m moment, s history.Settings) bool {
	counts := c.count(m, party{})
	return counts[seats] <= s.Seats && counts[venue] <= s.Venue && counts[shirts] <= s.Shirts
}

func (c *check) describe(m moment) string {
	counts := c.count(m, party{})
	return fmt.Sprintf("taken: %d seats, %d places, %d shirts, %d passes before the release and %d with it, of %+v",
		counts[seats], counts[venue], counts[shirts], counts[earlyPasses], counts[passes], c.settings[m.settings].Settings)
}
