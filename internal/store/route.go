package store

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/shard"
)

// A router turns a batch's stock changes into writes to rows.
type router struct {
	event    *event.Event
	seen     map[string][]shard.Row // from the snapshot, or as locked
	locked   bool
	rng      *rand.Rand
	fellBack bool
}

// globalSource is the runtime's generator, which is safe for concurrent use.
type globalSource struct{}

func (globalSource) Uint64() uint64 { return rand.Uint64() }

// cancelsOut reports whether a change would write no row, and so meet no fence.
func cancelsOut(changes []sale.StockChange) bool {
	return slices.ContainsFunc(changes, func(c sale.StockChange) bool { return c.Units == 0 })
}

// lock reads and locks all rows of the changed resources. It comes after the
// batch's other writes, to keep the lock order.
func (r *router) lock(ctx context.Context, conn *sql.Conn, changes []sale.StockChange) error {
	var s statement
	s.sql("SELECT resource_id, row_no, remaining, fence FROM stock FORCE INDEX (PRIMARY) WHERE event_id = ").
		str(r.event.ID).sql(" AND resource_id IN (")
	for i, c := range changes {
		s.comma(i).str(c.Resource)
	}
	rows, err := conn.QueryContext(tag.PurchaseLockStock.On(ctx), s.sql(") ORDER BY resource_id, row_no FOR UPDATE").String())
	if err != nil {
		return err
	}
	defer rows.Close()

	r.seen, r.locked = make(map[string][]shard.Row, len(changes)), true
	for rows.Next() {
		var (
			id    string
			row   shard.Row
			fence int64
		)
		if err := rows.Scan(&id, &row.No, &row.Units, &fence); err != nil {
			return err
		}
		if fence == r.event.Fence {
			r.seen[id] = append(r.seen[id], row)
		}
	}
	return rows.Err()
}

func (r *router) write(sc *script, changes []sale.StockChange) error {
	for _, c := range changes {
		rows := r.seen[c.Resource]
		switch {
		case r.locked && len(rows) == 0:
			return fmt.Errorf("%w: the settings of %q changed", ErrConflict, c.Resource)
		case c.Units > 0:
			r.credit(sc, c, rows)
		case c.Units < 0:
			parts, ok := c.Route(rows, r.rng)
			if !ok {
				return fmt.Errorf("%w: %q ran short", ErrConflict, c.Resource)
			}
			r.debit(sc, c.Resource, rows, parts)
		}
	}
	return nil
}

// credit gives units to any ordinary row. Unless the rows were read, it trusts the cached
// shard count: a row that is gone shows in the row count.
func (r *router) credit(sc *script, c sale.StockChange, rows []shard.Row) {
	no := r.rng.IntN(r.event.ShardCount(c.Resource))
	if ordinary, _, _ := event.SplitShare(rows); len(ordinary) > 0 {
		no = ordinary[r.rng.IntN(len(ordinary))].No
	}
	s := sc.next(expectation{1, ErrStockMoved}).sql("UPDATE stock FORCE INDEX (PRIMARY) SET remaining = remaining + ").int(c.Units)
	r.where(s, c.Resource, []shard.Row{{No: no}})
}

// debit takes parts from their rows. The column is unsigned, so a row that has run
// short fails the statement. The same write keeps the counters that DBAs see.
func (r *router) debit(sc *script, resource string, rows, parts []shard.Row) {
	fellBack := len(parts) > 1
	r.fellBack = r.fellBack || fellBack
	s := sc.next(expectation{len(parts), ErrStockMoved}).
		sql("UPDATE stock FORCE INDEX (PRIMARY) SET takes = takes + 1, fallbacks = fallbacks + ").bool(fellBack).
		sql(", conflicts = conflicts + ")
	if r.locked || fellBack {
		s.bool(r.locked)
	} else {
		seen := rows[slices.IndexFunc(rows, func(row shard.Row) bool { return row.No == parts[0].No })]
		s.sql("(remaining <> ").int(seen.Units).sql(")")
	}
	s.sql(", remaining = remaining - CASE row_no")
	for _, part := range parts {
		s.sql(" WHEN ").int(int64(part.No)).sql(" THEN ").int(part.Units)
	}
	r.where(s.sql(" END"), resource, parts)
}

func (r *router) where(s *statement, resource string, rows []shard.Row) {
	s.sql(" WHERE event_id = ").str(r.event.ID).sql(" AND resource_id = ").str(resource).
		sql(" AND fence = ").int(r.event.Fence).sql(" AND row_no IN (")
	for i, row := range rows {
		s.comma(i).int(int64(row.No))
	}
	s.sql(")")
}
