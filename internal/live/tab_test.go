//go:build browser

package live_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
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

// tap clicks a point of an element, given in fractions of its width and height.
func (b *tab) tap(selector string, x, y float64) {
	b.t.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(`{
		const element = document.querySelector(%q);
		element.scrollIntoView({block: "center"});
		const box = element.getBoundingClientRect();
		[box.left + %f * box.width, box.top + %f * box.height];
	}`, selector, x, y)))
	require.NoError(b.t, err)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

func (b *tab) press(keys ...string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(strings.Join(keys, "")))
}
