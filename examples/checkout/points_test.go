package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// startPoints reads the ledger from its file, as a new process would.
func (f *fixture) startPoints() (stop func()) {
	var err error
	f.points, err = openLedger(f.file)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error)
	go func() { done <- awardPoints(ctx, f.stock, f.points) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.ErrorIs(f.t, <-done, context.Canceled)
	})
	f.t.Cleanup(stop)
	return stop
}

func (f *fixture) awaitPoints(user string, want int) {
	f.t.Helper()
	require.EventuallyWithT(f.t, func(t *assert.CollectT) {
		assert.Equal(t, fmt.Sprint("200 ", want), f.do("GET", "/points/"+user))
	}, patience, 10*time.Millisecond)
}

func (f *fixture) buySeats(id, user string, n int64) {
	f.t.Helper()
	_, err := f.stock.Reserve(f.t.Context(), &stockshardv1.ReserveRequest{
		EventId: eventID, ReservationId: id, UserId: user, Items: []*stockshardv1.Item{{TicketId: seatTicket, Quantity: n}}, Confirm: true,
	})
	require.NoError(f.t, err)
}

func (f *fixture) returnSeats(id, returnID string, n int64) {
	f.t.Helper()
	_, err := f.stock.ReturnTickets(f.t.Context(), &stockshardv1.ReturnTicketsRequest{
		EventId: eventID, ReservationId: id, ReturnId: returnID, Items: []*stockshardv1.Item{{TicketId: seatTicket, Quantity: n}},
	})
	require.NoError(f.t, err)
}

func TestPointsFollowSalesAndReturnsOverARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stop := f.startPoints()
	f.do("PUT", "/orders/declined?user=u1&seats=5&card=declined")
	f.do("PUT", "/orders/o1?user=u1&seats=3&coupon=true")
	f.awaitPoints("u1", 30)
	require.Eventually(t, func() bool { return f.points.cursor() != "" }, patience, 10*time.Millisecond)
	stop()

	f.do("PUT", "/orders/o2?user=u1&seats=4")
	f.startPoints()
	f.awaitPoints("u1", 70)
	f.returnSeats("o1", "one", 1)
	f.awaitPoints("u1", 60)
	assert.Equal(t, "200 returned and refunded", f.do("DELETE", "/orders/o2"))
	f.awaitPoints("u1", 20)
}

func TestPointsCatchUpAfterTheCursorExpires(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stop := f.startPoints()
	f.do("PUT", "/orders/o1?user=u1&seats=3")
	require.Eventually(t, func() bool { return f.points.cursor() != "" }, patience, 10*time.Millisecond)
	stop()

	f.do("DELETE", "/orders/o1")
	f.do("PUT", "/orders/o2?user=u2&seats=2")
	f.server.Restart(func(cfg *server.Config) { cfg.FeedRetention = time.Second })
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		resume := &stockshardv1.WatchChangesRequest{EventId: eventID, Cursor: f.points.cursor()}
		for _, err := range f.stock.WatchChanges(t.Context(), resume) {
			assert.ErrorIs(c, err, client.ErrCursorExpired)
			break
		}
	}, patience, 50*time.Millisecond)

	f.startPoints()
	f.awaitPoints("u2", 20)
	f.awaitPoints("u1", 0)
}

// loseOrders has the ledger record changes that the database then loses. Other changes take their
// versions, their places in the feed and one order's id, while the reader is stopped.
func (f *fixture) loseOrders() (points map[string]int64) {
	f.buySeats("repeats", "ann", 3)
	f.buySeats("goes-back", "bob", 2)
	restore := f.server.Backup()

	stop := f.startPoints()
	f.awaitPoints("bob", 20) // The listing is over, so the rest comes with cursors.
	f.returnSeats("repeats", "one", 1)
	f.returnSeats("goes-back", "all", 2)
	f.buySeats("vanishes", "cat", 1)
	f.buySeats("changes-hands", "dan", 1)
	f.awaitPoints("dan", 10)
	stop()

	restore()
	f.returnSeats("repeats", "two", 2)
	f.buySeats("changes-hands", "eve", 2)
	for i := range 3 {
		f.buySeats(fmt.Sprint("new-", i), "fay", 1)
	}
	return map[string]int64{"ann": 10, "bob": 20, "eve": 20, "fay": 30}
}

func (f *fixture) assertPoints(want map[string]int64) {
	f.t.Helper()
	for _, user := range []string{"ann", "bob", "cat", "dan", "eve", "fay"} {
		assert.Equal(f.t, want[user], f.points.balance(user), user)
	}
}

func TestPointsAreRightAfterTheDatabaseLosesOrders(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	want := f.loseOrders()
	f.startPoints()
	f.awaitPoints("fay", 30)
	f.assertPoints(want)

	// The ledger had seen a version 2 of this order before the loss, and must not skip the new one.
	f.returnSeats("goes-back", "one", 1)
	f.awaitPoints("bob", 10)
}

var errCrash = errors.New("crash")

type crashInListing struct{ feed }

func (crashInListing) ListReservations(
	context.Context, *stockshardv1.ListReservationsRequest,
) (*stockshardv1.ListReservationsResponse, error) {
	return nil, errCrash
}

func TestCatchingUpBeginsAgainAfterACrash(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	want := f.loseOrders()
	points, err := openLedger(f.file)
	require.NoError(t, err)
	require.ErrorIs(t, awardPoints(t.Context(), crashInListing{f.stock}, points), errCrash)

	left, err := openLedger(f.file)
	require.NoError(t, err)
	assert.Empty(t, left.cursor())
	assert.Equal(t, int64(10), left.balance("cat"), "the points stand until the listing is whole")

	f.startPoints()
	f.awaitPoints("fay", 30)
	f.assertPoints(want)
}

func TestLedgerTakesEachVersionOnceOrNotAtAll(t *testing.T) {
	t.Parallel()
	sale := func(version, returned int64) *stockshardv1.Reservation {
		return &stockshardv1.Reservation{
			ReservationId: "o1", UserId: "u1", Version: version, State: stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED,
			Items: []*stockshardv1.ReservationItem{{TicketId: seatTicket, Quantity: 3, Returned: returned}},
		}
	}
	path := filepath.Join(t.TempDir(), "points.json")
	points, err := openLedger(path)
	require.NoError(t, err)
	for _, change := range []*stockshardv1.Reservation{sale(2, 0), sale(3, 1), sale(3, 1), sale(2, 0)} {
		require.NoError(t, points.record("a", change))
	}

	require.NoError(t, os.Mkdir(path+".new", 0o700))
	require.Error(t, points.record("b", sale(4, 2)))

	reopened, err := openLedger(path)
	require.NoError(t, err)
	for _, l := range []*ledger{points, reopened} {
		assert.Equal(t, "a", l.cursor())
		assert.Equal(t, int64(20), l.balance("u1"))
	}
}
