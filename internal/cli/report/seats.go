package report

import (
	"fmt"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// The marks of seats.
const (
	freeSeat    = '.'
	heldSeat    = 'h'
	soldSeat    = '#'
	blockedSeat = 'x'
)

// Seats draws a line for each row, with a space for each aisle.
func Seats(rows []*stockshardv1.SeatRowState) string {
	t, counts := newTable("ROW", "NUMBERS", "SEATS"), make(map[byte]int)
	var numbers, marks []string
	for i, row := range rows {
		part := make([]byte, row.GetLast()-row.GetFirst()+1)
		for j := range part {
			part[j] = markOf(row, j)
			counts[part[j]]++
		}
		numbers, marks = append(numbers, fmt.Sprintf("%d-%d", row.GetFirst(), row.GetLast())), append(marks, string(part))
		if i+1 == len(rows) || rows[i+1].GetName() != row.GetName() {
			t.add(row.GetName(), strings.Join(numbers, " "), strings.Join(marks, " "))
			numbers, marks = nil, nil
		}
	}
	return t.String() + fmt.Sprintf("\n%d free (%c), %d held (%c), %d sold (%c), %d blocked (%c)\n",
		counts[freeSeat], freeSeat, counts[heldSeat], heldSeat, counts[soldSeat], soldSeat, counts[blockedSeat], blockedSeat)
}

func markOf(row *stockshardv1.SeatRowState, i int) byte {
	has := func(bitmap []byte) bool { return i/8 < len(bitmap) && bitmap[i/8]>>(i%8)&1 == 1 }
	switch {
	case has(row.GetFree()):
		return freeSeat
	case has(row.GetHeld()):
		return heldSeat
	case has(row.GetBlocked()):
		return blockedSeat
	}
	return soldSeat
}
