package harness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

const (
	// Patience bounds any wait for a condition. Only a failing test uses it up.
	Patience = dbtest.Patience
	// tick is the pause between two looks at a condition.
	tick = 10 * time.Millisecond
)

// Await waits for a condition. It polls on the test's own goroutine, so the condition may use require.
func Await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(2 * tick) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// Go starts a call, and returns the channel on which its result will come.
func Go[T any](call func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- call() }()
	return result
}

// Receive waits for a value, or for the channel to close.
func Receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(Patience):
		require.FailNow(t, "nothing arrived")
	}
	return v
}

// HoldCall starts a call, and returns once the proxy holds a statement that m matches.
// Calling finish lets the statement go, and waits for the call's answer.
func (c *Cluster) HoldCall(m dbtest.Match, call func() string) (finish func() string) {
	c.T.Helper()
	held := c.Proxy.Hold(c.T, m)
	answer := Go(call)
	select {
	case <-held.Matched():
	case got := <-answer:
		require.FailNow(c.T, "the call sent no such statement", "it answered %s without %+v", got, m)
	case <-time.After(Patience):
		require.FailNow(c.T, "the call neither answered nor sent such a statement", "%+v", m)
	}
	return func() string {
		held.Release()
		return <-answer
	}
}

// Decided holds a call that has been decided, and has yet to write or lock anything.
// Only a guard in the database can stop its write once the decision is stale.
func (c *Cluster) Decided(call func() string) (finish func() string) {
	c.T.Helper()
	return c.HoldCall(dbtest.Next(tag.PurchaseWrite), call)
}

// Overtake starts a call, and runs rival once the call has been decided but has written nothing.
func (c *Cluster) Overtake(call func() string, rival func()) string {
	c.T.Helper()
	finish := c.Decided(call)
	rival()
	return finish()
}
