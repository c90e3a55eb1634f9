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
