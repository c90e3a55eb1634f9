package checker

import (
	"slices"
	"time"
)

// checkFeed makes sure that the reader's cursor always held. No fault of the suite loses a commit,
// so none is a reason to expire it. Gaps in the feed show in the versions of each order.
func (c *check) checkFeed() {
	for _, at := range c.event.ExpiredCursors {
		c.fail(BrokenFeed, "its cursor expired at %s", at)
	}
	feed := c.event.Feed
	spans := func(promotion time.Duration) bool { return feed[0].At < promotion && promotion < feed[len(feed)-1].At }
	if len(feed) > 0 && slices.ContainsFunc(c.event.Promotions, spans) {
		c.Feats[FeedFailover]++
	}
}

// checkPulled makes sure that PullChanges gave the same changes as the event's own feed, each order's in turn.
func (c *check) checkPulled() {
	for _, at := range c.event.PullLosses {
		c.fail(BrokenFeed, "PullChanges reported a loss at %s", at)
	}
	latest := make(map[string]int64)
	for _, v := range c.event.Pulled {
		switch o := c.byID[v.Order]; {
		case o == nil || v.Number > o.last().Number || o.changes[v.Number].Version != v:
			c.fail(BrokenFeed, "only PullChanges gave %s", v)
		case v.Number > latest[v.Order]+1:
			c.fail(BrokenFeed, "PullChanges gave %s after version %d", v, latest[v.Order])
		}
		latest[v.Order] = max(latest[v.Order], v.Number)
	}
	for _, o := range c.orders {
		if latest[o.id] < o.last().Number {
			c.fail(BrokenFeed, "PullChanges never gave %s", o.last())
		}
	}
}
