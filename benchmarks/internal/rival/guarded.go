package rival

import (
	"context"
	"database/sql"
	"math/rand/v2"

	"github.com/stockshard/stockshard/shard"
)

// Guarded is the design that stockshard would be without group commit.
var Guarded = register(Design{
	Name:    "guarded",
	Summary: "a transaction per purchase on 32 random guarded rows",
	Rows:    32,
	Pools:   []int{16, 32, 64, 128},
	open:    openGuarded,
})

var _ = register(Design{
	Name:    "one-row",
	Summary: "a transaction per purchase on one guarded row",
	Rows:    1,
	Pools:   []int{2, 4, 16},
	open:    openGuarded,
})

type guarded struct{ inPlace }

func openGuarded(_ context.Context, db *DB, _ Config) (seller, error) {
	return guarded{inPlace{db}}, nil
}

// sell takes one round trip, and locks the stock row last. COMMIT can be sent in the
// same packet for two reasons: a broken constraint fails its statement, which skips the
// rest, and nothing reshards the stock while a rival runs.
func (g guarded) sell(ctx context.Context, o *Order) error {
	err := g.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error {
		row := shard.Row{No: rand.IntN(o.Rows), Units: o.Units}
		return new(script).add("BEGIN").record(o).debit(o, row).add("COMMIT").run(ctx, conn)
	})
	if errorNumber(err) != erUnsignedOverflow {
		return err
	}
	return g.db.with(ctx, func(ctx context.Context, conn *sql.Conn) error { return sellFromAnyRows(ctx, conn, o) })
}

// sellFromAnyRows is used when the random row has too little stock. It reads all rows,
// because one short row doesn't mean that the ticket is sold out.
func sellFromAnyRows(ctx context.Context, conn *sql.Conn, o *Order) error {
	if err := new(script).add("BEGIN").record(o).run(ctx, conn); err != nil {
		return err
	}
	rows, err := readStock(ctx, conn, o, " FOR UPDATE")
	if err != nil {
		return err
	}
	parts, ok := shard.Take(rows, o.Units, rand.New(rand.NewPCG(rand.Uint64(), 0)))
	if !ok {
		return errSoldOut
	}
	return new(script).debit(o, parts...).add("COMMIT").run(ctx, conn)
}
