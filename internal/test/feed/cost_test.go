package feed_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestFeedIsNotScannedForOldChanges(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(200), withBriefRetention)
	c.Exec("ALTER TABLE changes STATS_AUTO_RECALC = 0")
	c.Exec("ANALYZE TABLE changes")
	for i := range 100 {
		c.A.MustHold(fmt.Sprint("o", i), "t=1")
	}
	search := c.Proxy.Record(t, dbtest.Next(tag.FeedFindOld)).Await(1)
	read := c.RowsRead(search.SQL)
	assert.Positive(t, read)
	assert.Less(t, read, 10)
}

func TestIdleReadersShareTheirQueries(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "")
	var (
		events []string
		feeds  []harness.Feed
	)
	for i := range 20 {
		events = append(events, fmt.Sprint("event-", i))
		c.A.On(events[i]).Apply(harness.OneTicket(2))
		c.A.On(events[i]).MustHold("first", "t=1")
		feeds = append(feeds, c.B.On(events[i]).OpenFeed(""))
		feeds[i].Expect("first HELD v1")
	}
	harness.Await(t, "five looks with no other query of the feed between them", func() bool {
		all := c.Proxy.Record(t, dbtest.Every(tag.FeedPeek, tag.FeedRead, tag.FeedTail))
		shared := c.Proxy.Record(t, dbtest.Every().With(events...))
		defer shared.Release()
		shared.Await(5)
		all.Release()
		return all.Count() <= shared.Count()
	})

	c.A.On(events[7]).MustHold("second", "t=1")
	feeds[7].Expect("second HELD v1")
}
