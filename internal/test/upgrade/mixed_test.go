//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// The tests in this file sell through both releases at once. Those that take two
// replicas run in both directions, so they name their events after the first replica.

const rushTickets, rushBuyers = 100, 150

// testRush sends each buyer's order to both replicas at once, as a retry might. The
// buyer also tries a second order, which the limit of one ticket each must stop.
func (f fleet) testRush(t *testing.T) {
	var (
		mu     sync.Mutex
		bought = make(map[string]int) // by user
		wg     sync.WaitGroup
	)
	ctx := bounded(t)
	order := func(r *replica, id, user string) {
		outcome := reserveOnce(ctx, r, "rush", id, user)
		for outcome == "OVERLOADED" { // the attempt did nothing
			outcome = reserveOnce(ctx, r, "rush", id, user)
		}
		assert.Contains(t, []string{"CONFIRMED", "CONFIRMED replayed", "USER_LIMIT", "SOLD_OUT"}, outcome, r.Name)
		if outcome == "CONFIRMED" {
			mu.Lock()
			defer mu.Unlock()
			bought[user]++
		}
	}
	// One sale each comes first, so that neither replica can pass by losing every race.
	for _, r := range f.replicas() {
		order(r, "early-"+r.Name, "early-"+r.Name)
	}
	require.Len(t, bought, 2)
	for i := range rushBuyers {
		user := fmt.Sprint("user-", i)
		wg.Go(func() { order(f.old, user+"-first", user) })
		wg.Go(func() { order(f.new, user+"-first", user) })
		wg.Go(func() { order(f.replicas()[i%2], user+"-second", user) })
	}
	wg.Wait()

	assert.Len(t, bought, rushTickets)
	for user, n := range bought {
		assert.Equal(t, 1, n, user)
	}
	for _, r := range f.replicas() {
		r.cli(t).expect("audit rush", fmt.Sprintf("general: 0 available, 0 held, %d sold", rushTickets))
	}
}

func testHolds(t *testing.T, a, b *replica) {
	onA, onB, event := a.cli(t), b.cli(t), "holds-"+a.Name
	onA.apply(plainFile, event, 5)
	onA.expect("reserve "+event+" paid ann seat=3", "HELD v1")
	onB.await("status "+event, "seat=2")
	onB.expect("reserve "+event+" paid ann seat=3", "HELD v1 replayed")
	onB.expect("extend "+event+" paid --hold-ttl 30m", "HELD v2")
	onB.expect("confirm "+event+" paid", "CONFIRMED v3")
	onA.expect("return "+event+" paid r1 seat", "CONFIRMED v4")
	onB.expect("return "+event+" paid r1 seat", "CONFIRMED v4 replayed")
	onA.expect("reserve "+event+" unpaid bob seat=3 --hold-ttl 1s", "HELD v1")
	onB.await("get "+event+" unpaid", "EXPIRED v2")
	onB.expect("audit "+event, "seat: 3 available, 0 held, 2 sold")
}

func testQueue(t *testing.T, a, b *replica) {
	onA, onB, event := a.cli(t), b.cli(t), "queue-"+a.Name
	onA.apply(plainFile, event, 1)
	onA.expect("reserve "+event+" holder ann seat", "HELD v1")
	onA.expect("submit "+event+" first bob seat --wait-ttl 1h", "QUEUED v1")
	onB.await("get "+event+" first", "QUEUED v1 place 1")
	onB.expect("submit "+event+" second cy seat --wait-ttl 1h", "QUEUED v1")

	// Stock that either replica frees goes to the queue, in order, and not to a newcomer.
	onB.expect("cancel "+event+" holder", "CANCELLED v2")
	onB.expect("reserve "+event+" newcomer dee seat", "SOLD_OUT")
	onA.await("get "+event+" first", "HELD v2")
	onA.expect("cancel "+event+" first", "CANCELLED v3")
	onA.expect("reserve "+event+" newcomer dee seat", "SOLD_OUT")
	onB.await("get "+event+" second", "HELD v2")
	onA.expect("audit "+event, "seat: 0 available, 1 held, 0 sold")
}

// testEdits never waits after an edit: once one has returned, no replica may sell without it.
func testEdits(t *testing.T, a, b *replica) {
	onA, onB, event := a.cli(t), b.cli(t), "edits-"+a.Name
	const limitedFile = `{event_id: %s, tickets: [{ticket_id: seat, capacity: 6, per_user_limit: 3}]}`
	onB.apply(plainFile, event, 2)
	onB.expect("reserve "+event+" first ann seat=2 --confirm", "CONFIRMED v1")
	onB.expect("reserve "+event+" second ann seat --confirm", "SOLD_OUT")

	onA.apply(limitedFile, event)
	onB.expect("reserve "+event+" second ann seat=2 --confirm", "USER_LIMIT")
	onB.expect("reserve "+event+" second ann seat --confirm", "CONFIRMED v1")
	assert.Empty(t, onB.apply(limitedFile, event), "both releases read the same settings")

	onA.ok("pause " + event)
	onB.expect("reserve "+event+" third bob seat=3 --confirm", "SALE_PAUSED")
	onA.ok("resume " + event)
	onA.ok("reshard " + event + " seat 3")
	onB.expect("reserve "+event+" third bob seat=3 --confirm", "CONFIRMED v1")
	assert.Empty(t, onB.answer("reshard "+event+" seat 3").Changes)
	onB.expect("audit "+event, "seat: 0 available, 0 held, 6 sold")
}

