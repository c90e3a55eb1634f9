package rival

import (
	"context"
	"database/sql"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/stockshard/stockshard/shard"
)

var _ = register(Design{
	Name:    "optimistic",
	Summary: "an optimistic update after reading all 32 rows",
	Rows:    32,
	Pools:   []int{4, 8, 16, 32},
	open: func(_ context.Context, db *DB, _ Config) (seller, error) {
		return optimistic{inPlace{db}}, nil
	},
})

type optimistic struct{ inPlace }

// sell takes two round trips for each attempt. If the row has changed since it was read,
// the update takes it below zero and fails, so COMMIT can be sent in the same packet.
func (p optimistic) sell(ctx context.Context, o *Order) error {
	return p.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		for range maxAttempts {
			rows, err := readStock(ctx, conn, o, "")
			if err != nil {
				return err
			}
			if rows = slices.DeleteFunc(rows, func(r shard.Row) bool { return r.Units < o.Units }); len(rows) == 0 {
				break
			}
			seen := rows[rand.IntN(len(rows))]
			err = new(script).add("BEGIN").record(o).add(
				"UPDATE stock SET remaining = remaining - IF(remaining = ?, ?, ?) WHERE event_id = ? AND resource_id = ? AND row_no = ?",
				seen.Units, o.Units, math.MaxInt64, o.Event, o.Ticket, seen.No,
			).add("COMMIT").run(ctx, conn)
			if errorNumber(err) != erUnsignedOverflow {
				return err
			}
			if err := new(script).add("ROLLBACK").run(ctx, conn); err != nil {
				return err
			}
		}
		return sellFromAnyRows(ctx, conn, o)
	})
}
