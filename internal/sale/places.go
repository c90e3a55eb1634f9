package sale

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
)

// Places estimates where orders stand, from one reading of the queue. Every watcher asks twice a
// second, so an answer must not cost more for a queue with many different baskets.
type Places struct {
	event     *event.Event
	now       time.Time
	positions []int64 // sorted
	// Bit i stands for the order at positions[i]. wants has the orders that wait for each resource, and
	// wantsAny has the orders that don't wait, whose baskets are not known here.
	wants    map[string]bitset
	wantsAny bitset
}

// NewPlaces returns the places in a queue.
func NewPlaces(e *event.Event, now time.Time, queue []QueueEntry) *Places {
	p := &Places{event: e, now: now, positions: make([]int64, len(queue)), wants: make(map[string]bitset)}
	slices.SortFunc(queue, func(a, b QueueEntry) int { return cmp.Compare(a.Position, b.Position) })
	demands := make(map[Subqueue]demand)
	for i, entry := range queue {
		p.positions[i] = entry.Position
		d, known := demands[entry.Subqueue]
		if !known {
			d = demandOf(e, entry.Subqueue.basket())
			demands[entry.Subqueue] = d
		}
		if d == nil {
			p.wantsAny = p.wantsAny.with(i)
		}
		for id := range d {
			p.wants[id] = p.wants[id].with(i)
		}
	}
	return p
}

// Len returns how many orders were in the queue.
func (p *Places) Len() int { return len(p.positions) }

// Has reports whether an order was in the queue when that was read. If it was not, orders ahead of it may be missing too.
func (p *Places) Has(r *Reservation) bool {
	_, found := slices.BinarySearch(p.positions, r.Position)
	return found
}

// Of returns 1 plus the number of earlier orders that may want the same stock, or 0 for an order
// that is not queued. Before a shuffled opening, all other orders count as earlier. A buyer who saw
// a true place could cancel and try for a better one.
func (p *Places) Of(r *Reservation) int64 {
	if r.State != Queued {
		return 0
	}
	rivals := []bitset{p.wantsAny}
	for id := range demandOf(p.event, r.Items) {
		rivals = append(rivals, p.wants[id])
	}
	earlier, found := slices.BinarySearch(p.positions, r.Position)
	switch {
	case !shuffles(p.event, r.Items, p.now):
		return countInAny(rivals, earlier) + 1
	case found:
		return countInAny(rivals, p.Len())
	}
	return countInAny(rivals, p.Len()) + 1
}

// A bitset is a set of small numbers.
type bitset []uint64

func (b bitset) with(n int) bitset {
	b = append(b, make(bitset, max(0, n/64+1-len(b)))...)
	b[n/64] |= 1 << (n % 64)
	return b
}

// countInAny returns how many of the numbers below limit are in at least one of the sets.
func countInAny(sets []bitset, limit int) (count int64) {
	for i := 0; i*64 < limit; i++ {
		var word uint64
		for _, set := range sets {
			if i < len(set) {
				word |= set[i]
			}
		}
		count += int64(bits.OnesCount64(word << max(0, (i+1)*64-limit)))
	}
	return count
}
