package connect

import (
	"context"
	"database/sql"
)

// Show returns the rows of a SHOW statement, with NULL as empty text.
func Show(ctx context.Context, db *sql.DB, what string) (table [][]string, err error) {
	rows, err := db.QueryContext(ctx, "SHOW "+what)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new(sql.NullString)
	}
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			row[i] = cell.(*sql.NullString).String
		}
		table = append(table, row)
	}
	return table, rows.Err()
}

// IsOn reports whether a server variable has a value that means true.
func IsOn(value string) bool { return value != "" && value != "0" && value != "OFF" }
