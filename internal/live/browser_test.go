//go:build browser

package live_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// repeat makes a call again and again, until stop.
func repeat(t *testing.T, call func(id string)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var caller sync.WaitGroup
	caller.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			call(strconv.Itoa(i))
			time.Sleep(20 * time.Millisecond)
		}
	})
	stop = func() {
		cancel()
		caller.Wait()
	}
	t.Cleanup(stop)
	return stop
}

const positive = `^([1-9]|0\.[1-9])`

func TestBrowserFollowsASaleBehindAPathPrefix(t *testing.T) {
	s := newSite(t)
	target, err := url.Parse(s.url)
	require.NoError(t, err)
	front := httptest.NewServer(http.StripPrefix("/ops", httputil.NewSingleHostReverseProxy(target)))
	t.Cleanup(front.Close)

	b := openTab(t, front.URL+"/ops/")
	b.shows("#status", "^Serving$")
	b.shows("#events-note", "No events yet")
	b.shows("#latency p", "no orders")

	s.Apply("{event_id: concert, tickets: [{ticket_id: general, capacity: 100000, shard_count: 8}]}")
	b.shows("#events tr", `concert\s+on sale\s+100,000 of 100,000`)
	b.shows(".resource", `general\s+100,000 of 100,000 left\s+8 rows, 12,500 to 12,500 each`)

	stop := repeat(t, func(id string) { s.On("concert").Buy(id, id, "general=2") })
	b.shows("#sold strong", positive)
	b.shows("#calls strong", positive)
	b.shows("#latency strong", `^[\d.,]+ m?s$`)
	b.shows("#events td:last-child", positive)
	b.shows("#shed strong", "^0$")
	stop()
	sold := s.On("concert").Balance("general").Sold
	b.await(`document.querySelector("#sold p").innerText.replaceAll(",", "")`, fmt.Sprintf("^%d since", sold))
	b.await(`document.querySelector(".resource span").innerText.replaceAll(",", "")`, fmt.Sprintf("^%d of", 100_000-sold))

	_, err = s.Admin.SetRateLimit(t.Context(), &pb.SetRateLimitRequest{Limit: &pb.RateLimit{LimitId: "l", Calls: 1}})
	require.NoError(t, err)
	repeat(t, func(string) {
		_, _ = s.Stock.GetAvailability(t.Context(), &pb.GetAvailabilityRequest{EventId: "concert"})
	})
	b.shows("#shed strong", positive)

	for scheme, background := range map[string]string{"light": `^rgb\(2\d\d,`, "dark": `^rgb\(\d\d,`} {
		b.prefer(scheme)
		b.await("getComputedStyle(document.body).backgroundColor", background)
	}
	b.do(chromedp.EmulateViewport(380, 720))
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	b.assertQuiet()
}

func TestBrowserCopesWithManyEventsAndRows(t *testing.T) {
	s := newSite(t)
	s.Apply("{event_id: small, tickets: [{ticket_id: t, capacity: 10, shard_count: 2}]}")
	s.clone("small", 998)
	s.Apply("{event_id: wide, tickets: [{ticket_id: t, capacity: 1000, shard_count: 1024}]}")

	b := openTab(t, s.url+"/#missing")
	b.shows("#events-note", "^Showing 100 of 1,000: filter to find the others.$")
	b.shows("#rows-note", "not among those listed")

	b.do(chromedp.SendKeys(chromedp.CSS("#filter"), "WID"))
	b.shows("#events", `^wide\s+on sale\s+1,000 of 1,000\s+–\s*$`)
	b.do(chromedp.Click(chromedp.CSS("#events a")))
	b.shows(".resource p", "^1,024 rows, 0 to 1 each, 24 empty$")
	b.await(`document.querySelector(".resource path").getAttribute("d").split("M").length - 1`, "^1024$")
	b.await(`document.querySelectorAll("*").length < 200`, "true")

	b.do(chromedp.EmulateViewport(390, 720))
	for _, row := range []int{0, 1, 517, 1023} {
		b.tap(".resource svg", (float64(row%64)+0.5)/64, (float64(row/64)+0.5)/16)
		b.shows(".resource p", fmt.Sprintf(`Row %d has [01]\.$`, row))
	}
}

