// Package shard is the arithmetic of stock that is split over rows: how to split
// it, and which rows a purchase takes from. It does no I/O.
package shard

import "math/rand/v2"

// A Row holds part of a stock. In the result of [Take], Units is the part taken.
type Row struct {
	No    int
	Units int64
}

// Split spreads total units over rows 0 to n-1, as evenly as whole units allow.
// It needs total >= 0 and n >= 1.
func Split(total int64, n int) []Row {
	each, extra := total/int64(n), int(total%int64(n))
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = Row{No: i, Units: each}
		if i < extra {
			rows[i].Units++
		}
	}
	return rows
}

// Total returns the units in all rows together.
func Total(rows []Row) int64 {
	var total int64
	for _, row := range rows {
		total += row.Units
	}
	return total
}

// Take chooses where to take a positive number of units from. It picks at random
// among the rows that suffice alone, and falls back to several rows only when
// there is none. It reports false only if all rows together hold too little.
//
// The parts keep the order of rows, so sorted rows give a sorted lock order.
func Take(rows []Row, units int64, rng *rand.Rand) (parts []Row, ok bool) {
	if no, ok := route(rows, units, rng); ok {
		return []Row{{No: no, Units: units}}, true
	}
	if Total(rows) < units {
		return nil, false
	}
	return gather(rows, units, rng), true
}

func route(rows []Row, units int64, rng *rand.Rand) (no int, ok bool) {
	candidates := 0
	for _, row := range rows {
		if row.Units < units {
			continue
		}
		candidates++
		if rng.IntN(candidates) == 0 {
			no = row.No
		}
	}
	return no, candidates > 0
}

// gather empties neighbouring rows, from a random start, until it has enough units. Taking the
// fullest first would send every concurrent writer to the same rows.
func gather(rows []Row, units int64, rng *rand.Rand) []Row {
	drain := func(rows []Row) (parts []Row) {
		for _, row := range rows {
			if n := min(row.Units, units); n > 0 {
				parts = append(parts, Row{No: row.No, Units: n})
				units -= n
			}
		}
		return parts
	}
	start := rng.IntN(len(rows))
	tail := drain(rows[start:])
	return append(drain(rows[:start]), tail...)
}
