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