func TestBrowserSaysWhatIsUnreachable(t *testing.T) {
	s := newSite(t)
	s.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10}]}")
	b := openTab(t, s.url)
	b.shows("#events tr", "10 of 10")
	dimmed := `[...document.querySelectorAll(".outdated")].map((e) => e.id)`

	s.Proxy.Freeze()
	t.Cleanup(s.Proxy.Thaw)
	b.shows("#status", "^Database unreachable$")
	b.shows("#alert", "can't write to the database")
	b.await(dimmed, "^fleet$")

	s.Proxy.Thaw()
	b.shows("#status", "^Serving$")
	b.await(dimmed, "^$")

	s.Stop()
	b.shows("#status", "^Replica unreachable$")
	b.shows("#alert", "These figures are from")
	b.await(dimmed, "^replica,fleet$")
	b.shows("#events tr", "10 of 10")
}

func TestBrowserShowsAStallAndSubmittedOrders(t *testing.T) {
	s := newSite(t)
	s.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 100000}]}")
	b := openTab(t, s.url)
	repeat(t, func(id string) { s.Submit(harness.Order(id, "t=1", 0)) })
	b.shows("#latency strong", `^[\d.,]+ m?s$`)

	unlock := s.Lock("stock")
	repeat(t, func(id string) { s.BuyNew("direct-"+id, "t=1") })
	b.shows("#status", "^Orders stalled$")
	unlock()
	b.shows("#status", "^Serving$")
}

func TestBrowserIsUsableByKeyboard(t *testing.T) {
	s := newSite(t)
	s.Apply("{event_id: a, tickets: [{ticket_id: t, capacity: 7, shard_count: 3}]}")
	s.Apply("{event_id: b, tickets: [{ticket_id: t, capacity: 100000}]}")
	s.Apply("{event_id: c, paused: true, tickets: [{ticket_id: t, capacity: 1}]}")
	b := openTab(t, s.url)
	listed := `[...document.querySelectorAll("#events a")].map((a) => a.text)`
	b.await(listed, "^a,b,c$")

	b.press(kb.Tab, kb.Tab, "p")
	b.await(listed, "^c$")
	b.press(kb.Home, kb.Tab, kb.Enter)
	b.await("document.activeElement.text", "^a$")
	repeat(t, func(id string) { s.On("b").Buy(id, id, "t=1") })
	b.await(listed, "^b,a,c$")
	b.await("document.activeElement.text", "^a$")

	b.press(kb.Tab, kb.Tab, kb.Tab)
	b.shows(".resource p", `Row 0 has 3\.$`)
	b.press(kb.ArrowRight)
	b.shows(".resource p", `Row 1 has 2\.$`)
	b.assertQuiet()
}

func TestBrowserIsUsableOnAPhone(t *testing.T) {
	s := newSite(t)
	s.Apply("{event_id: autumn_convention_2027_saturday, tickets: [{ticket_id: weekend_pass_early_bird, capacity: 1000000}]}")
	s.Apply("{event_id: theatre, tickets: [{ticket_id: t, seat_rows: [{name: A, first: 1, last: 6}], blocked_seats: [A-1]}]}")
	s.On("theatre").MustBuy("sold", "t=2")
	s.On("theatre").MustHold("held", "t=1")
	b := openTab(t, s.url)
	b.do(chromedp.EmulateViewport(390, 664))
	b.shows(".resource b", "weekend_pass")
	b.await(`[...document.querySelectorAll("#events a, .resource b")].every((e) => e.offsetHeight < 30)`, "true")
	b.await(`[...document.querySelectorAll("#events td, select")].every((e) => e.offsetWidth && e.getBoundingClientRect().right <= 390)`,
		"true")
	b.await(`[...document.querySelectorAll("#events tr, select")].every((e) => e.offsetHeight >= 44)`, "true")

	b.tap("#events tr:last-child", 0.95, 0.8)
	b.shows(".resource p", "^2 free, 1 held, 2 sold, 1 blocked$")
	b.await(`[...document.querySelectorAll(".resource path")].map((p) => p.getAttribute("d").split("M").length - 1)`, "^2,1,2,1$")

	s.Stop()
	b.shows("#alert", "does not answer")
	b.await(`(scrollTo(0, 9999), scrollY > 100 && document.querySelector("#alert").getBoundingClientRect().top >= 0)`, "true")
}
