package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

// fixture is the shop in front of a real server.
type fixture struct {
	*shop
	t       *testing.T
	cluster *harness.Cluster
	replica *harness.Replica
	file    string
	points  *ledger
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, cluster: harness.New(t), file: filepath.Join(t.TempDir(), "points.json")}
	f.replica = f.cluster.Replica()
	event, err := os.ReadFile("event.yaml")
	require.NoError(t, err)
	// Holds expire when a test moves the clock, and not because the machine is busy.
	f.replica.Apply(strings.Replace(string(event), "hold_ttl: 3s", "hold_ttl: 10m", 1))
	stock, err := client.New(client.Config{Addrs: []string{f.replica.Server.Addr()}})
	require.NoError(t, err)
	t.Cleanup(func() { stock.Close() })
	f.shop = &shop{stock: stock, payments: newProvider()}
	return f
}

// do returns a request's status and text.
func (f *fixture) do(method, target string) string {
	w := httptest.NewRecorder()
	routes(f.shop, f.points).ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()))
}

// whilePaying expires the slow card's hold, and runs meanwhile before the card goes through.
func (f *fixture) whilePaying(id string, meanwhile func()) {
	f.payments.dawdle = func() <-chan time.Time {
		f.cluster.Proxy.Advance(time.Hour)
		f.replica.On(eventID).Await(id, stockshardv1.ReservationState_RESERVATION_STATE_EXPIRED)
		meanwhile()
		return time.After(0)
	}
}

func (f *fixture) assertSold(seats, coupons int64, paid map[string]cents) {
	f.t.Helper()
	assert.Equal(f.t, harness.Balance{Released: 10, Available: 10 - seats, Sold: seats}, f.replica.On(eventID).Balance(seatTicket))
	assert.Equal(f.t, harness.Balance{Released: 3, Available: 3 - coupons, Sold: coupons}, f.replica.On(eventID).Balance(couponTicket))
	assert.Equal(f.t, paid, f.payments.paid)
}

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
	}, harness.Patience, 10*time.Millisecond)
}

func TestDoubleClicksBuyOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	answers := harness.Rush(5, func(int) string { return f.do("PUT", "/orders/o1?user=u1&seats=2&coupon=true") })
	assert.Equal(t, map[string]int{"200 sold for 9000 cents": 5}, answers)
	f.assertSold(2, 1, map[string]cents{"o1": 9000})
}

func TestCouponsAreLimited(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o1?user=u1&coupon=true"))
	assert.Regexp(t, "^409 USER_LIMIT", f.do("PUT", "/orders/again?user=u1&coupon=true"))
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o2?user=u2&coupon=true"))
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o3?user=u3&coupon=true"))
	assert.Regexp(t, "^409 SOLD_OUT.*coupon", f.do("PUT", "/orders/o4?user=u4&coupon=true"))
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o4?user=u4"))
	f.assertSold(4, 3, map[string]cents{"o1": 4000, "o2": 4000, "o3": 4000, "o4": 5000})
}

func TestAWorkshopPlaceIsSoldSwappedAndScanned(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o1?user=u1&workshop=morning&document=x123"))
	assert.Regexp(t, "^409 HOLDER_LIMIT", f.do("PUT", "/orders/o2?user=u2&workshop=morning&document=X123"))
	morning := strings.TrimPrefix(f.do("GET", "/orders/o1/workshop"), "200 morning ")

	swaps := harness.Rush(3, func(int) string { return f.do("PUT", "/orders/o1/workshop/evening") })
	evening := strings.TrimPrefix(f.do("GET", "/orders/o1/workshop"), "200 evening ")
	assert.Equal(t, map[string]int{"200 evening " + evening: 3}, swaps)

	assert.Regexp(t, "^409 SERIAL_REVOKED", f.do("POST", "/gate/"+morning))
	assert.Equal(t, "200 admitted to evening", f.do("POST", "/gate/"+evening))
	assert.Regexp(t, "^409 ALREADY_CHECKED_IN", f.do("POST", "/gate/"+evening))
	f.assertSold(1, 0, map[string]cents{"o1": 5000})
}

func TestFailedOrdersTakeNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	assert.Equal(t, "402 the card was declined", f.do("PUT", "/orders/o1?user=u1&coupon=true&card=declined"))
	assert.Regexp(t, "^409 ALREADY_CANCELLED", f.do("PUT", "/orders/o1?user=u1&coupon=true"))
	assert.Regexp(t, "^409 NOT_CONFIRMED", f.do("DELETE", "/orders/o1"))
	for query, field := range map[string]string{
		"": "user_id", "user=u&seats=-1": "quantity", "seats=x": "seats", "coupon=2": "coupon", "card=x": "card",
	} {
		assert.Regexp(t, "^400 .*"+field, f.do("PUT", "/orders/o2?"+query))
	}
	f.assertSold(0, 0, map[string]cents{})
}

func TestSlowPaymentReacquires(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.whilePaying("o1", func() {})
	assert.Equal(t, "200 sold for 4000 cents", f.do("PUT", "/orders/o1?user=u1&coupon=true&card=slow"))
	f.assertSold(1, 1, map[string]cents{"o1": 4000})
}

