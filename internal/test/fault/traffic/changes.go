package traffic

import (
	"context"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// This file has the requests that change an order's tickets. They leave passes alone, so that all of an order's passes
// are from one release.

// part returns one ticket that an order has, if it has any but passes, and its serial if it has one.
func (c *caller) part(v history.Version) (b history.Basket, serial string) {
	for _, t := range c.rand.Perm(int(history.Pass)) {
		if v.Kept()[t] == 0 {
			continue
		}
		b[t] = 1
		if boxes := v.Boxes.Live(); history.Ticket(t) == history.Box && len(boxes) > 0 {
			serial = boxes[c.rand.IntN(len(boxes))].Serial
		}
		break
	}
	return b, serial
}

// amendment adds a ticket, swaps one for another, or moves to another seat.
func (c *caller) amendment(v history.Version, id string) history.Request {
	r := history.Request{RPC: history.Amend, Order: v.Order, ChangeID: id}
	if to := c.chooseSeats(1); v.Seats != "" && to.Without(v.Seats) != "" && c.oneIn(2) {
		r.Items[history.Seat], r.Remove[history.Seat], r.Seats, r.MoveTo = 1, 1, someSeats(v, 1), to
		return r
	}
	added := c.rand.IntN(int(history.Pass))
	if !c.oneIn(3) {
		r.Remove, r.Serial = c.part(v)
		r.Seats = someSeats(v, r.Remove[history.Seat])
	}
	if r.Remove[added] == 0 {
		r.Items[added] = 1
	}
	return r
}

// amend returns the latest version that it has seen.
func (c *caller) amend(ctx context.Context, v history.Version, id string) history.Version {
	r := c.amendment(v, id)
	if c.oneIn(3 * c.calm) {
		return later(v, c.race(ctx, r, r))
	}
	return later(v, c.do(ctx, r).Reply)
}

func later(a, b history.Version) history.Version {
	if b.Number > a.Number {
		return b
	}
	return a
}

// changeSale amends a sale, passes a ticket on or checks one in. Often, that races another such request, or a void.
func (c *caller) changeSale(ctx context.Context, v history.Version) history.Version {
	part, serial := c.part(v)
	if part == (history.Basket{}) {
		return c.amend(ctx, v, "sold")
	}
	draw := func(id string) history.Request {
		switch kind := c.rand.IntN(4); {
		case kind >= 2 && serial != "":
			return history.Request{RPC: history.CheckIn, Order: v.Order, ChangeID: id, Serial: serial}
		case kind%2 == 0:
			return history.Request{
				RPC: history.Transfer, Order: v.Order, ChangeID: id, User: c.user(id), Items: part, Serial: serial,
				Seats: someSeats(v, part[history.Seat]),
			}
		}
		return c.amendment(v, id)
	}
	first, second := draw(v.Order+"-a"), draw(v.Order+"-b")
	if c.oneIn(4 + c.calm) {
		second = history.Request{RPC: history.VoidOrders, Order: v.Order}
	}
	switch c.rand.IntN(1 + 2*c.calm) {
	case 0:
		return later(v, c.race(ctx, first, first))
	case 1:
		return later(v, c.race(ctx, first, second))
	}
	return later(later(v, c.do(ctx, first).Reply), c.do(ctx, second).Reply)
}

// disarm makes sure that a lost attempt at a request can no longer take effect.
func (c *caller) disarm(ctx context.Context, r history.Request) {
	cancel := history.Request{RPC: history.Cancel, Order: r.Order, AllowMissing: true}
	if r.RPC == history.Transfer {
		cancel.Order = r.ChangeID
	}
	if call, _ := c.repeat(ctx, cancel, c.sendOrder, false); r.RPC == history.Amend && call.Outcome == history.AlreadyConfirmed {
		c.repeat(ctx, history.Request{RPC: history.ReturnTickets, Order: r.Order, ChangeID: "disarm", WriteOff: true}, c.sendOrder, false)
	}
}
