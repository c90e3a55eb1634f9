package store

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
)

// stockRows are the rows that a batch may choose from.
type stockRows struct {
	byResource map[string][]shard.Row
	locked     bool // if not, they are as the snapshot had them
}

// A rowChange is a batch's change to one resource, with its rows chosen.
type rowChange struct {
	resource string
	take     bool
	parts    []shard.Row // the units to take from each row, or to give to one
	// locked says that the rows were chosen while they were locked. Otherwise, seen is what the
	// first of them held in the snapshot.
	locked bool
	seen   int64
}

func (c rowChange) fellBack() bool { return len(c.parts) > 1 }

// choose picks the rows for each of a batch's changes.
func (s stockRows) choose(e *event.Event, changes []sale.StockChange, rng *rand.Rand) ([]rowChange, error) {
	chosen := make([]rowChange, 0, len(changes))
	for _, c := range changes {
		rows := s.byResource[c.Resource]
		switch {
		case s.locked && len(rows) == 0:
			return nil, fmt.Errorf("%w: the settings of %q changed", ErrConflict, c.Resource)
		case c.Units > 0:
			part := shard.Row{No: anyOrdinaryRow(rows, e.ShardCount(c.Resource), rng), Units: c.Units}
			chosen = append(chosen, rowChange{resource: c.Resource, parts: []shard.Row{part}})
		case c.Units < 0:
			parts, ok := c.Route(rows, rng)
			if !ok {
				return nil, fmt.Errorf("%w: %q ran short", ErrConflict, c.Resource)
			}
			first := rows[slices.IndexFunc(rows, func(row shard.Row) bool { return row.No == parts[0].No })]
			chosen = append(chosen, rowChange{resource: c.Resource, take: true, parts: parts, locked: s.locked, seen: first.Units})
		}
	}
	return chosen, nil
}

// anyOrdinaryRow picks a row to give units back to. If the rows were not read, it trusts the
// cached shard count, because a row that is gone shows in the write's row count.
func anyOrdinaryRow(rows []shard.Row, shardCount int, rng *rand.Rand) int {
	if ordinary, _, _ := event.SplitShare(rows); len(ordinary) > 0 {
		return ordinary[rng.IntN(len(ordinary))].No
	}
	return rng.IntN(shardCount)
}
