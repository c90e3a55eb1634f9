package live

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/metrics"
)

type stockKey struct{ event, resource string }

// A move is when a resource's stock was last seen to change, and to what.
type move struct {
	left int64
	at   time.Time
}

// sellingFirst returns the stock of events for the metrics, which have room for only so many. It begins with the stock that has
// changed most recently. Stock that has not been seen to change comes in the order of its events, any that has sold first.
func (v *View) sellingFirst(events []*event.Event, o *overview) (lines []metrics.Stock) {
	moves := make(map[stockKey]move, len(v.moves))
	for _, e := range events {
		var untouched []metrics.Stock
		for id := range e.Resources() {
			key, line := stockKey{e.ID, id}, metrics.Stock{Event: e.ID, Resource: id, Remaining: o.counts[e.ID].Left[id]}
			last, seen := v.moves[key]
			if seen && last.left != line.Remaining {
				last.at = o.readTime
			}
			moves[key] = move{line.Remaining, last.at}
			if line.Remaining < capacityOf(e, id, o.counts[e.ID]) {
				lines = append(lines, line)
			} else {
				untouched = append(untouched, line)
			}
		}
		lines = append(lines, untouched...)
	}
	v.moves = moves
	slices.SortStableFunc(lines, func(a, b metrics.Stock) int {
		return moves[stockKey{b.Event, b.Resource}].at.Compare(moves[stockKey{a.Event, a.Resource}].at)
	})
	return lines
}

// Stock returns the stock for the metrics. It returns no lines while the database can't be read.
func (v *View) Stock() (lines []metrics.Stock, partial bool) {
	o, err := v.overview.get(v.life, v.life)
	if err != nil {
		return nil, true
	}
	return o.stock, o.partial
}
