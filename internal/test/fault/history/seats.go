package history

import (
	"slices"
	"strings"
)

// SeatList lists assigned seats. It is sorted text, so that versions and requests can be compared.
type SeatList string

// NewSeatList returns the list of some seats.
func NewSeatList(seats ...string) SeatList {
	return SeatList(strings.Join(slices.Sorted(slices.Values(seats)), " "))
}

// All undoes [NewSeatList].
func (p SeatList) All() []string { return strings.Fields(string(p)) }

// Without returns the seats that are not among the others.
func (p SeatList) Without(others SeatList) SeatList {
	return NewSeatList(slices.DeleteFunc(p.All(), func(seat string) bool { return slices.Contains(others.All(), seat) })...)
}