func testRateLimits(t *testing.T, a, b *replica) {
	// A limit that one release sets or removes reaches the other.
	user := "limited-" + a.Name
	awaitOnB := func(want string) {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			assert.Equal(c, want, reserveOnce(bounded(t), b, "paused", "refused", user))
		}, patience, pollInterval)
	}
	a.cli(t).ok("limits set " + user + " 1/h --for-user " + user)
	awaitOnB("RATE_LIMITED")
	a.cli(t).ok("limits remove " + user)
	awaitOnB("SALE_PAUSED")

	// Both releases spend the same count of the fleet-wide limit that fill set. A replica
	// counts alone while Redis is slow, so each try has a user of its own.
	ctx := metadata.AppendToOutgoingContext(bounded(t), "stockshard-service", "shop")
	tries := 0
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		tries++
		user := fmt.Sprint("shopper-", a.Name, tries)
		assert.Equal(c, "SALE_PAUSED", reserveOnce(ctx, a, "paused", "refused", user))
		assert.Equal(c, "RATE_LIMITED", reserveOnce(ctx, b, "paused", "refused", user))
	}, patience, pollInterval)
}

// testCommandLine runs each command that calls a server, from one release against the other's replica.
func testCommandLine(t *testing.T, a, b *replica) {
	c, event := a.cliAgainst(t, b), "commands-"+a.Name
	c.apply(plainFile, event, 5)
	c.expect("reserve "+event+" paid ann seat=2", "HELD v1")
	c.expect("extend "+event+" paid --hold-ttl 30m", "HELD v2")
	c.expect("confirm "+event+" paid", "CONFIRMED v3")
	c.expect("return "+event+" paid r1 seat", "CONFIRMED v4")
	c.expect("get "+event+" paid", "CONFIRMED v4")
	c.expect("reserve "+event+" refused bob seat=5", "SOLD_OUT")
	c.expect("submit "+event+" queued bob seat --wait", "HELD v2")
	assert.Equal(t, []string{"queued HELD v2"}, describe(c.stream("watch "+event+" queued", 1)))
	c.expect("cancel "+event+" queued", "CANCELLED v3")
	assert.ElementsMatch(t, []string{
		"paid HELD v1", "paid HELD v2", "paid CONFIRMED v3", "paid CONFIRMED v4",
		"queued QUEUED v1", "queued HELD v2", "queued CANCELLED v3",
	}, describe(c.stream("changes "+event, 7)))
	assert.Len(t, c.answer("list "+event).Reservations, 2)
	assert.Equal(t, 2, strings.Count(string(c.ok("export "+event)), "\n"))

	assert.Len(t, c.answer("reshard "+event+" seat 2").Changes, 1)
	c.await("status "+event, "seat=4")
	c.expect("audit "+event+" --repair", "seat: 4 available, 0 held, 1 sold")
	for _, line := range []string{
		"doctor --server " + b.Addr(),
		"limits set spare 5/s --for-user nobody", "limits", "limits remove spare",
		"pause " + event, "resume " + event, "pause " + event, "history " + event, "delete " + event + " --yes",
	} {
		c.ok(line)
	}
	c.expect("status "+event, "EVENT_NOT_FOUND")
}

// testCrash kills a replica that has accepted an order in Redis and can't reach MySQL, so
// the other release must store that order. The killed replica must then start again.
func testCrash(t *testing.T, a, b *replica) {
	onA, onB, event := a.cli(t), b.cli(t), "crash-"+a.Name
	onB.apply(`{event_id: %s, tickets: [{ticket_id: general, capacity: 10, hot: true}]}`, event)
	sellThroughRedis(onA, event)

	a.mysql.Freeze()
	outcome := submitOnce(t, a, event, "orphan", "bob", "general")
	err := a.Kill()
	a.mysql.DropConnections()
	a.mysql.Thaw()
	require.NoError(t, err)
	assert.Equal(t, "ACCEPTED", outcome)
	onB.await("get "+event+" orphan", "HELD v1")

	a.start(t)
	onA.expect("confirm "+event+" orphan", "CONFIRMED v2")
	onA.expect("audit "+event, "general: 7 available, 0 held, 3 sold")
}

// testAudits has each release recount every event. An audit that finds a problem fails.
func (f fleet) testAudits(t *testing.T) {
	for _, event := range f.old.cli(t).answer("status").Events {
		f.new.cli(t).expect("audit "+event.ID, f.old.cli(t).answer("audit "+event.ID).String())
	}
}

// reserveOnce makes one attempt to buy one general ticket.
func reserveOnce(ctx context.Context, r *replica, event, id, user string) (outcome string) {
	response, err := r.stock.Reserve(ctx, &pb.ReserveRequest{
		EventId: event, ReservationId: id, UserId: user, Items: []*pb.Item{{TicketId: "general", Quantity: 1}}, Confirm: true,
	})
	if response.GetReplayed() {
		return outcomeOf(response.GetReservation(), err) + " replayed"
	}
	return outcomeOf(response.GetReservation(), err)
}

// submitOnce makes one attempt to queue for one ticket.
func submitOnce(t *testing.T, r *replica, event, id, user, ticket string) (outcome string) {
	response, err := r.stock.Submit(bounded(t), &pb.SubmitRequest{
		EventId: event, ReservationId: id, UserId: user, Items: []*pb.Item{{TicketId: ticket, Quantity: 1}},
		WaitTtl: durationpb.New(time.Hour),
	})
	return outcomeOf(response.GetReservation(), err)
}

// outcomeOf returns an order's state, or the reason that it was refused.
func outcomeOf(r *pb.Reservation, err error) string {
	if err == nil {
		return strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")
	}
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.GetReason()
		}
	}
	return err.Error()
}
