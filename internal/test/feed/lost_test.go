package feed_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/server"
)

// holdAndNumber places holds, one in each batch, and has their changes numbered in that order.
func holdAndNumber(c *harness.Cluster, prefix string, n int) {
	c.T.Helper()
	reader := c.A.OpenFeed("") // This has them numbered at once.
	defer reader.Close()
	for i := range n {
		c.A.MustHold(fmt.Sprint(prefix, i), "t=1")
		c.AwaitCount(0, "changes WHERE seq IS NULL")
	}
}

func TestACursorExpiresOnceItsChangesAreLost(t *testing.T) {
	t.Parallel()
	for name, newOrders := range map[string]int{"none sold since": 0, "fewer": 2, "as many": 3, "more": 5} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Plenty)
			holdAndNumber(c, "kept", 1)
			restore := c.Backup()
			holdAndNumber(c, "lost", 3)
			open := c.B.OpenFeed("")
			kept := open.Expect("kept0 HELD v1")
			lost := open.Expect("lost0 HELD v1", "lost1 HELD v1", "lost2 HELD v1")

			// The open reader's replica must not see the feed while it is shorter than the cursor.
			unseen := c.Proxy.Hold(t, dbtest.Every(tag.FeedPeek))
			unseen.Await(1)
			restore()
			direct := c.Replica(func(cfg *server.Config) { cfg.DSN = c.DSN })
			resumed := direct.OpenFeed(kept)
			for i := range newOrders {
				direct.MustHold(fmt.Sprint("new", i), "t=1")
				resumed.Expect(fmt.Sprintf("new%d HELD v1", i))
			}
			unseen.Release()

			open.Expect("CURSOR_EXPIRED")
			c.A.OpenFeed(lost).Expect("CURSOR_EXPIRED")
		})
	}
}

func TestACursorInTheMiddleOfALostBatchExpires(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.Plenty)
	holdAndNumber(c, "o", 3)
	restore := c.Backup()
	expireAll := func() {
		c.Proxy.SetClock(noon.Add(time.Hour))
		c.AwaitCount(3, "reservations WHERE state = 'EXPIRED'")
		c.Proxy.SetClock(noon)
	}
	expireAll()
	reader := c.A.OpenFeed("")
	cursor := reader.Expect("o0 HELD v1", "o1 HELD v1", "o2 HELD v1", "o0 EXPIRED v2")
	reader.Close()

	restore()
	expireAll()
	c.B.OpenFeed(cursor).Expect("CURSOR_EXPIRED")
}

func TestAWatchEndsOnceAStateThatItGaveIsLost(t *testing.T) {
	t.Parallel()
	for name, confirmAfterLoss := range map[string]bool{"nothing follows": false, "the version is used again": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Plenty)
			holdAndNumber(c, "o", 2)
			restore := c.Backup()
			changed, untouched := c.B.OpenWatch("o0"), c.B.OpenWatch("o1")
			changed.Expect("HELD v1 #0")
			untouched.Expect("HELD v1 #0")
			c.A.MustHold("lost", "t=1")
			gone := c.B.OpenWatch("lost")
			gone.Expect("HELD v1 #0")
			extendHold(c, "o0", 20)
			changed.Expect("HELD v2 #0")

			unseen := c.Proxy.Hold(t, dbtest.Every(tag.FeedPeek))
			unseen.Await(1)
			restore()
			direct := c.Replica(func(cfg *server.Config) { cfg.DSN = c.DSN })
			if confirmAfterLoss {
				require.Equal(t, "OK", direct.Confirm("o0"))
			}
			direct.MustHold("other", "t=1")
			unseen.Release()

			changed.Expect("CURSOR_EXPIRED")
			gone.Expect("RESERVATION_NOT_FOUND")
			c.A.MustCancel("o1")
			untouched.Expect("CANCELLED v2 #0")
		})
	}
}

func TestAWatchNoticesTheLossOfABatchThatAnotherReplicaNumbered(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Plenty)
	c.A.MustHold("o", "t=1")
	c.AwaitCount(0, "changes WHERE seq IS NULL")
	restore := c.Backup()
	c.A.MustHold("lost", "t=1")
	c.AwaitCount(0, "changes WHERE seq IS NULL")
	c.A.Stop()

	// The watch's first poll finds the last batch unnumbered, and then loses the race to number it.
	c.Change("UPDATE changes SET seq = NULL WHERE seq = 2")
	c.Change("UPDATE feeds SET last_seq = 1")
	numbering := c.Proxy.Hold(t, dbtest.Next(tag.FeedNumber.Begin()))
	watch := c.B.OpenWatch("o")
	numbering.Await(1)
	c.Change("UPDATE changes SET seq = 2 WHERE seq IS NULL")
	c.Change("UPDATE feeds SET last_seq = 2")
	numbering.Release()
	watch.Expect("HELD v1 #0")

	unseen := c.Proxy.Hold(t, dbtest.Every(tag.FeedPeek))
	unseen.Await(1)
	restore()
	direct := c.Replica(func(cfg *server.Config) { cfg.DSN = c.DSN })
	require.Equal(t, "OK", direct.Confirm("o"))
	c.AwaitCount(1, "changes WHERE seq = 2")
	unseen.Release()
	watch.Expect("CONFIRMED v2 #0")
}

func TestALockedTableIsAnOutageToStreams(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Plenty, harness.WithoutLog)
	holdAndNumber(c, "o", 1)
	reader, watch := c.B.OpenFeed(""), c.B.OpenWatch("o0")
	cursor := reader.Expect("o0 HELD v1")
	watch.Expect("HELD v1 #0")

	unlock := c.LockTable("changes")
	reader.Expect("DATABASE_UNAVAILABLE")
	c.A.OpenFeed(cursor).Expect("DATABASE_UNAVAILABLE")
	unlock()

	c.A.MustCancel("o0")
	watch.Expect("CANCELLED v2 #0")
	c.B.OpenFeed(cursor).Expect("o0 CANCELLED v2")
}

func TestTrimmingGoesOnPastAnEventThatFails(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "", withBriefRetention, harness.WithoutLog)
	for _, id := range []string{"a", "broken", "z"} {
		c.A.On(id).Apply(harness.Plenty)
		c.A.On(id).MustHold("o", "t=1")
	}
	failing := c.Proxy.Drop(t, dbtest.Every(tag.FeedTrim).With("broken"), dbtest.DropQuery)
	c.Proxy.SetClock(noon.Add(time.Minute))
	failing.Await(1)
	c.AwaitCount(0, "changes WHERE event_id <> 'broken'")
	assert.Equal(t, 1, c.Count("changes"))
}
