//go:build upgrade

package upgrade

import (
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	gigFile = `
event_id: gig
sale_start_time: 2020-02-01T00:00:00.000001Z
sale_end_time: 2100-04-01T00:00:00+08:00
per_user_limit: 5
hold_ttl: 30m
max_hold_ttl: 2h
pools: [{pool_id: hall, capacity: 12, shard_count: 3}]
tickets:
  - {ticket_id: floor, capacity: %d, per_user_limit: 4, max_per_order: 3}
  - {ticket_id: box, draws: [{pool_id: hall, units: 2}]}
  - {ticket_id: vip, capacity: 1, shard_count: 1, draws: [{pool_id: hall, units: 1}], exempt_from_event_limit: true}`
	dailyFile = `
event_id: daily
tickets:
  - ticket_id: lapsing
    daily_release: {first_day: %[1]s, days: 5, time: "%[2]s", time_zone: Asia/Shanghai, quantity: 10, per_user_limit: 2}
  - ticket_id: carried
    daily_release: {first_day: %[1]s, days: 5, time: "%[2]s", time_zone: Asia/Shanghai, quantity: 7, carry_over: true}`
	queueFile = `
event_id: queue
max_queued: 50
max_queued_per_user: 1
shuffle_before_opening: true
tickets:
  - {ticket_id: seat, capacity: 1, shard_count: 1}
  - {ticket_id: later, capacity: 5, shard_count: 1, sale_start_time: %s}`
	hotFile    = `{event_id: hot, tickets: [{ticket_id: general, capacity: 10, shard_count: 2, hot: true, hot_share_percent: 80}]}`
	rushFile   = `{event_id: rush, tickets: [{ticket_id: general, capacity: %d, shard_count: 4, per_user_limit: 1}]}`
	pausedFile = `{event_id: %s, paused: true, tickets: [{ticket_id: general, capacity: 3}]}`
	// plainFile takes an event's id and its capacity.
	plainFile = `{event_id: %s, tickets: [{ticket_id: seat, capacity: %d}]}`
)

// gigChanges is the feed of the event gig, as fill leaves it.
var gigChanges = []string{
	"sold CONFIRMED v1",
	"expired HELD v1", "expired EXPIRED v2",
	"held HELD v1", "held HELD v2",
	"cancelled HELD v1", "cancelled CANCELLED v2",
	"never-came CANCELLED v1",
	"part-returned HELD v1", "part-returned CONFIRMED v2", "part-returned CONFIRMED v3",
	"returned CONFIRMED v1", "returned RETURNED v2",
}

// A memory is what callers read from the old release before the migration.
type memory struct {
	// outputs holds what each reading command printed.
	outputs map[string]string
	// feed is gig's change feed, with its cursors.
	feed []answer
}

// fill has the old release store something of every kind, and reads it all back.
func fill(t *testing.T, old *replica) memory {
	c := old.cli(t)
	fillGig(c)
	fillDaily(c)
	fillQueue(c)

	c.apply(hotFile)
	sellThroughRedis(c, "hot")
	c.apply(rushFile, rushTickets)
	c.apply(pausedFile, "paused")
	c.apply(pausedFile, "deleted")
	c.ok("delete deleted --yes")

	c.ok("limits set bot 1/h --method Reserve,Submit --for-user bot")
	c.ok("limits set shop 1/h --for-service shop --per-user --fleet")
	c.ok("limits set slow-start 9/s --for-service crawler --burst 20 --warm-up 5s")
	c.ok("limits set removed 1000/s --per-service")
	c.ok("limits remove removed")

	m := memory{outputs: make(map[string]string), feed: c.stream("changes gig", len(gigChanges))}
	require.ElementsMatch(t, gigChanges, describe(m.feed))
	for _, line := range readingCommands(c) {
		m.outputs[line] = stable(c.ok(line))
	}
	return m
}

