package rival

import (
	"context"
	"errors"
)

// A ticket names one ticket of one event.
type ticket struct{ event, id string }

func (o *Order) ticket() ticket { return ticket{o.Event, o.Ticket} }

// withdraw empties the stock table, for a design that keeps stock elsewhere, and returns
// what it held. Nothing else may be selling.
func (db *DB) withdraw(ctx context.Context) (map[ticket]int64, error) {
	rows, err := db.pool.QueryContext(ctx, "SELECT event_id, resource_id, SUM(remaining) FROM stock GROUP BY event_id, resource_id")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	stock := make(map[ticket]int64)
	for rows.Next() {
		var (
			t     ticket
			units int64
		)
		if err := rows.Scan(&t.event, &t.id, &units); err != nil {
			return nil, err
		}
		stock[t] = units
	}
	_, err = db.pool.ExecContext(ctx, "UPDATE stock SET remaining = 0")
	return stock, errors.Join(rows.Err(), err)
}

// deposit puts what is left of a ticket back in the stock table.
func (db *DB) deposit(ctx context.Context, t ticket, units int64) error {
	_, err := db.pool.ExecContext(ctx, "UPDATE stock SET remaining = ? WHERE event_id = ? AND resource_id = ? AND row_no = 0",
		units, t.event, t.id)
	return err
}
