package traffic

import (
	"context"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
)

// isHot reports whether Redis may take a basket: it has one ticket, with stock of its own.
func isHot(b history.Basket) bool {
	for _, t := range []history.Ticket{history.Seat, history.Shirt, history.Pass} {
		var alone history.Basket
		alone[t] = b[t]
		if b == alone {
			return true
		}
	}
	return false
}

// settle follows an accepted order until MySQL has a reservation with its id, and returns the call
// that showed it. If Redis has lost the order, it is submitted again or cancelled.
func (c *caller) settle(ctx context.Context, order history.Request) history.Call {
	ask := func(r history.Request) history.Call {
		r.Order = order.Order
		call, _ := c.repeat(ctx, r, c.sendOrder, false)
		return call
	}
	// The pauses grow with the wait, or the polls of a crowd would slow the very work that they wait for.
	for began := time.Now(); time.Since(began) < patience; {
		if !wait.For(ctx, c.within(shortHold)+min(time.Since(began)/2, time.Second)) {
			return history.Call{}
		}
		var call history.Call
		switch c.rand.IntN(8 * c.calm) {
		case 0:
			call = ask(history.Request{RPC: history.Cancel})
		case 1:
			call = ask(order)
		default:
			call = ask(history.Request{RPC: history.GetReservation})
		}
		if call.Outcome == history.ReservationNotFound {
			c.Meter.countForgotten()
			if c.oneIn(3) {
				call = ask(history.Request{RPC: history.Cancel, AllowMissing: true})
			} else {
				call = ask(order)
			}
		}
		if !call.Accepted() {
			return call
		}
	}
	c.fail(fmt.Errorf("order %s was accepted, but not stored within %s", order.Order, patience))
	return history.Call{}
}
