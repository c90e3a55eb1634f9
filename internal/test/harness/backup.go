package harness

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
)

// tables are those that hold an event's data.
var tables = []string{
	"events", "stock", "reservations", "allowances", "ticket_returns", "queue", "waited_for", "changes", "feeds", "ledger", "history",
	"holder_allowances", "amendments", "serials", "check_ins", "access_codes", "code_allowances", "adjustments", "seats", "consumers",
}

// Backup copies the data, which must be at rest. Calling restore puts the copy back in one
// transaction, so the replicas lose all that came after it with no error to tell them.
func (c *Cluster) Backup() (restore func()) {
	c.T.Helper()
	copies := make(map[string][][]any)
	for _, table := range tables {
		copies[table] = c.rowsOf(table)
	}
	return func() {
		c.T.Helper()
		tx, err := c.DB.BeginTx(c.T.Context(), nil)
		require.NoError(c.T, err)
		defer func() { _ = tx.Rollback() }() // This does nothing after the commit.
		for _, table := range tables {
			_, err := tx.Exec("DELETE FROM " + table)
			require.NoError(c.T, err)
			for _, row := range copies[table] {
				_, err := tx.Exec("INSERT INTO "+table+" VALUES (?"+strings.Repeat(", ?", len(row)-1)+")", row...)
				require.NoError(c.T, err)
			}
		}
		require.NoError(c.T, tx.Commit())
	}
}

func (c *Cluster) rowsOf(table string) (all [][]any) {
	c.T.Helper()
	rows, err := c.DB.QueryContext(c.T.Context(), "SELECT * FROM "+table)
	require.NoError(c.T, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(c.T, err)
	for rows.Next() {
		row, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		require.NoError(c.T, rows.Scan(targets...))
		all = append(all, row)
	}
	require.NoError(c.T, rows.Err())
	return all
}

// TablesWith lists the tables that have some text anywhere in them.
func (c *Cluster) TablesWith(text string) (found []string) {
	c.T.Helper()
	for _, table := range c.Column("SHOW TABLES") {
		if strings.Contains(fmt.Sprintf("%s", c.rowsOf(table)), text) {
			found = append(found, table)
		}
	}
	return found
}
