// Package harness runs replicas on a real database, for tests that call the service over gRPC.
//
// A test starts a [Cluster], calls its replicas, and moves the database's clock or holds a
// statement through [Cluster.Proxy]:
//
//	c := harness.Start(t, harness.OneTicket(1))
//	slow := c.Decided(func() string { return c.A.Buy("first", "ann", "t=1") })
//	c.B.MustBuy("second", "t=1")
//	assert.Equal(t, "SOLD_OUT", slow())
//
// A call that returns a string gives its [Reason], and may be made from any goroutine. The other
// helpers fail the test if anything goes wrong. A basket is written as [Items] reads it.
package harness

import (
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// A Cluster is a migrated database and the replicas that a test starts on it. When the test
// ends, every event must pass an audit, and every statement must have had a tag.
type Cluster struct {
	T *testing.T
	// EventID is the event that calls are about. It is "e" unless the test changes it.
	EventID string
	// A and B are the replicas that [Start] and [StartAt] start.
	A, B *Replica
	// Proxy stands between the replicas and the database.
	Proxy *dbtest.Proxy
	// DSN and DB reach the database directly.
	DSN string
	DB  *sql.DB
	// Redis is nil unless the test sets it. Replicas that start after that use it.
	Redis *Redis

	orders atomic.Int64
}

// New returns a cluster with no replica yet.
func New(t *testing.T) *Cluster {
	t.Helper()
	return NewOn(t, dbtest.New(t))
}

// NewOn is [New] on a database of the test's own choosing, which is created if need be.
func NewOn(t *testing.T, dsn string) *Cluster {
	t.Helper()
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	c := &Cluster{T: t, EventID: defaultEventID, Proxy: dbtest.NewProxy(t, dsn), DSN: dsn, DB: dbtest.Open(t, dsn)}
	c.checkAtEnd()
	return c
}

// Start returns a cluster with two replicas that know the event which settings describe.
// If settings is empty, there is no event yet.
func Start(t *testing.T, settings string, options ...Option) *Cluster {
	t.Helper()
	return StartAt(t, time.Time{}, settings, options...)
}

// StartAt is [Start] with the database's clock stopped at now.
func StartAt(t *testing.T, now time.Time, settings string, options ...Option) *Cluster {
	t.Helper()
	c := New(t)
	c.Proxy.SetClock(now)
	c.A, c.B = c.Replica(options...), c.Replica(options...)
	if settings != "" {
		c.A.Apply(settings)
		c.B.Apply(settings) // This changes nothing, but B now has the event in its cache.
	}
	return c
}

// March returns an hour, in UTC, of a day in March 2027, which is when tests stop the clock.
func March(day, hour int) time.Time { return time.Date(2027, 3, day, hour, 0, 0, 0, time.UTC) }

// Either returns A for an even number and B for an odd one.
func (c *Cluster) Either(i int) *Replica { return []*Replica{c.A, c.B}[i%2] }

// NewID returns "order-00001", then "order-00002", and so on.
func (c *Cluster) NewID() string { return fmt.Sprintf("order-%05d", c.orders.Add(1)) }
