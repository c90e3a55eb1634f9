//go:build browser

package live_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu      sync.Mutex
	console []string
}

func findChromium(t *testing.T) string {
	t.Helper()
	if path := os.Getenv("STOCKSHARD_CHROMIUM"); path != "" {
		return path
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.FailNow(t, "install chromium, or name it in STOCKSHARD_CHROMIUM")
	return ""
}

func openTab(t *testing.T, address string) *tab {
	t.Helper()
	// chromedp adds an empty profile, and turns off the sandbox only for root.
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()),
		chromedp.ExecPath(findChromium(t)), chromedp.WSURLReadTimeout(harness.Patience),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("disable-dev-shm-usage", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := &tab{t: t, ctx: ctx}
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			b.mu.Lock()
			b.console = append(b.console, message.String())
			b.mu.Unlock()
		}
	}()
	b.do(chromedp.EmulateViewport(1200, 720), chromedp.Navigate(address))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// await waits until the text of a script's value matches a pattern.
func (b *tab) await(script, pattern string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
		require.NoError(t, err)
		assert.Regexp(t, pattern, got)
	}, harness.Patience, 50*time.Millisecond, script)
}

// shows waits until an element is displayed with text that matches a pattern.
func (b *tab) shows(selector, pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf("[document.querySelector(%q)].find((e) => e?.checkVisibility())?.innerText", selector), pattern)
}

// assertQuiet fails on any exception, failed request or breach of the content policy.
func (b *tab) assertQuiet() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	assert.Empty(b.t, b.console)
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.t, err)
}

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

	b.do(chromedp.Click(chromedp.CSS(".resource svg")))
	b.shows(".resource p", `Row 5\d\d has [01]\.$`)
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
