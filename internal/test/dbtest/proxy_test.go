package dbtest

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
)

const (
	tick = 5 * time.Millisecond
	// glance is how long a test watches something that must not happen.
	glance = 100 * time.Millisecond

	sales = "SELECT COUNT(*) FROM sales"
	clock = "SELECT UTC_TIMESTAMP(6)"

	chosen, other tag.Tag = "test.chosen", "test.other"
)

// newProxied returns a proxy to a database with a table of sales, a pool that goes
// through the proxy, and one that does not.
func newProxied(t *testing.T) (p *Proxy, proxied, direct *sql.DB) {
	t.Helper()
	cfg, err := mysql.ParseDSN(New(t))
	require.NoError(t, err)
	cfg.MultiStatements = true
	direct = Open(t, cfg.FormatDSN())
	run(t, direct, "CREATE TABLE sales (id INT PRIMARY KEY)")

	require.NoError(t, cfg.Apply(mysql.EnableCompression(true)))
	cfg.TLSConfig = "preferred"
	p = NewProxy(t, cfg.FormatDSN())
	proxied = Open(t, p.DSN())
	proxied.SetMaxOpenConns(1) // so that a transaction can be written as text
	return p, proxied, direct
}

func inBackground(ctx context.Context, db *sql.DB, statement string) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := db.ExecContext(ctx, statement)
		result <- err
	}()
	return result
}

func TestClock(t *testing.T) {
	p, db, direct := newProxied(t)
	second := Open(t, p.DSN())

	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		now := time.Unix(1+random.Int64N(1<<31-2), 1000*random.Int64N(1e6)).UTC()
		p.SetClock(now)
		require.Equal(t, now, scan[time.Time](t, db, clock))
	}

	now := time.Date(2030, 1, 2, 3, 4, 5, 999_999_000, time.UTC)
	p.SetClock(now)
	assert.Equal(t, now, scan[time.Time](t, db, clock))
	assert.Equal(t, now, scan[time.Time](t, db, clock), "it stands still")
	assert.Equal(t, now, scan[time.Time](t, second, clock+" FROM DUAL WHERE 1 = ?", 1), "prepared")
	assert.Equal(t, now, scan[time.Time](t, Open(t, p.DSN()), clock), "a new connection")

	run(t, db, "BEGIN; INSERT INTO sales VALUES (1)")
	p.Advance(time.Microsecond)
	assert.Equal(t, now.Add(time.Microsecond), scan[time.Time](t, db, clock), "within a transaction")
	run(t, db, "ROLLBACK")
	assert.Zero(t, scan[int](t, db, sales))

	p.SetClock(time.Time{})
	before := scan[time.Time](t, direct, clock)
	got := scan[time.Time](t, db, clock)
	after := scan[time.Time](t, direct, clock)
	assert.WithinRange(t, got, before, after)
}

func TestAdvanceStartsFromThePresent(t *testing.T) {
	p, db, _ := newProxied(t)
	before := time.Now().Truncate(time.Microsecond)
	p.Advance(time.Hour)
	assert.WithinRange(t, scan[time.Time](t, db, clock).Add(-time.Hour), before, time.Now())
}

func TestQueries(t *testing.T) {
	p, db, _ := newProxied(t)
	all := p.Record(t, Every())
	p.Advance(time.Second)
	run(t, db, "BEGIN; INSERT INTO sales VALUES (1)")
	require.NoError(t, db.PingContext(t.Context()))
	run(t, db, "COMMIT")
	assert.Equal(t, 2, all.Count())
}

func TestDropReply(t *testing.T) {
	for name, tc := range map[string]struct{ first, dropped string }{
		"a lone commit":      {"BEGIN; INSERT INTO sales VALUES (1)", "COMMIT"},
		"several statements": {"DO 0", "BEGIN; SELECT SLEEP(0.1); INSERT INTO sales VALUES (1); COMMIT"},
	} {
		t.Run(name, func(t *testing.T) {
			p, db, direct := newProxied(t)
			p.Drop(t, Every(chosen), DropReply)
			run(t, db, tc.first)
			p.Advance(time.Second)
			_, err := db.ExecContext(t.Context(), chosen.Prefix(tc.dropped))
			require.ErrorIs(t, err, mysql.ErrInvalidConn)
			assert.Equal(t, 1, scan[int](t, direct, sales))
		})
	}
}

