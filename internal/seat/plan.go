// Package seat knows which seats are next to each other, and picks the best free ones for a party. It is pure, and knows
// nothing of orders.
package seat

import (
	"slices"
	"sort"
	"strconv"
	"strings"
)

// A Row is seats that are next to each other. An aisle is two rows with one name. Its JSON is a stored format.
type Row struct {
	Name  string `json:"name"`
	First int    `json:"first"`
	Last  int    `json:"last"`
}

// Len returns how many seats the row has.
func (r Row) Len() int { return r.Last - r.First + 1 }

// A Plan numbers the seats of some rows from 0, best row first. A [Set] holds those numbers.
type Plan struct {
	rows   []placedRow
	byName map[string][]*placedRow
	size   int
}

type placedRow struct {
	Row
	start int // the index of its first seat
	// rank is the same for rows with one name that follow each other, which are equally good.
	rank int
	// ends is the sum of the lowest and the highest number under the row's name, and so twice their middle.
	ends int
}

func (r *placedRow) end() int { return r.start + r.Len() }

// NewPlan returns the plan of rows that don't overlap.
func NewPlan(rows []Row) *Plan {
	p := &Plan{rows: make([]placedRow, len(rows)), byName: make(map[string][]*placedRow, len(rows))}
	for i, row := range rows {
		p.rows[i] = placedRow{Row: row, start: p.size, rank: i}
		if i > 0 && rows[i-1].Name == row.Name {
			p.rows[i].rank = p.rows[i-1].rank
		}
		p.byName[row.Name] = append(p.byName[row.Name], &p.rows[i])
		p.size += row.Len()
	}
	for _, parts := range p.byName {
		slices.SortFunc(parts, func(a, b *placedRow) int { return a.First - b.First })
		for _, part := range parts {
			part.ends = parts[0].First + parts[len(parts)-1].Last
		}
	}
	return p
}

// Len returns how many seats the plan has.
func (p *Plan) Len() int { return p.size }

// Rows yields the index of each row's first seat, and the row.
func (p *Plan) Rows(yield func(start int, row Row) bool) {
	for _, row := range p.rows {
		if !yield(row.start, row.Row) {
			return
		}
	}
}

// Index returns the index of a seat such as A-12, if the plan has it.
func (p *Plan) Index(seat string) (int, bool) {
	dash := strings.LastIndexByte(seat, '-')
	number, err := strconv.Atoi(seat[dash+1:])
	if dash < 0 || err != nil || strconv.Itoa(number) != seat[dash+1:] { // A seat has one spelling.
		return 0, false
	}
	return p.find(seat[:dash], number)
}

func (p *Plan) find(name string, number int) (int, bool) {
	parts := p.byName[name]
	i := sort.Search(len(parts), func(i int) bool { return parts[i].Last >= number })
	if i == len(parts) || number < parts[i].First {
		return 0, false
	}
	return parts[i].start + number - parts[i].First, true
}

// Name undoes [Plan.Index].
func (p *Plan) Name(index int) string {
	row := p.rowOf(index)
	return row.Name + "-" + strconv.Itoa(row.First+index-row.start)
}

func (p *Plan) rowOf(index int) *placedRow {
	return &p.rows[sort.Search(len(p.rows), func(i int) bool { return p.rows[i].end() > index })]
}

// All returns the set of all the plan's seats.
func (p *Plan) All() Set {
	all := NewSet(p.size)
	for i := range all {
		all[i] = 1<<min(wordSeats, p.size-i*wordSeats) - 1
	}
	return all
}

// Project returns those of the plan's seats whose names are in a set of another plan.
func (p *Plan) Project(other *Plan, set Set) Set {
	projected := NewSet(p.size)
	if slices.Equal(p.rows, other.rows) {
		copy(projected, set)
		return projected
	}
	for i := set.next(0, other.size); i < other.size; i = set.next(i+1, other.size) {
		row := other.rowOf(i)
		if here, ok := p.find(row.Name, row.First+i-row.start); ok {
			projected.Add(here)
		}
	}
	return projected
}
