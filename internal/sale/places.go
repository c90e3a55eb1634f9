package sale

import (
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Places estimates where orders stand, from one reading of the queue.
type Places struct {
	event     *event.Event
	now       time.Time
	subqueues []subqueuePlaces
}

type subqueuePlaces struct {
	demand    demand
	positions []int64
}

// NewPlaces returns the places in a queue. Each subqueue's positions must be sorted.
func NewPlaces(e *event.Event, now time.Time, positions map[Subqueue][]int64) *Places {
	p := &Places{event: e, now: now}
	for subqueue, list := range positions {
		p.subqueues = append(p.subqueues, subqueuePlaces{demandOf(e, subqueue.basket()), list})
	}
	return p
}

// Len returns how many orders were in the queue.
func (p *Places) Len() (n int) {
	for _, subqueue := range p.subqueues {
		n += len(subqueue.positions)
	}
	return n
}

// Has reports whether an order was in the queue. If it joined later, so may others ahead of it.
func (p *Places) Has(r *Reservation) bool {
	return slices.ContainsFunc(p.subqueues, func(subqueue subqueuePlaces) bool {
		_, listed := slices.BinarySearch(subqueue.positions, r.Position)
		return listed
	})
}

// Of returns 1 plus the number of earlier orders that may want the same stock, or 0 for an order
// that is not queued. Before a shuffled opening, all other orders count as earlier. A buyer who saw
// a true place could cancel and try for a better one.
func (p *Places) Of(r *Reservation) int64 {
	if r.State != Queued {
		return 0
	}
	hidden, order := shuffles(p.event, r.Items, p.now), demandOf(p.event, r.Items)
	var ahead int64
	for _, subqueue := range p.subqueues {
		if !subqueue.demand.competes(order) {
			continue
		}
		n, listed := slices.BinarySearch(subqueue.positions, r.Position)
		if hidden {
			n = len(subqueue.positions)
			if listed {
				n--
			}
		}
		ahead += int64(n)
	}
	return ahead + 1
}
