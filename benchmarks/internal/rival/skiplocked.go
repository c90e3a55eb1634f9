package rival

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
)

var _ = register(Design{
	Name:       "skip-locked",
	Summary:    "a row per unit, claimed with SKIP LOCKED",
	Rows:       1,
	Pools:      []int{16, 32, 64},
	RowPerUnit: true,
	open:       openSkipLocked,
})

// A span is the range of a ticket's unit numbers. It includes first and excludes end.
type span struct{ first, end int64 }

type skipLocked struct {
	db    *DB
	spans map[ticket]span
}

func openSkipLocked(ctx context.Context, db *DB, _ Config) (seller, error) {
	stock, err := db.withdraw(ctx)
	if err != nil {
		return nil, err
	}
	s, total := skipLocked{db, make(map[ticket]span)}, int64(0)
	for t, units := range stock {
		s.spans[t] = span{total, total + units}
		total += units
	}
	fill := new(script).add("CREATE TABLE units (unit_no BIGINT PRIMARY KEY)").add("INSERT INTO units VALUES (0)")
	for n := int64(1); n < total; n *= 2 {
		fill.add("INSERT INTO units SELECT unit_no + ? FROM units WHERE unit_no < ?", n, total-n)
	}
	return s, db.with(ctx, fill.run)
}

// sell starts its search at a random unit. A search from the first unit would step over
// every row that others have locked, or deleted and not yet purged.
func (s skipLocked) sell(ctx context.Context, o *Order) error {
	all := s.spans[o.ticket()]
	err := s.claim(ctx, o, span{all.first + rand.Int64N(max(1, all.end-all.first)), all.end}, " SKIP LOCKED")
	if errors.Is(err, errSoldOut) { // the units may only be locked, or lie before the starting point
		err = s.claim(ctx, o, all, "")
	}
	return err
}

// claim locks free units within from and deletes them, in two round trips.
func (s skipLocked) claim(ctx context.Context, o *Order, from span, skipping string) error {
	return s.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		units, err := new(script).add("BEGIN").record(o).
			add("SELECT unit_no FROM units WHERE unit_no >= ? AND unit_no < ? ORDER BY unit_no LIMIT ? FOR UPDATE"+skipping,
				from.first, from.end, o.Units).
			query(ctx, conn)
		if err != nil {
			return err
		}
		if int64(len(units)) < o.Units {
			return errSoldOut
		}
		list := make([]string, len(units))
		for i, unit := range units {
			list[i] = strconv.FormatInt(unit, 10)
		}
		return new(script).add("DELETE FROM units WHERE unit_no IN ("+strings.Join(list, ",")+")").add("COMMIT").run(ctx, conn)
	})
}

func (s skipLocked) close(ctx context.Context) error {
	for t, span := range s.spans {
		var left int64
		row := s.db.pool.QueryRowContext(ctx, "SELECT COUNT(*) FROM units WHERE unit_no >= ? AND unit_no < ?", span.first, span.end)
		if err := row.Scan(&left); err != nil {
			return err
		}
		if err := s.db.deposit(ctx, t, left); err != nil {
			return err
		}
	}
	return nil
}
