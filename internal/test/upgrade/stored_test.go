//go:build upgrade

package upgrade

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The tests in this file use what the old release stored before the migration.

// testStoredData reads through the old command line, which leaves out any field that a
// later release has added. So both replicas' answers must equal the earlier ones exactly.
func (f fleet) testStoredData(t *testing.T, before memory) {
	for _, r := range f.replicas() {
		c := f.old.cliAgainst(t, r)
		c.await("get queue waits-second", "QUEUED v1 place 2")
		for line, want := range before.outputs {
			assert.Equal(t, want, stable(c.ok(line)), "%s: %s", c.name, line)
		}
		c.expect("audit gig", "floor: 18 available, 2 held, 5 sold; box: 3 available, 1 held, 1 sold; "+
			"vip: 0 available, 0 held, 1 sold; hall: 7 available, 2 held, 3 sold")
	}

	// A page token of the new release must lead the old one to the same page.
	token := f.new.cli(t).answer("list gig --page-size 3").NextPageToken
	var ids []string
	for _, r := range f.old.cli(t).answer("list gig --page-token=" + token).Reservations {
		ids = append(ids, r.ID)
	}
	assert.Equal(t, []string{"never-came", "part-returned", "returned", "sold"}, ids)
}

func (f fleet) testFeedCursors(t *testing.T, before memory) {
	// Each release adds changes, so that every old cursor has some of both after it.
	oldCLI, newCLI := f.old.cli(t), f.new.cli(t)
	newCLI.expect("reserve gig by-new fay floor", "HELD v1")
	oldCLI.expect("cancel gig by-new", "CANCELLED v2")
	oldCLI.expect("reserve gig by-old fay floor", "HELD v1")
	newCLI.expect("cancel gig by-old", "CANCELLED v2")
	added := []string{"by-new HELD v1", "by-new CANCELLED v2", "by-old HELD v1", "by-old CANCELLED v2"}

	feed := newCLI.stream("changes gig", len(before.feed)+len(added))
	want := describe(feed)
	require.Equal(t, describe(before.feed), want[:len(before.feed)])
	require.ElementsMatch(t, added, want[len(before.feed):])

	resume := func(c cli, from []answer) {
		for i, change := range from {
			rest := want[i+1:]
			got := c.stream("changes gig --cursor="+change.Cursor, len(rest))
			require.Equal(t, rest, describe(got), "%s: after %s", c.name, want[i])
		}
	}
	resume(newCLI, before.feed)
	resume(oldCLI, feed[:len(feed)-1])
}

func (f fleet) testOldIDs(t *testing.T) {
	for _, r := range f.replicas() {
		c := r.cli(t)
		c.expect("reserve gig sold ann floor=3 vip=1 --confirm", "CONFIRMED v1 replayed")
		c.expect("reserve gig held bob floor=2 box=1", "HELD v2 replayed")
		c.expect("return gig part-returned r1 floor=1 box=1", "CONFIRMED v3 replayed")
		c.expect("return gig returned r1 --all", "RETURNED v2 replayed")
		c.expect("submit queue waits-first cy seat --wait-ttl 24h --hold-ttl 20m", "QUEUED v1 replayed")
		c.expect("reserve hot accepted ann general=2 --confirm", "CONFIRMED v1 replayed")
		c.expect("reserve gig sold ann floor=3 vip=1", "ID_REUSED")
		c.expect("reserve gig never-came cy floor", "ALREADY_CANCELLED")
		c.expect("confirm gig expired", "HOLD_EXPIRED")
		c.expect("confirm queue rejected", "NOT_HELD")
		assert.Empty(t, c.apply(gigFile, 25), "%s: the old event file changes nothing", c.name)
	}
}

func (f fleet) testOldLimits(t *testing.T) {
	for _, r := range f.replicas() {
		c := r.cli(t)
		c.expect("reserve gig refused ann floor=2", "USER_LIMIT") // the ticket's
		c.expect("reserve gig refused ann box=3", "USER_LIMIT")   // the event's
		c.expect("reserve daily refused ann lapsing", "USER_LIMIT")
		c.expect("reserve gig refused gus floor=4", "ORDER_LIMIT")
		c.expect("reserve gig refused gus box=4", "SOLD_OUT") // the pool has 7 of the 8 units
		c.expect("reserve paused refused gus general", "SALE_PAUSED")
		c.expect("reserve queue refused gus later", "SALE_NOT_STARTED")
		assert.Equal(t, "QUEUE_FULL", submitOnce(t, r, "queue", "refused", "cy", "seat"), r.Name)
		assert.Equal(t, "SALE_PAUSED", reserveOnce(bounded(t), r, "paused", "refused", "bot"), r.Name)
		assert.Equal(t, "RATE_LIMITED", reserveOnce(bounded(t), r, "paused", "refused", "bot"), r.Name)
	}
}

// testOldOrders has the new release carry on with each order that the old one left open.
// The old replica is stopped meanwhile, or its background work could hide a failure.
func (f fleet) testOldOrders(t *testing.T) {
	require.NoError(t, f.old.Stop())
	defer f.old.start(t) // the old release must still start on the migrated database

	c := f.new.cli(t)
	c.expect("confirm gig held", "CONFIRMED v3")
	c.expect("confirm gig expired --reacquire", "CONFIRMED v3")
	c.expect("return gig part-returned r2 floor=3", "RETURN_EXCEEDS_SOLD")
	c.expect("return gig part-returned r2 --all", "RETURNED v4")
	c.expect("reserve gig up-to-the-limit ann floor --confirm", "CONFIRMED v1")
	c.expect("audit gig", "floor: 18 available, 0 held, 7 sold; box: 3 available, 0 held, 2 sold; "+
		"vip: 0 available, 0 held, 1 sold; hall: 7 available, 0 held, 5 sold")

	c.expect("return daily today r1 lapsing", "CONFIRMED v2")
	c.expect("reserve daily again ann lapsing carried=4 --confirm", "CONFIRMED v1")
	c.expect("audit daily", "lapsing: 8 available, 0 held, 2 sold; carried: 0 available, 0 held, 7 sold")

	c.expect("cancel queue served", "CANCELLED v3")
	c.await("get queue waits-first", "HELD v2")
	c.await("get queue waits-second", "QUEUED v1 place 1")
	c.apply(queueFile, "2020-01-01T00:00:00Z")
	c.await("get queue waits-for-opening", "HELD v2")
	c.expect("audit queue", "seat: 0 available, 1 held, 0 sold; later: 3 available, 2 held, 0 sold")

	c.expect("reserve hot the-rest bob general=8 --confirm", "CONFIRMED v1")
	c.expect("audit hot", "general: 0 available, 0 held, 10 sold")
}
