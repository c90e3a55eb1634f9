package main

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/stockshardtest"
)

const patience = time.Minute

// fixture is the shop in front of a real server.
type fixture struct {
	*shop
	t      *testing.T
	server *stockshardtest.Server
	file   string
	points *ledger
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	event, err := os.ReadFile("event.yaml")
	require.NoError(t, err)
	// Holds expire when a test says so, and not because the machine is busy.
	s := stockshardtest.Start(t, strings.Replace(string(event), "hold_ttl: 3s", "hold_ttl: 10m", 1))
	return &fixture{
		shop: &shop{stock: s.Client(), payments: newProvider()}, t: t, server: s, file: filepath.Join(t.TempDir(), "points.json"),
	}
}

// do returns a request's status and text.
func (f *fixture) do(method, target string) string {
	w := httptest.NewRecorder()
	routes(f.shop, f.points).ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return fmt.Sprint(w.Code, " ", strings.TrimSpace(w.Body.String()))
}

// doAtOnce makes the same request n times at once, and counts the answers.
func (f *fixture) doAtOnce(n int, method, target string) map[string]int {
	answers, counts := make(chan string), make(map[string]int)
	for range n {
		go func() { answers <- f.do(method, target) }()
	}
	for range n {
		counts[<-answers]++
	}
	return counts
}

// whilePaying expires the slow card's hold, and runs meanwhile before the card goes through.
func (f *fixture) whilePaying(id string, meanwhile func()) {
	f.payments.dawdle = func() <-chan time.Time {
		f.server.Expire(eventID, id)
		meanwhile()
		return time.After(0)
	}
}

func (f *fixture) assertSold(seats, coupons int64, paid map[string]cents) {
	f.t.Helper()
	audit, err := f.stock.Admin().Audit(f.t.Context(), &stockshardv1.AuditRequest{EventId: eventID})
	require.NoError(f.t, err)
	assert.Empty(f.t, audit.GetProblems())
	soldAndLeft := make(map[string][2]int64)
	for _, ticket := range audit.GetTickets() {
		soldAndLeft[ticket.GetTicketId()] = [2]int64{ticket.GetSold(), ticket.GetAvailable()}
	}
	assert.Equal(f.t, [2]int64{seats, 10 - seats}, soldAndLeft[seatTicket])
	assert.Equal(f.t, [2]int64{coupons, 3 - coupons}, soldAndLeft[couponTicket])
	assert.Equal(f.t, paid, f.payments.paid)
}

func TestDoubleClicksBuyOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	answers := f.doAtOnce(5, "PUT", "/orders/o1?user=u1&seats=2&coupon=true")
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

	swaps := f.doAtOnce(3, "PUT", "/orders/o1/workshop/evening")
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
	f.whilePaying("o1", f.server.Stop)
	assert.Regexp(t, "^503 the order is not settled", f.do("PUT", "/orders/o1?user=u1&card=slow"))

	f.server.Restart()
	assert.Regexp(t, "^200", f.do("PUT", "/orders/o1?user=u1"))
	f.assertSold(1, 0, map[string]cents{"o1": 5000})
}
