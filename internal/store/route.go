package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/shard"
)

// stockRows are the rows that a batch may choose from.
type stockRows struct {
	byResource map[string][]shard.Row
	known      knownBy
}

// A knownBy says how a batch knows what its stock rows hold.
type knownBy uint8

const (
	bySnapshot   knownBy = iota // they were read without a lock
	byLock                      // they were read under lock
	byAssumption                // they were not read
)

// A rowChange is a batch's change to one resource, with its rows chosen.
type rowChange struct {
	event    *event.Event
	resource string
	take     bool
	parts    []shard.Row // the units to take from each row, or to give to one
	// expected is an SQL expression for what the row of a take holds if no other batch has changed it. It is
	// used only to count the row's conflicts, and never fails the write.
	expected fragment
}

func (c rowChange) fellBack() bool { return len(c.parts) > 1 }

// snapshotRows returns the snapshot's rows of each changed resource. It leaves out the locked rows, unless the
// others hold too little for the take.
func (p *Part) snapshotRows() stockRows {
	rows := stockRows{byResource: make(map[string][]shard.Row, len(p.Writes.Stock))}
	for _, c := range p.Writes.Stock {
		rows.byResource[c.Resource] = p.Snapshot.Unlocked(c.Resource)
		if shard.Total(rows.byResource[c.Resource]) < -c.Units {
			rows.byResource[c.Resource] = p.Snapshot.Stock[c.Resource]
		}
	}
	return rows
}

// lockStock locks and reads all rows of the changed resources. It leaves out any row whose
// fence is not the event's.
func lockStock(ctx context.Context, conn *sql.Conn, p *Part) (stockRows, error) {
	found := stockRows{byResource: make(map[string][]shard.Row, len(p.Writes.Stock)), known: byLock}
	rows, err := conn.QueryContext(tag.PurchaseLockStock.On(ctx), lockStockSQL(p.Event.ID, p.Writes.Stock))
	if err != nil {
		return found, err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			id    string
			row   shard.Row
			fence int64
		)
		if err := rows.Scan(&id, &row.No, &row.Units, &fence); err != nil {
			return found, err
		}
		if fence == p.Event.Fence {
			found.byResource[id] = append(found.byResource[id], row)
		}
	}
	return found, rows.Err()
}

// choose picks the rows for each of the batch's changes.
func (p *Part) choose(from stockRows) ([]rowChange, error) {
	chosen := make([]rowChange, len(p.Writes.Stock))
	for i, c := range p.Writes.Stock {
		rows := from.byResource[c.Resource]
		change := rowChange{event: p.Event, resource: c.Resource, take: c.Units <= 0, expected: noConflictSQL}
		switch {
		case from.known == byLock && len(rows) == 0:
			return nil, fmt.Errorf("%w: the settings of %q changed", ErrConflict, c.Resource)
		case c.Units >= 0:
			change.parts = []shard.Row{{No: p.anyOrdinaryRow(c.Resource, rows), Units: c.Units}}
		default:
			var ok bool
			if change.parts, ok = c.Route(rows, p.Snapshot.Rand); !ok {
				return nil, fmt.Errorf("%w: %q ran short", ErrConflict, c.Resource)
			}
			change.expected = from.expected(rows, change.parts)
		}
		chosen[i], p.FellBack = change, p.FellBack || change.fellBack()
	}
	return chosen, nil
}

func (s stockRows) expected(rows, parts []shard.Row) fragment {
	switch {
	case s.known == byLock: // Only a batch that has lost a race locks all rows.
		return conflictSQL
	case s.known == byAssumption, len(parts) > 1:
		return noConflictSQL
	}
	return intLiteral(rows[slices.IndexFunc(rows, func(row shard.Row) bool { return row.No == parts[0].No })].Units)
}

// anyOrdinaryRow picks a row to give units back to, if possible one that is not locked. If the rows
// were not read, it trusts the cached shard count, because a row that is gone shows in the write's row count.
func (p *Part) anyOrdinaryRow(resource string, rows []shard.Row) int {
	if ordinary, _, _ := event.SplitShare(rows); len(ordinary) > 0 {
		return ordinary[p.Snapshot.Rand.IntN(len(ordinary))].No
	}
	count := p.Event.ShardCount(resource)
	first := p.Snapshot.Rand.IntN(count)
	for i := range count {
		if no := (first + i) % count; !p.Snapshot.Locked[sale.StockRow{Resource: resource, No: no}] {
			return no
		}
	}
	return first
}

// LockedRows returns the stock rows of an event that another transaction has locked at this moment.
func (s *Store) LockedRows(ctx context.Context, eventID string) (map[sale.StockRow]bool, error) {
	const query = "SELECT resource_id AS resource, row_no AS no FROM stock FORCE INDEX (PRIMARY) WHERE event_id = ?"
	var all, free []sale.StockRow
	tx := s.write.as(ctx, tag.PurchaseFindLocks)
	if err := tx.Raw(query, eventID).Scan(&all).Error; err != nil {
		return nil, classify(err)
	}
	if err := tx.Raw(query+" FOR UPDATE SKIP LOCKED", eventID).Scan(&free).Error; err != nil {
		return nil, classify(err)
	}
	rows := make(map[sale.StockRow]bool, len(all))
	for _, row := range all {
		rows[row] = true
	}
	for _, row := range free {
		delete(rows, row)
	}
	return rows, nil
}
