package checker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/history"
)

func choose(order string, seat history.SeatList) history.Request {
	return history.Request{RPC: history.Reserve, Order: order, User: order, Items: seats(1), Seats: seat, Confirm: true}
}

func (s *script) sellSeat(order string, seat history.SeatList) {
	s.change(order, func(v *history.Version) { v.State, v.User, v.Items, v.Seats = history.Confirmed, order, seats(1), seat })
	s.answer(choose(order, seat))
}

// move has order "a" ask for seat A-2, and get the one given.
func (s *script) move(seat history.SeatList) {
	s.change("a", func(v *history.Version) { v.Items, v.Returned, v.Seats = seats(2), seats(1), seat })
	s.answer(history.Request{
		RPC: history.Amend, Order: "a", ChangeID: "move", Items: seats(1), Remove: seats(1), Seats: "A-1", MoveTo: "A-2",
	})
}

func TestSeats(t *testing.T) {
	for name, tc := range map[string]struct {
		broken []checker.Rule
		write  func(*script)
	}{
		"a seat that is refused, returned and sold again": {nil, func(s *script) {
			s.call(choose("b", "A-1"), history.SeatTaken)
			s.change("a", func(v *history.Version) { v.State, v.Returned, v.Seats = history.Returned, seats(1), "" })
			s.answer(giveBack("a"))
			s.sellSeat("b", "A-1")
			s.sellSeat("c", "A-2")
		}},
		"a move that frees a seat": {nil, func(s *script) {
			s.move("A-2")
			s.sellSeat("b", "A-1")
		}},
		"a move to the wrong seat": {[]checker.Rule{checker.WrongReply, checker.Uncaused}, func(s *script) { s.move("A-3") }},
		"a move to a seat that is sold": {[]checker.Rule{checker.TwoOwners}, func(s *script) {
			s.sellSeat("b", "A-2")
			s.move("A-2")
		}},
		"a seat that is sold twice": {[]checker.Rule{checker.TwoOwners}, func(s *script) { s.sellSeat("b", "A-1") }},
		"a free seat that is refused": {[]checker.Rule{checker.FalseRefusal}, func(s *script) {
			s.call(choose("b", "A-2"), history.SeatTaken)
			s.sellSeat("c", "A-2")
		}},
		"a sale with no seat": {[]checker.Rule{checker.Torn}, func(s *script) { s.sellSeat("b", "") }},
	} {
		t.Run(name, func(t *testing.T) {
			_, broken := check(true, func(s *script) {
				s.event.Seated = true
				s.sellSeat("a", "A-1")
				tc.write(s)
			})
			assert.Equal(t, tc.broken, broken)
		})
	}
}
