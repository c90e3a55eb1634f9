package checker_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/fault/checker"
	"github.com/stockshard/stockshard/internal/test/fault/history"
)

func box(serial string, order string) history.IssuedBox {
	return history.IssuedBox{Serial: serial, Holder: history.Holders(1).Of(order)}
}

var oneBox = history.Basket{history.Box: 1}

// change stores the next version of an order.
func (s *script) change(order string, edit func(*history.Version)) {
	v := s.stored[order]
	edit(&v)
	v.Order, v.Number, v.Updated = order, v.Number+1, s.now.Microseconds()
	s.stored[order] = v
	s.event.Feed = append(s.event.Feed, history.Sighting{Version: v, At: time.Hour})
}

// buyBox sells the venue's only box to order "a", with the serial "S".
func (s *script) buyBox() {
	s.event.Holders = 1
	s.change("a", func(v *history.Version) {
		v.State, v.User, v.Items, v.Boxes = history.Confirmed, "ann", oneBox, history.NewBoxes(box("S", "a"))
	})
	s.answer(history.Request{RPC: history.Reserve, Order: "a", User: "ann", Items: oneBox, Confirm: true})
}

func (s *script) giveBox() {
	s.change("a", func(v *history.Version) {
		revoked := v.Boxes.Find("S")
		revoked.Revoked = true
		v.State, v.Returned, v.Transferred, v.Boxes = history.Returned, oneBox, oneBox, history.NewBoxes(revoked)
	})
}

func (s *script) receiveBox(serial string) {
	s.change("b", func(v *history.Version) {
		v.State, v.User, v.From, v.Items, v.Boxes = history.Confirmed, "bob", "a", oneBox, history.NewBoxes(box(serial, "b"))
	})
}

func (s *script) admit() {
	s.change("a", func(v *history.Version) {
		used := v.Boxes.Find("S")
		used.Uses++
		v.Boxes = history.NewBoxes(used)
	})
}

func (s *script) voidBox(writtenOff history.Basket) {
	s.change("a", func(v *history.Version) {
		revoked := v.Boxes.Find("S")
		revoked.Revoked = true
		v.State, v.Returned, v.WrittenOff, v.Boxes = history.Returned, oneBox, writtenOff, history.NewBoxes(revoked)
	})
	s.call(ask(history.VoidOrders, "a"), history.OK)
}

var (
	gift = history.Request{RPC: history.Transfer, Order: "a", ChangeID: "b", User: "bob", Items: oneBox, Serial: "S"}
	swap = history.Request{RPC: history.Amend, Order: "a", ChangeID: "swap", Items: seats(2), Remove: oneBox, Serial: "S"}
)

func scan(id string) history.Request {
	return history.Request{RPC: history.CheckIn, Order: "a", ChangeID: id, Serial: "S"}
}

func swapBox(added int64) func(*history.Version) {
	return func(v *history.Version) {
		revoked := box("S", "a")
		revoked.Revoked = true
		v.Items[history.Seat], v.Returned, v.Boxes = added, oneBox, history.NewBoxes(revoked)
	}
}

func TestChangesToOrders(t *testing.T) {
	for name, tc := range map[string]struct {
		broken checker.Rule // empty for a good history
		write  func(*script)
	}{
		"a transfer": {"", func(s *script) {
			s.giveBox()
			s.receiveBox("T")
			s.answer(gift)
			s.call(scan("late"), history.SerialRevoked)
		}},
		"a swap in a full venue": {"", func(s *script) {
			s.change("a", swapBox(2))
			s.answer(swap)
		}},
		"two gates": {"", func(s *script) {
			s.admit()
			s.answer(scan("first"))
			s.call(scan("second"), history.AlreadyCheckedIn)
			s.answer(scan("first")).Replayed = true
		}},
		"a void that writes off a used box": {"", func(s *script) {
			s.admit()
			s.answer(scan("first"))
			s.voidBox(oneBox)
		}},
		"a void that puts a used box back on sale": {checker.TakenTwice, func(s *script) {
			s.admit()
			s.answer(scan("first"))
			s.voidBox(history.Basket{})
		}},
		"a swap that is refused stock of its own": {checker.FalseRefusal, func(s *script) { s.call(swap, history.SoldOut) }},
		"half a swap": {checker.Uncaused, func(s *script) {
			s.call(swap, history.Unknown)
			s.change("a", swapBox(1))
			s.call(swap, history.SerialRevoked)
		}},
		"a transfer that nobody receives": {checker.Torn, func(s *script) {
			s.giveBox()
			s.answer(gift)
		}},
		"a transfer whose new order comes late": {checker.Torn, func(s *script) {
			s.giveBox()
			s.receiveBox("T")
			s.answer(gift)
			s.call(ask(history.GetReservation, "b"), history.ReservationNotFound)
		}},
		"a transfer that keeps the serial": {checker.TwoOwners, func(s *script) {
			s.giveBox()
			s.receiveBox("S")
			s.answer(gift)
		}},
		"two gates that both admit": {checker.TakenTwice, func(s *script) {
			s.admit()
			s.answer(scan("first"))
			s.answer(scan("second"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			_, broken := check(true, func(s *script) {
				s.buyBox()
				tc.write(s)
			})
			if tc.broken == "" {
				assert.Empty(t, broken)
			} else {
				assert.Contains(t, broken, tc.broken)
			}
		})
	}
}
