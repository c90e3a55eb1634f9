package dbtest

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds any wait for a condition. Only a failing test uses it up.
const Patience = time.Minute

// A Rule records the statements that it matches, and may hold or drop them. It lasts until
// it is released or its test ends.
//
// A statement is seen by every rule of [Proxy.Record] that matches it, but only by the
// oldest of the other rules that do.
type Rule struct {
	t     testing.TB
	proxy *Proxy
	match Match
	act   func(*Rule) Action // nil if the rule only records

	matched     chan struct{} // closed at the first match
	released    chan struct{}
	releaseOnce sync.Once
	afterHold   Action // set before released is closed

	// The proxy's mutex guards these.
	skipped    int
	statements []Statement
}

// Record adds a rule that changes nothing.
func (p *Proxy) Record(t testing.TB, m Match) *Rule { return p.add(t, m, nil) }

// Hold keeps statements from the database until the rule is released. A held statement is
// in flight: it is still delivered if its sender has given up by then.
func (p *Proxy) Hold(t testing.TB, m Match) *Rule {
	return p.add(t, m, func(r *Rule) Action {
		<-r.released
		return r.afterHold
	})
}

// Drop closes the connection of each statement, in the way that action names.
func (p *Proxy) Drop(t testing.TB, m Match, action Action) *Rule {
	return p.add(t, m, func(*Rule) Action { return action })
}

// Before calls f before each statement goes on. Connections call it concurrently.
func (p *Proxy) Before(t testing.TB, m Match, f func()) *Rule {
	return p.add(t, m, func(*Rule) Action {
		f()
		return Forward
	})
}

func (p *Proxy) add(t testing.TB, m Match, act func(*Rule) Action) *Rule {
	r := &Rule{t: t, proxy: p, match: m, act: act, matched: make(chan struct{}), released: make(chan struct{})}
	t.Cleanup(r.Release) // This runs before the cleanup of a replica that was started earlier, whose stop would wait.
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, r)
	return r
}

// Release ends the rule, and delivers any statements that it holds.
func (r *Rule) Release() { r.ReleaseWith(Forward) }

// ReleaseWith ends the rule, and applies action to any statements that it holds.
func (r *Rule) ReleaseWith(action Action) {
	r.releaseOnce.Do(func() {
		r.proxy.mu.Lock()
		defer r.proxy.mu.Unlock()
		r.proxy.rules = slices.DeleteFunc(r.proxy.rules, func(other *Rule) bool { return other == r })
		r.afterHold = action
		close(r.released)
	})
}

// Statements returns the statements that the rule has matched, oldest first.
func (r *Rule) Statements() []Statement {
	r.proxy.mu.Lock()
	defer r.proxy.mu.Unlock()
	return slices.Clone(r.statements)
}

// Count returns how many statements the rule has matched.
func (r *Rule) Count() int {
	r.proxy.mu.Lock()
	defer r.proxy.mu.Unlock()
	return len(r.statements)
}

// Matched is closed once the rule has matched a statement.
func (r *Rule) Matched() <-chan struct{} { return r.matched }

// Await waits until the rule has matched n statements, and returns the nth.
func (r *Rule) Await(n int) Statement {
	r.t.Helper()
	require.Eventually(r.t, func() bool { return r.Count() >= n }, Patience, time.Millisecond,
		"fewer than %d statements had the tags %q and the values %q", n, r.match.tags, r.match.with)
	return r.Statements()[n-1]
}

// offer records s if the rule matches it. The caller holds the proxy's mutex.
func (r *Rule) offer(s Statement) bool {
	if r.match.limit > 0 && len(r.statements) == r.match.limit || !r.match.fits(s) {
		return false
	}
	if r.skipped < r.match.skip {
		r.skipped++
		return false
	}
	r.statements = append(r.statements, s)
	if len(r.statements) == 1 {
		close(r.matched)
	}
	return true
}
