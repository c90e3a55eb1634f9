//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const oneSeat = "{event_id: gig, max_queued_per_user: 5, tickets: [{ticket_id: seat, capacity: 1}]}"

func TestTheWaitingList(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	sh.reading(oneSeat).ok("apply -")

	assert.Regexp(t, `^RESERVATION.*\no1 +u1 +HELD +seat=1 .*\n$`, sh.ok("submit gig o1 u1 seat --wait"))
	assert.Contains(t, sh.fails(exitFailure, "submit gig o2 u2 seat --wait"), "SOLD_OUT")
	assert.Contains(t, sh.ok("get gig o2"), "REJECTED (SOLD_OUT)")
	assert.Regexp(t, `\ngig,o2,u2,REJECTED,.*,SOLD_OUT\n`, sh.ok("export gig"))
	assert.Contains(t, sh.fails(exitFailure, "submit gig o3 u3 seat --wait-ttl 1h --confirm"), "wait_ttl")

	assert.Regexp(t, `\no3 +u3 +QUEUED +seat=1 `, sh.ok("submit gig o3 u3 seat --wait-ttl 1h"))
	assert.Contains(t, sh.ok("submit gig o3 u3 seat --wait-ttl 1h"), "Replayed")
	watch := sh.start("watch gig o3")
	watch.await(`Z  o3  v1  u3  QUEUED \(place 1\)  seat=1\n`)

	const wait = "submit gig o4 u4 seat --wait-ttl 1h --wait"
	waiter := sh.start(wait)
	waiter.await(`Place in line: 2\n`)
	assert.Equal(t, exitOutcomeUnknown, waiter.stop(syscall.SIGTERM), waiter.output())
	assert.Contains(t, sh.ok("get gig o4"), "QUEUED (place 2)")

	waiter = sh.start(wait)
	waiter.await(`Place in line: 2\n`)
	sh.ok("cancel gig o1")
	watch.await(`o3  v2  u3  HELD  seat=1\n`)
	sh.ok("cancel gig o3")
	for d, want := range map[*daemon]string{watch: `o3  v3  u3  CANCELLED  seat=1\n$`, waiter: `\no4 +u4 +HELD .*\n$`} {
		<-d.exited
		assert.Zero(t, d.cmd.ProcessState.ExitCode())
		assert.Regexp(t, want, d.output())
	}
	assert.Contains(t, sh.fails(exitFailure, "watch gig o5"), "RESERVATION_NOT_FOUND")
	sh.ok("audit gig")
}

func TestChanges(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t))
	var sold stockshardv1.GetReservationResponse
	sh.decode(&sold, "submit concert o1 u1 general=2 --confirm --wait")
	assert.Equal(t, stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED, sold.GetReservation().GetState())

	feed := sh.start("changes concert")
	cursor := feed.await(`^\S+Z  o1  v1  u1  QUEUED  general=2  (\S+)\n\S+Z  o1  v2  u1  CONFIRMED `)[0]
	assert.Zero(t, feed.stop(syscall.SIGTERM), feed.output())

	feed = sh.start("changes concert --json --cursor=" + cursor)
	sh.ok("return concert o1 r1 --all")
	feed.await(`RETURNED.*\n`)
	var versions []int64
	for line := range strings.Lines(feed.output()) {
		var change stockshardv1.WatchChangesResponse
		require.NoError(t, protojson.Unmarshal([]byte(line), &change))
		versions = append(versions, change.GetReservation().GetVersion())
	}
	assert.Equal(t, []int64{2, 3}, versions)

	assert.Contains(t, sh.fails(exitFailure, "changes concert --cursor nonsense"), "is not a cursor")
	assert.Contains(t, sh.fails(exitFailure, "changes concert --server "+deadAddr(t)), "no replica at")
}

func TestFeedRetentionReachesTheServer(t *testing.T) {
	t.Parallel()
	var grammar cli
	_, err := newParser(&grammar).Parse([]string{"serve", "--feed-retention", "90m"})
	require.NoError(t, err)
	assert.Equal(t, 90*time.Minute, grammar.Serve.config("").FeedRetention)
}

func TestSwitchesObeyOnlyTheirCommandsVariable(t *testing.T) {
	t.Parallel()
	sh := newSale(t, dbtest.New(t)).with("STOCKSHARD_CONFIRM=true", "STOCKSHARD_SUBMIT_CONFIRM=true")
	assert.Regexp(t, `u1 +HELD`, sh.ok("reserve concert o1 u1 general"))
	assert.Regexp(t, `u2 +CONFIRMED`, sh.ok("submit concert o2 u2 general --wait"))
	assert.Regexp(t, `u3 +CONFIRMED`, sh.with("STOCKSHARD_RESERVE_CONFIRM=true").ok("reserve concert o3 u3 general"))
	sh.ok("pause concert")
	sh.with("STOCKSHARD_DELETE_YES=true").ok("delete concert")
	assert.Contains(t, sh.ok("status"), "No events")
}
