package seat

import (
	"iter"
	"slices"
)

// A run is the free seats from one index to before another, with a taken seat or the end of their row on each side.
type run struct {
	*placedRow
	from, to int
}

// runs yields the runs of free seats from the start of a row to the end of the plan, and then those before that row.
func (p *Plan) runs(free Set, start int) iter.Seq[run] {
	return func(yield func(run) bool) {
		for _, part := range [][2]int{{start, p.size}, {0, start}} {
			for i := free.next(part[0], part[1]); i < part[1]; {
				r := run{placedRow: p.rowOf(i), from: i}
				if r.to = free.nextGap(i, r.end()); !yield(r) {
					return
				}
				i = free.next(r.to, part[1])
			}
		}
	}
}

// A place is where a party could sit.
type place struct {
	first    int
	stranded int // how many free seats would be left with no free neighbour
	rank     int
	offset   int // twice the distance from the row's middle
}

// placeIn returns the best place for n in a run that has room for them.
func (r run) placeIn(n int) (best place) {
	middle := r.start - r.First + (r.ends-n+1)/2
	middle = max(r.from, min(middle, r.to-n))
	// If any place in the run strands nobody, then the best is at most one seat from the most central.
	for first := max(r.from, middle-1); first <= min(middle+1, r.to-n); first++ {
		offset := 2*(first-r.start+r.First) + n - 1 - r.ends
		here := place{first: first, rank: r.rank, offset: max(offset, -offset)}
		for _, beside := range []int{first - r.from, r.to - first - n} {
			if beside == 1 {
				here.stranded++
			}
		}
		if first == max(r.from, middle-1) || here.beats(best) {
			best = here
		}
	}
	return best
}

// beats reports whether p is better than a place that was found before it.
func (p place) beats(earlier place) bool {
	return p.stranded < earlier.stranded || p.stranded == earlier.stranded && p.rank == earlier.rank && p.offset < earlier.offset
}

// Together returns the best n adjacent seats that are free, or nil if there are none. The best leave no single seat
// stranded, then are in the earliest row, and then are nearest to its middle. Rows count from start, which is 0 or the
// result of [Plan.Behind].
func (p *Plan) Together(free Set, n, start int) (seats []int) {
	var best *place
	for r := range p.runs(free, start) {
		if best != nil && best.stranded == 0 && best.rank != r.rank {
			break
		}
		if r.to-r.from >= n {
			if here := r.placeIn(n); best == nil || here.beats(*best) {
				best = &here
			}
		}
	}
	for i := 0; best != nil && i < n; i++ {
		seats = append(seats, best.first+i)
	}
	return seats
}

// Split is [Plan.Together], except that it breaks a party into as few groups as it must.
func (p *Plan) Split(free Set, n, start int) []int {
	seats := p.Together(free, n, start)
	free = slices.Clone(free)
	for len(seats) < n {
		longest := 0
		for r := range p.runs(free, start) {
			longest = max(longest, r.to-r.from)
		}
		if longest == 0 {
			return nil
		}
		for _, i := range p.Together(free, min(longest, n-len(seats)), start) {
			free.Remove(i)
			seats = append(seats, i)
		}
	}
	return seats
}

// Behind returns the first seat of the row at which to start picking. For each rival, it skips whole rows that have at
// least perRival free seats in all. It returns 0 if no row is left.
func (p *Plan) Behind(free Set, rivals, perRival int) (start int) {
	var last *placedRow
	left := 0
	for r := range p.runs(free, 0) {
		if left <= 0 && r.placedRow != last {
			if rivals == 0 {
				return r.start
			}
			rivals, left = rivals-1, perRival
		}
		last, left = r.placedRow, left-(r.to-r.from)
	}
	return 0
}