func TestSlowPaymentThatLosesItsSeatsIsRefunded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.whilePaying("o1", func() { assert.Regexp(t, "^200", f.do("PUT", "/orders/o2?user=u2&seats=10")) })
	assert.Regexp(t, "^409 the payment was refunded: SOLD_OUT", f.do("PUT", "/orders/o1?user=u1&coupon=true&card=slow"))
	f.assertSold(10, 0, map[string]cents{"o1": 0, "o2": 50000})

	assert.Regexp(t, "^200", f.do("DELETE", "/orders/o2"))
	assert.Regexp(t, "^409 .*ALREADY_CANCELLED", f.do("PUT", "/orders/o1?user=u1&coupon=true"), "a refunded order never sells")
	f.assertSold(0, 0, map[string]cents{"o1": 0, "o2": 0})
}

func TestOrderCutShortByAnOutageIsFinishedLater(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.whilePaying("o1", f.replica.Stop)
	assert.Regexp(t, "^503 the order is not settled", f.do("PUT", "/orders/o1?user=u1&card=slow"))

	addr := f.replica.Server.Addr()
	f.replica = f.cluster.Replica(func(cfg *server.Config) { cfg.Listen = addr })
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o1?user=u1"))
	f.assertSold(1, 0, map[string]cents{"o1": 5000})
}

func TestPointsFollowSalesAndReturnsOverARestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stop := f.startPoints()
	f.do("PUT", "/orders/declined?user=u1&seats=5&card=declined")
	f.do("PUT", "/orders/o1?user=u1&seats=3&coupon=true")
	f.awaitPoints("u1", 30)
	require.Eventually(t, func() bool { return f.points.cursor() != "" }, harness.Patience, 10*time.Millisecond)
	stop()

	f.do("PUT", "/orders/o2?user=u1&seats=4")
	f.startPoints()
	f.awaitPoints("u1", 70)
	_, err := f.stock.ReturnTickets(t.Context(), &stockshardv1.ReturnTicketsRequest{
		EventId: eventID, ReservationId: "o1", ReturnId: "one", Items: []*stockshardv1.Item{harness.Item(seatTicket, 1)},
	})
	require.NoError(t, err)
	f.awaitPoints("u1", 60)
	assert.Equal(t, "200 returned and refunded", f.do("DELETE", "/orders/o2"))
	f.awaitPoints("u1", 20)
}

func TestPointsCatchUpAfterTheCursorExpires(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stop := f.startPoints()
	f.do("PUT", "/orders/o1?user=u1&seats=3")
	require.Eventually(t, func() bool { return f.points.cursor() != "" }, harness.Patience, 10*time.Millisecond)
	stop()

	f.do("DELETE", "/orders/o1")
	f.do("PUT", "/orders/o2?user=u2&seats=2")
	f.cluster.Proxy.Advance(time.Hour)
	f.cluster.Replica(func(cfg *server.Config) { cfg.FeedRetention = time.Second })
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		resume := &stockshardv1.WatchChangesRequest{EventId: eventID, Cursor: f.points.cursor()}
		for _, err := range f.stock.WatchChanges(t.Context(), resume) {
			assert.ErrorIs(c, err, client.ErrCursorExpired)
			break
		}
	}, harness.Patience, 50*time.Millisecond)

	f.startPoints()
	f.awaitPoints("u2", 20)
	f.awaitPoints("u1", 0)
}

// loseOrders has the ledger record changes that the database then loses. Other changes take their
// versions, their places in the feed and one order's id, while the reader is stopped.
func (f *fixture) loseOrders() (points map[string]int64) {
	stock := f.replica.On(eventID)
	must := func(reason string) { require.Equal(f.t, harness.OK, reason) }
	must(stock.Buy("repeats", "ann", "seat=3"))
	must(stock.Buy("goes-back", "bob", "seat=2"))
	restore := f.cluster.Backup()

	stop := f.startPoints()
	f.awaitPoints("bob", 20) // The listing is over, so the rest comes with cursors.
	must(stock.Return("repeats", "one", "seat=1"))
	must(stock.ReturnAll("goes-back", "all"))
	must(stock.Buy("vanishes", "cat", "seat=1"))
	must(stock.Buy("changes-hands", "dan", "seat=1"))
	f.awaitPoints("dan", 10)
	stop()

	restore()
	must(stock.Return("repeats", "two", "seat=2"))
	must(stock.Buy("changes-hands", "eve", "seat=2"))
	for i := range 3 {
		must(stock.Buy(fmt.Sprint("new-", i), "fay", "seat=1"))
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
	require.Equal(t, harness.OK, f.replica.On(eventID).Return("goes-back", "one", "seat=1"))
	f.awaitPoints("bob", 10)
}

func TestCatchingUpBeginsAgainAfterACrash(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	want := f.loseOrders()
	listing := f.cluster.Proxy.Hold(t, dbtest.Next(tag.ReservationList))
	stop := f.startPoints()
	harness.Receive(t, listing.Matched())
	stop()
	listing.Release()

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