func TestDropQuery(t *testing.T) {
	p, db, direct := newProxied(t)
	drop := p.Drop(t, Every(chosen), DropQuery)
	run(t, db, "BEGIN; INSERT INTO sales VALUES (1)")
	_, err := db.ExecContext(t.Context(), chosen.Prefix("COMMIT"))
	require.ErrorIs(t, err, mysql.ErrInvalidConn)
	assert.Zero(t, scan[int](t, direct, sales+" FOR UPDATE"))

	drop.Release()
	run(t, db, chosen.Prefix("COMMIT"))
}

func TestHeldQueryOutlivesItsSender(t *testing.T) {
	p, db, direct := newProxied(t)
	held := p.Hold(t, Next(chosen))
	run(t, db, "BEGIN; INSERT INTO sales VALUES (1)")
	ctx, cancel := context.WithCancel(t.Context())
	commit := inBackground(ctx, db, chosen.Prefix("COMMIT"))
	<-held.Matched()
	cancel()
	require.ErrorIs(t, <-commit, context.Canceled)
	assert.Zero(t, scan[int](t, db, sales), "other connections go on")

	held.Release()
	assert.Equal(t, 1, scan[int](t, direct, sales+" FOR UPDATE"))
}

func TestFreezeHoldsQueriesAndNewConnections(t *testing.T) {
	p, db, direct := newProxied(t)
	fresh, err := sql.Open("mysql", p.DSN())
	require.NoError(t, err)
	defer fresh.Close()

	p.Freeze()
	p.Freeze()
	sent := p.Record(t, Every())
	insert := inBackground(t.Context(), db, "INSERT INTO sales VALUES (1)")
	sent.Await(1)
	ctx, cancel := context.WithTimeout(t.Context(), glance)
	defer cancel()
	require.ErrorIs(t, fresh.PingContext(ctx), context.DeadlineExceeded)
	assert.Zero(t, scan[int](t, direct, sales))

	p.Thaw()
	p.Thaw()
	require.NoError(t, <-insert)
	require.NoError(t, fresh.PingContext(t.Context()))
}

func TestFreezeHoldsReplies(t *testing.T) {
	p, db, direct := newProxied(t)
	blocker, err := direct.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = blocker.ExecContext(t.Context(), "INSERT INTO sales VALUES (1)")
	require.NoError(t, err)
	insert := inBackground(t.Context(), db, "INSERT INTO sales VALUES (1)")
	await(t, direct, "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'")

	p.Freeze()
	require.NoError(t, blocker.Rollback())
	await(t, direct, sales)
	require.Never(t, func() bool { return len(insert) > 0 }, glance, tick)
	p.Thaw()
	require.NoError(t, <-insert)
}

// await waits until query counts one row.
func await(t *testing.T, db *sql.DB, query string) {
	t.Helper()
	require.Eventually(t, func() bool {
		var n int
		return db.QueryRowContext(t.Context(), query).Scan(&n) == nil && n == 1
	}, Patience, tick)
}

func TestDropConnections(t *testing.T) {
	p, db, direct := newProxied(t)
	run(t, db, "BEGIN; INSERT INTO sales VALUES (1)")
	p.Freeze()
	sent := p.Record(t, Every())
	commit := inBackground(t.Context(), db, "COMMIT")
	sent.Await(1)

	p.DropConnections()
	require.ErrorIs(t, <-commit, mysql.ErrInvalidConn)
	assert.Zero(t, scan[int](t, direct, sales+" FOR UPDATE"))
	p.Thaw()
	assert.Zero(t, scan[int](t, db, sales))
}

func TestLongResults(t *testing.T) {
	p, db, _ := newProxied(t)
	p.Advance(time.Second)
	text := strings.Repeat("ticket ", 100_000)
	assert.Equal(t, text, scan[string](t, db, "SELECT '"+text+"'"))
}
