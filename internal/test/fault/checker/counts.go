package checker

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A series lists changes in a count, with their times. After sum, each step has the total up to its time.
type series []step

type step struct {
	at    time.Duration
	units int64
}

func (s series) sum() {
	slices.SortFunc(s, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	for i := 1; i < len(s); i++ {
		s[i].units += s[i-1].units
	}
}

// by returns the total at t.
func (s series) by(t time.Duration) int64 {
	if n := sort.Search(len(s), func(i int) bool { return s[i].at > t }); n > 0 {
		return s[n-1].units
	}
	return 0
}

// A flow records the units that were taken from a counter and given back. The "maybe" series have each
// change at the start of its window, and the "surely" series have it at the end.
type flow struct{ maybeTaken, surelyTaken, maybeGiven, surelyGiven series }

func (f flow) atLeast(t time.Duration) int64 { return f.surelyTaken.by(t) - f.maybeGiven.by(t) }

func (f flow) atMost(w window) int64 { return f.maybeTaken.by(w.to) - f.surelyGiven.by(w.from-1) }

func (c *check) flows() map[counter]flow {
	flows := make(map[counter]flow)
	for _, o := range c.orders {
		for g := range gauges {
			o.addFlow(g, flows)
		}
	}
	for _, f := range flows {
		for _, s := range []series{f.maybeTaken, f.surelyTaken, f.maybeGiven, f.surelyGiven} {
			s.sum()
		}
	}
	return flows
}

// addFlow adds what an order took from one gauge, and gave back.
func (o *order) addFlow(g gauge, flows map[counter]flow) {
	var held series // the takes that have not been given back, oldest first
	for n := 1; n < len(o.changes); n++ {
		change := &o.changes[n]
		units, key := change.load[g]-o.changes[n-1].load[g], g.counter(change.party)
		if units == 0 {
			continue
		}
		f := flows[key]
		if units > 0 {
			held = append(held, step{change.to, units})
			f.maybeTaken = append(f.maybeTaken, step{change.from, units})
			f.surelyTaken = append(f.surelyTaken, step{change.to, units})
		} else {
			f.surelyGiven = append(f.surelyGiven, step{change.to, -units})
			// A unit counts as given back no earlier than it was surely taken, or it would offset another order's.
			for left := -units; left > 0; {
				given := min(left, held[0].units)
				f.maybeGiven = append(f.maybeGiven, step{max(change.from, held[0].at), given})
				left -= given
				if held[0].units -= given; held[0].units == 0 {
					held = held[1:]
				}
			}
		}
		flows[key] = f
	}
}

// checkCounts reports the counts that are wrong no matter when in its window each change happened. It
// takes a history of any length.
func (c *check) checkCounts(flows map[counter]flow) {
	for key, f := range flows {
		c.checkBound(key, f)
	}
	c.checkPauses()
	for _, r := range c.refusals {
		if !c.during(r.window, func(s history.Settings) bool { return c.possible(r, s, flows) }) {
			c.fail(FalseRefusal, "%s of %s for %s got %s, which was never so %s", r.order.id, r.items, r.party.user, r.reason, r.window)
		}
	}
	c.checkSoldOut(flows)
}

func (c *check) checkBound(key counter, f flow) {
	for _, take := range f.surelyTaken {
		rule, w := Oversold, window{take.at, take.at}
		if key.isLimit() {
			rule, w.from = OverLimit, 0 // a limit that is lowered takes nothing away
		}
		if n := f.atLeast(take.at); !c.during(w, func(s history.Settings) bool { return n <= c.bound(key.gauge, s) }) {
			c.fail(rule, "%d %s were taken at %s %s", n, key.gauge, take.at, key.subject)
			return
		}
	}
}

func (c *check) checkPauses() {
	for _, o := range c.orders {
		for n := 1; n < len(o.changes); n++ {
			change := o.changes[n]
			if isNewSale(o.changes[n-1].Version, change.Version) && !c.during(change.window, isOpen) {
				c.fail(SoldInPause, "%s, %s", change.Version, change.window)
			}
		}
	}
}

func isOpen(s history.Settings) bool { return !s.Paused }

// isNewSale reports whether a change is one that a pause stops.
func isNewSale(old, next history.Version) bool {
	return old.State != history.Expired && next.From == "" && next.User != history.Staff && !old.Kept().Covers(next.Kept())
}

// wants returns each load that a refused request may have needed.
func (c *check) wants(r refusal) (loads []load) {
	for _, l := range c.loadsDuring(r.window, r.party, r.items) {
		loads = append(loads, l.beyond(r.offset))
	}
	return loads
}

// possible reports whether a refusal can have been true under s.
func (c *check) possible(r refusal, s history.Settings, flows map[counter]flow) bool {
	for _, want := range c.wants(r) {
		for g := range gauges {
			if want[g] > 0 && g.refusal() == r.reason && flows[g.counter(r.party)].atMost(r.window)+want[g] > c.bound(g, s) {
				return true
			}
		}
	}
	// A pause stops an override only for the sake of a waiter.
	return r.reason == history.SalePaused && s.Paused && (r.party.user != history.Staff || c.mayHaveWaiters(r.window))
}

func (c *check) checkSoldOut(flows map[counter]flow) {
	final, end := c.settings[len(c.settings)-1].Settings, window{never, never}
	for t := range history.Ticket(history.Tickets) {
		one := refusal{window: end, reason: history.SoldOut}
		one.items[t] = 1
		if !c.possible(one, final, flows) {
			c.fail(Unsold, "the sale ended with a %s to sell", t)
			return
		}
	}
	c.Feats[SellOut]++
}