func fillGig(c cli) {
	c.apply(gigFile, 30)
	c.expect("reserve gig sold ann floor=3 vip=1 --confirm", "CONFIRMED v1")
	c.expect("reserve gig expired eve floor=1 box=1 --hold-ttl 1s", "HELD v1")
	c.expect("reserve gig held bob floor=2 box=1", "HELD v1")
	c.expect("extend gig held --hold-ttl 1h", "HELD v2")
	c.expect("reserve gig cancelled 票 floor=1", "HELD v1")
	c.expect("cancel gig cancelled", "CANCELLED v2")
	c.expect("cancel gig never-came --allow-missing", "CANCELLED v1")
	c.expect("reserve gig part-returned dee floor=3 box=2", "HELD v1")
	c.expect("confirm gig part-returned", "CONFIRMED v2")
	c.expect("return gig part-returned r1 floor=1 box=1", "CONFIRMED v3")
	c.await("get gig expired", "EXPIRED v2")
	c.expect("reserve gig returned eve floor=2 --confirm", "CONFIRMED v1")
	c.expect("return gig returned r1 --all", "RETURNED v2")
	c.apply(gigFile, 25)
	c.ok("reshard gig floor 5")
	c.await("status gig", "floor=18 box=3 vip=0")
}

func fillDaily(c cli) {
	// The releases fall 12 hours to either side of now, so none comes during the test.
	first := time.Now().Add(-12 * time.Hour).In(time.FixedZone("Shanghai", 8*60*60))
	c.apply(dailyFile, first.Format(time.DateOnly), first.Format(time.TimeOnly))
	c.expect("reserve daily today ann lapsing=2 carried=3 --confirm", "CONFIRMED v1")
	c.ok("pause daily")
	c.ok("resume daily")
	c.await("status daily", "lapsing=8 carried=4")
}

func fillQueue(c cli) {
	c.apply(queueFile, "2100-01-01T00:00:00Z")
	c.expect("submit queue served ann seat", "QUEUED v1")
	c.await("get queue served", "HELD v2")
	c.expect("submit queue rejected bob seat --confirm", "QUEUED v1")
	c.await("get queue rejected", "REJECTED v2 SOLD_OUT")
	c.expect("submit queue waits-first cy seat --wait-ttl 24h --hold-ttl 20m", "QUEUED v1")
	c.expect("submit queue waits-second dee seat --wait-ttl 24h", "QUEUED v1")
	c.expect("submit queue waits-for-opening eve later=2 --wait-ttl 24h", "QUEUED v1")
	c.await("get queue waits-second", "QUEUED v1 place 2")
	c.await("status queue", "seat=0 later=5")
}

// sellThroughRedis sells two of an event's ten hot tickets. It first waits for their count
// to be loaded into Redis, since until then a replica sends orders straight to MySQL.
func sellThroughRedis(c cli, event string) {
	c.t.Helper()
	require.EventuallyWithT(c.t, func(t *assert.CollectT) {
		stdout, failure := c.run("status " + event)
		assert.Contains(t, string(stdout), `"redis": {`, failure)
	}, patience, pollInterval)
	c.expect("submit "+event+" accepted ann general=2 --confirm", "ACCEPTED v0")
	c.await("get "+event+" accepted", "CONFIRMED v1")
	c.await("status "+event, "general=8")
}

// readingCommands returns commands that together show everything that fill stored.
func readingCommands(c cli) []string {
	lines := []string{
		"status", "limits --removed", "history deleted", "list gig eve", "get queue waits-second",
		"list gig --page-size 3",
		"list gig --page-size 3 --page-token=" + c.answer("list gig --page-size 3").NextPageToken,
	}
	for _, event := range c.answer("status").Events {
		for _, command := range []string{"status", "history", "list", "export", "audit"} {
			lines = append(lines, command+" "+event.ID)
		}
	}
	return lines
}

// unstable matches what two reads of the same data may differ in: the time of the
// read, advice that a release may reword, and Redis's count, which only advises.
var unstable = regexp.MustCompile(`"(read_time|advice)": ".*"|"redis": (\{[^}]*\}|null)`)

func stable(output []byte) string { return unstable.ReplaceAllString(string(output), "...") }

// describe gives each change of a feed as "held HELD v2".
func describe(feed []answer) []string {
	changes := make([]string, len(feed))
	for i, change := range feed {
		changes[i] = change.Reservation.ID + " " + change.String()
	}
	return changes
}
