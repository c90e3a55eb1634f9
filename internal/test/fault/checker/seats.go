package checker

import (
	"slices"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A tenure is the time for which one order had a seat.
type tenure struct {
	order        string
	taken, given window
}

// A seatRefusal is a call that was told that one of some seats was taken.
type seatRefusal struct {
	*history.Call
	seats history.SeatList
}

// checkSeats makes sure that no seat had two orders at once, and that a seat which was refused may have had one.
func (c *check) checkSeats() {
	if !c.event.Seated {
		return
	}
	tenures := make(map[string][]tenure) // by seat
	for _, o := range c.orders {
		c.addTenures(o, tenures)
	}
	for seat, all := range tenures {
		c.Feats[SeatResale] += len(all) - 1
		for i, a := range all {
			for _, b := range all[:i] {
				if a.taken.to < b.given.from && b.taken.to < a.given.from {
					c.fail(TwoOwners, "%s and %s both had seat %s at %s", a.order, b.order, seat, max(a.taken.to, b.taken.to))
				}
			}
		}
	}
	for _, r := range c.seatRefusals {
		overlaps := func(t tenure) bool { return t.taken.from <= r.End && r.Start <= t.given.to }
		if !slices.ContainsFunc(r.seats.All(), func(seat string) bool { return slices.ContainsFunc(tenures[seat], overlaps) }) {
			c.fail(FalseRefusal, "%s, when all of %s were free", r.Call, r.seats)
		}
	}
}

// kept returns the seats that a version holds or owns.
func kept(v history.Version) history.SeatList {
	if v.Kept()[history.Seat] == 0 {
		return ""
	}
	return v.Seats
}

func (c *check) addTenures(o *order, tenures map[string][]tenure) {
	for n := 1; n < len(o.changes); n++ {
		old, next := o.changes[n-1], o.changes[n]
		moved := slices.ContainsFunc(o.calls, func(call *history.Call) bool {
			return call.MoveTo != "" && makes(call.Request, old.Version, next.Version)
		})
		if moved {
			c.Feats[SeatMove]++
		}
		stays := !moved && old.Items == next.Items && old.Returned == next.Returned && old.Seats != ""
		if int64(len(kept(next.Version).All())) != next.Kept()[history.Seat] || stays && old.Seats != next.Seats {
			c.fail(Torn, "the seats of %s don't follow from its basket, or from %s", next.Version, old.Version)
		}
		for _, seat := range kept(next.Version).Without(kept(old.Version)).All() {
			tenures[seat] = append(tenures[seat], tenure{o.id, next.window, window{never, never}})
		}
		for _, seat := range kept(old.Version).Without(kept(next.Version)).All() {
			if next.WrittenOff == old.WrittenOff { // A seat that is written off stays taken.
				tenures[seat][len(tenures[seat])-1].given = next.window
			}
		}
	}
}
