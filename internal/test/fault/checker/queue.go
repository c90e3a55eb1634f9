package checker

import (
	"cmp"
	"slices"
	"sort"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A take is a change in which an order got its tickets.
type take struct {
	*change
	ignoresPause bool
	got          load
}

// takes reports whether an order got its tickets with version n.
func (o *order) takes(n int) bool { return !o.changes[n-1].Kept().Covers(o.changes[n].Kept()) }

func (o *order) wasQueued() bool { return len(o.changes) > 2 && o.changes[1].State == history.Queued }

// mayHaveWaiters reports whether any order may have been in the queue at an instant of w.
func (c *check) mayHaveWaiters(w window) bool {
	return slices.ContainsFunc(c.orders, func(o *order) bool {
		return o.wasQueued() && o.changes[1].from <= w.to && w.from <= o.changes[2].to
	})
}

// checkQueue makes sure that no queued order that fits was passed over by a later order. An order counts
// as later if it was sent after the queued one had been acknowledged.
func (c *check) checkQueue(flows map[counter]flow) {
	var takes []take
	for _, o := range c.orders {
		for n := 1; n < len(o.changes); n++ {
			if this, before := &o.changes[n], o.changes[n-1]; o.takes(n) && this.From == "" { // A transfer takes no stock.
				ignoresPause := before.State == history.Expired || this.User == history.Staff
				takes = append(takes, take{this, ignoresPause, this.load.beyond(before.load)})
			}
		}
	}
	slices.SortFunc(takes, func(a, b take) int { return cmp.Compare(a.asked, b.asked) })
	for _, o := range c.orders {
		if o.wasQueued() {
			later := sort.Search(len(takes), func(i int) bool { return takes[i].asked > o.changes[1].to })
			c.checkTurn(o, takes[later:], flows)
		}
	}
}

// checkTurn makes sure that none of the later takes passed over o. They are those that were asked for
// after o was known to be queued, sorted by when they were asked for.
func (c *check) checkTurn(o *order, later []take, flows map[counter]flow) {
	left := &o.changes[2]
	// A change commits after the time that it is stamped with.
	queuedUntil := max(left.from, c.event.RunTime(left.Updated)-clockSlack)
	hadRival := false
	for _, rival := range later {
		if rival.asked > left.to {
			break
		}
		want := c.loadOf(left.party, left.Items, rival.Updated >= c.event.Release.Due)
		if rival.Order == o.id || !competes(want, rival.got) {
			continue
		}
		hadRival = true
		if rival.to < queuedUntil && c.surelyFitted(left, want, rival, flows) {
			c.fail(PassedOver, "%s was acknowledged by %s and still queued at %s, yet %s was sent at %s and had its tickets by %s",
				o.changes[1].Version, o.changes[1].to, queuedUntil, rival.Version, rival.asked, rival.to)
			return
		}
	}
	waited := slices.ContainsFunc(o.calls, func(call *history.Call) bool { return call.WaitTTL > 0 })
	if hadRival && waited && o.takes(2) {
		c.Feats[Precedence]++
	}
}

func competes(a, b load) bool {
	for g := range gauges {
		if !g.isLimit() && a[g] > 0 && b[g] > 0 {
			return true
		}
	}
	return false
}

// surelyFitted reports whether a queued order could have been served when its rival was. left is
// the change that took it out of the queue afterwards.
func (c *check) surelyFitted(left *change, want load, rival take, flows map[counter]flow) bool {
	w := window{rival.asked, rival.to}
	return !c.during(w, func(s history.Settings) bool {
		for g := range gauges {
			if want[g] == 0 || !g.isLimit() && want[g] <= rival.got[g] {
				continue // there was that much, since the rival got it
			}
			taken := flows[g.counter(left.party)].atMost(w)
			if g.counter(rival.party) == g.counter(left.party) {
				taken -= rival.got[g] // the queued order was to come first
			}
			if left.from <= w.to {
				taken -= left.load[g] // its own tickets came later
			}
			if taken+want[g] > c.bound(g, s) {
				return true
			}
		}
		return s.Paused && rival.ignoresPause // a pause stops the queue, but no reacquisition or override
	})
}
