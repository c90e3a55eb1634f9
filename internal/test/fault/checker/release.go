package checker

import (
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A daily release needs no check of its own. Passes count on one gauge before it and on another
// after it, so a release that is early or repeated oversells, one that is late causes a false
// refusal, and one that is missed leaves passes unsold.

// clockSlack allows for error in converting the database's clock to the run's. Both are this machine's.
const clockSlack = 5 * time.Millisecond

// weighOrders gives each change its load. Passes belong to the day on which the order took them.
func (c *check) weighOrders() {
	var early, late bool
	for _, o := range c.orders {
		released := false
		for n := 1; n < len(o.changes); n++ {
			change := &o.changes[n]
			if change.Kept()[history.Pass] > o.changes[n-1].Kept()[history.Pass] {
				released = change.Updated >= c.event.Release.Due
			}
			change.party = c.partyOf(o.id, change.User)
			change.load = c.loadAt(change.party, change.Version, released)
			if change.load[asideShirts] > o.changes[n-1].load[asideShirts] {
				c.Feats[SetAside]++
			}
			if n == 1 && change.User == history.Staff {
				c.Feats[Override]++
			}
			if change.Kept()[history.Pass] > 0 {
				early, late = early || !released, late || released
			}
		}
	}
	switch {
	case !early || !late:
	case c.event.Release.CarryOver:
		c.Feats[CarryOver]++
	default:
		c.Feats[Lapse]++
	}
}

// loadsDuring returns each load that a basket may have had in w.
func (c *check) loadsDuring(w window, p party, b history.Basket) (loads []load) {
	due := c.event.RunTime(c.event.Release.Due)
	if w.from < due+clockSlack {
		loads = append(loads, c.loadOf(p, b, false))
	}
	if w.to > due-clockSlack {
		loads = append(loads, c.loadOf(p, b, true))
	}
	return loads
}
