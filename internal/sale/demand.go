package sale

import (
	"math"

	"github.com/stockshard/stockshard/internal/event"
)

// A demand is the units that a basket takes from each resource. The demand of the NoWait subqueue
// is nil, because its orders may want anything.
type demand map[string]int64

func demandOf(e *event.Event, items Basket) demand {
	if len(items) == 0 {
		return nil
	}
	d := make(demand, len(items))
	for _, item := range items {
		if t := e.Ticket(item.Ticket); t != nil {
			origin := e.OriginOf(t, item.Allocation)
			for id, units := range t.Resources {
				d[e.StockFor(id, origin)] += units * item.Quantity
			}
		}
	}
	return d
}

// times returns how many times the demand could be met from the stock that is left.
func (d demand) times(left func(resource string) int64) int64 {
	n := int64(math.MaxInt64)
	for id, units := range d {
		n = min(n, left(id)/units)
	}
	return n
}

// competes reports whether a subqueue's demand may be for the same stock as an order's.
func (d demand) competes(order demand) bool {
	for id := range d {
		if order[id] > 0 {
			return true
		}
	}
	return d == nil
}
