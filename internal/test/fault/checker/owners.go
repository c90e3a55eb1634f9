package checker

import (
	"slices"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// This file checks that a transfer is whole, and that a serial has one owner and is admitted once.

// matchTransfers pairs each order that a transfer made with the change by which its tickets left another order. They
// must be one change, so they share a time stamp and a window.
func (c *check) matchTransfers() {
	for _, gift := range c.orders {
		if len(gift.changes) < 2 || gift.changes[1].From == "" {
			continue
		}
		received := &gift.changes[1]
		given := c.findGiver(gift)
		if given == nil {
			c.fail(Torn, "%s came from no transfer of %s", received.Version, received.From)
			continue
		}
		given.window = window{max(given.from, received.from), min(given.to, received.to)}
		if given.from > given.to {
			c.fail(Torn, "callers saw only one of %s and %s, %s", given.Version, received.Version, window{given.to, given.from})
		}
		given.gift, received.window, received.asked = gift, given.window, given.asked
		c.Feats[Gift]++
	}
	for _, o := range c.orders {
		for n := 1; n < len(o.changes); n++ {
			if o.changes[n].Transferred != o.changes[n-1].Transferred && o.changes[n].gift == nil {
				c.fail(Torn, "%s gave tickets that no order received", o.changes[n].Version)
			}
		}
	}
}

func (c *check) findGiver(gift *order) *change {
	received := gift.changes[1]
	giver := c.byID[received.From]
	if giver == nil || received.State != history.Confirmed || !slices.ContainsFunc(giver.calls, func(call *history.Call) bool {
		return call.RPC == history.Transfer && call.ChangeID == gift.id && call.User == received.User && call.Items == received.Items
	}) {
		return nil
	}
	for n := 1; n < len(giver.changes); n++ {
		this, before := &giver.changes[n], giver.changes[n-1]
		if this.gift == nil && this.Updated == received.Updated && this.Transferred.Minus(before.Transferred) == received.Items {
			return this
		}
	}
	return nil
}

func (c *check) checkSerials() {
	owners := make(map[string]string)
	for _, o := range c.orders {
		for n := 1; n < len(o.changes) && c.event.Holders > 0; n++ {
			c.checkBoxes(o.changes[n-1].Version, o.changes[n].Version)
		}
		for _, box := range o.last().Boxes.All() {
			if owner, taken := owners[box.Serial]; taken && box.Serial != "" {
				c.fail(TwoOwners, "%s has a serial of %s", o.last(), owner)
			}
			owners[box.Serial] = o.id
		}
		c.checkAdmissions(o)
	}
}

// checkBoxes makes sure that a version's boxes agree with its basket, and that it has undone nothing about a serial.
func (c *check) checkBoxes(old, next history.Version) {
	sold := next.State == history.Confirmed || next.State == history.Returned
	live := next.Boxes.Live()
	if int64(len(live)) != next.Items.Minus(next.Returned)[history.Box] || slices.ContainsFunc(live, func(box history.IssuedBox) bool {
		return box.Holder != c.event.Holders.Of(next.Order) || (box.Serial != "") != sold
	}) {
		c.fail(Torn, "the boxes of %s don't match its basket, its holder or its state", next)
	}
	for _, was := range old.Boxes.All() {
		switch is := next.Boxes.Find(was.Serial); {
		case was.Serial == "", is == was:
		case is.Serial == "", was.Revoked, is.Uses < was.Uses:
			c.fail(TwoOwners, "%s has lost or revived a serial of %s", next, old)
		case is.Uses > 1, is.Revoked && is.Uses > 0 && next.WrittenOff == old.WrittenOff:
			c.fail(TakenTwice, "%s has admitted or passed on a box that was used in %s", next, old)
		}
	}
}

func (c *check) checkAdmissions(o *order) {
	admitted := make(map[string]*history.Call) // by serial
	for _, call := range o.calls {
		if call.RPC != history.CheckIn || call.Outcome != history.OK {
			continue
		}
		if first := admitted[call.Serial]; first != nil && first.ChangeID != call.ChangeID {
			c.fail(TakenTwice, "both were admitted: %s and %s", first, call)
		}
		admitted[call.Serial] = call
	}
	c.Feats[Admission] += len(admitted)
}
