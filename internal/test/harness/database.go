package harness

import (
	"context"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Exec runs a statement, as a DBA would, and returns how many rows it changed.
func (c *Cluster) Exec(statement string, args ...any) int64 {
	c.T.Helper()
	result, err := c.DB.ExecContext(c.T.Context(), statement, args...)
	require.NoError(c.T, err)
	changed, err := result.RowsAffected()
	require.NoError(c.T, err)
	return changed
}

// Change is Exec for a statement that must change a row.
func (c *Cluster) Change(statement string, args ...any) {
	c.T.Helper()
	require.Positive(c.T, c.Exec(statement, args...), statement)
}

// Count counts rows, such as "queue WHERE position > 3".
func (c *Cluster) Count(rows string) (n int) {
	c.T.Helper()
	require.NoError(c.T, c.DB.QueryRowContext(c.T.Context(), "SELECT COUNT(*) FROM "+rows).Scan(&n))
	return n
}

// AwaitCount waits until [Cluster.Count] would return want.
func (c *Cluster) AwaitCount(want int, rows string) {
	c.T.Helper()
	require.EventuallyWithT(c.T, func(t *assert.CollectT) {
		var n int
		require.NoError(t, c.DB.QueryRowContext(c.T.Context(), "SELECT COUNT(*) FROM "+rows).Scan(&n))
		assert.Equal(t, want, n, rows)
	}, Patience, tick)
}

// Column returns the one column of a query.
func (c *Cluster) Column(query string) (values []string) {
	c.T.Helper()
	rows, err := c.DB.QueryContext(c.T.Context(), query)
	require.NoError(c.T, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(c.T, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(c.T, rows.Err())
	return values
}

// Lock has an outsider lock rows, such as "stock WHERE row_no = 1", until unlock is called or the test ends.
func (c *Cluster) Lock(rows string) (unlock func()) {
	c.T.Helper()
	conn, err := c.DB.Conn(c.T.Context())
	require.NoError(c.T, err)
	unlock = sync.OnceFunc(func() {
		_, err := conn.ExecContext(context.Background(), "ROLLBACK")
		assert.NoError(c.T, err)
		assert.NoError(c.T, conn.Close())
	})
	c.T.Cleanup(unlock)
	for _, statement := range []string{"SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", "SELECT * FROM " + rows + " FOR UPDATE"} {
		_, err := conn.ExecContext(c.T.Context(), statement)
		require.NoError(c.T, err)
	}
	return unlock
}

// LockTable has an outsider lock a table against reads too, as an ALTER TABLE may, until unlock is
// called or the test ends.
func (c *Cluster) LockTable(table string) (unlock func()) {
	c.T.Helper()
	conn, err := c.DB.Conn(c.T.Context())
	require.NoError(c.T, err)
	unlock = sync.OnceFunc(func() {
		_, err := conn.ExecContext(context.Background(), "UNLOCK TABLES")
		assert.NoError(c.T, err)
		assert.NoError(c.T, conn.Close())
	})
	c.T.Cleanup(unlock)
	_, err = conn.ExecContext(c.T.Context(), "LOCK TABLES "+table+" WRITE")
	require.NoError(c.T, err)
	return unlock
}

// RowsRead runs a query, and returns how many rows the database looked at.
func (c *Cluster) RowsRead(query string) int {
	c.T.Helper()
	conn, err := c.DB.Conn(c.T.Context())
	require.NoError(c.T, err)
	defer conn.Close()
	reads := func() (total int) {
		rows, err := conn.QueryContext(c.T.Context(),
			"SHOW SESSION STATUS WHERE variable_name IN ('Handler_read_key', 'Handler_read_next', 'Handler_read_prev')")
		require.NoError(c.T, err)
		defer rows.Close()
		for rows.Next() {
			var name string
			var n int
			require.NoError(c.T, rows.Scan(&name, &n))
			total += n
		}
		require.NoError(c.T, rows.Err())
		return total
	}
	before := reads()
	_, err = conn.ExecContext(c.T.Context(), query)
	require.NoError(c.T, err)
	return reads() - before
}
