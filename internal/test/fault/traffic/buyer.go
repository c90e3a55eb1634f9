package traffic

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
)

const (
	// A buyer may walk away from a short hold, but sees a long one through.
	shortHold = 200 * time.Millisecond
	longHold  = time.Minute
	// longWait is the longest wait_ttl. It is enough for stock to come back, or to be released.
	longWait = time.Second
)

// buy takes one order through its life. Whatever an answer is, the buyer goes on: it is
// for the checker to say whether it was right.
func (c *caller) buy(ctx context.Context, id string) {
	order := history.Request{RPC: history.Reserve, Order: id, User: c.user(id), Items: c.basket(), Confirm: c.oneIn(3)}
	lapses := !order.Confirm && c.oneIn(3*c.calm)
	if lapses {
		order.HoldTTL = c.within(shortHold)
	} else if !order.Confirm {
		order.HoldTTL = longHold
	}
	if queues := c.rand.IntN(100) < c.percentQueued; queues || c.hot && isHot(order.Items) && c.oneIn(2) {
		order.RPC = history.Submit
		if !order.Confirm && (queues || c.oneIn(c.calm)) && !c.oneIn(3) {
			order.WaitTTL = c.within(longWait)
		}
	}

	if c.seated && order.RPC == history.Reserve && c.oneIn(3) {
		order.Seats = c.chooseSeats(order.Items[history.Seat])
	}
	v := c.place(ctx, order)
	// A replica that MySQL keeps waiting may answer ACCEPTED even for an order that is stored.
	for (v.State == history.Queued || v.State == history.Accepted) && wait.For(ctx, c.within(shortHold)) {
		if c.oneIn(5) {
			c.do(ctx, history.Request{RPC: history.Cancel, Order: id})
		}
		v = c.do(ctx, history.Request{RPC: history.GetReservation, Order: id}).Reply
	}
	if v.State == history.Held && c.changes && c.oneIn(4) {
		v = c.amend(ctx, v, "held")
	}
	switch {
	case v.State != history.Held && v.State != history.Expired:
	case lapses:
		v = c.dawdle(ctx, id, order.HoldTTL)
	default:
		v = c.pay(ctx, id)
	}
	if v.State == history.Confirmed && c.changes && c.oneIn(2) {
		v = c.changeSale(ctx, v)
	}
	if v.State == history.Confirmed && c.oneIn(3) {
		c.giveBack(ctx, v)
	}
	if c.oneIn(6) {
		c.stray(ctx, order)
	}
}

// user returns one of a few regulars, who soon reach their limits, or else a newcomer.
func (c *caller) user(order string) string {
	const regulars = 4
	if c.oneIn(c.calm) {
		return fmt.Sprint("regular-", c.upTo(regulars))
	}
	return "buyer-" + order
}

func (c *caller) basket() (b history.Basket) {
	for range c.upTo(2) {
		b[c.rand.IntN(history.Tickets)] += c.upTo(2)
	}
	return b
}

// place makes an order. At times the order races a repeat of itself, another order with its id, or its
// cancellation.
func (c *caller) place(ctx context.Context, order history.Request) history.Version {
	other := order
	switch c.rand.IntN(20 * c.calm) {
	case 0, 1:
	case 2:
		other = history.Request{RPC: history.Cancel, Order: order.Order, AllowMissing: true}
	case 3:
		other.User += "-rival"
	default:
		return c.do(ctx, order).Reply
	}
	return c.race(ctx, order, other)
}

// pay ends a hold one way or the other.
func (c *caller) pay(ctx context.Context, id string) history.Version {
	confirm := history.Request{RPC: history.Confirm, Order: id, Reacquire: c.oneIn(4)}
	cancel := history.Request{RPC: history.Cancel, Order: id, AllowMissing: c.oneIn(2)}
	if c.oneIn(4) {
		c.do(ctx, history.Request{RPC: history.Extend, Order: id, HoldTTL: longHold})
	}
	switch {
	case c.oneIn(6 * c.calm):
		return c.race(ctx, confirm, cancel)
	case c.oneIn(10 * c.calm):
		return c.race(ctx, confirm, history.Request{RPC: history.VoidOrders, Order: id})
	case c.oneIn(3):
		return c.do(ctx, cancel).Reply
	default:
		return c.do(ctx, confirm).Reply
	}
}

// dawdle comes back to a hold at about the time that it expires, or not at all.
func (c *caller) dawdle(ctx context.Context, id string, ttl time.Duration) history.Version {
	if c.oneIn(4) {
		return history.Version{}
	}
	wait.For(ctx, c.within(2*ttl))
	confirm := history.Request{RPC: history.Confirm, Order: id, Reacquire: !c.oneIn(3)}
	switch c.rand.IntN(4) {
	case 0:
		return c.race(ctx, confirm, history.Request{RPC: history.Extend, Order: id, HoldTTL: c.within(shortHold)})
	case 1:
		return c.race(ctx, confirm, confirm)
	default:
		return c.do(ctx, confirm).Reply
	}
}

// giveBack returns some or all of a sale. At times the return races a repeat of itself, or another return.
func (c *caller) giveBack(ctx context.Context, v history.Version) {
	first := history.Request{RPC: history.ReturnTickets, Order: v.Order, ChangeID: "first"}
	for t, n := range v.Items {
		first.Items[t] = c.rand.Int64N(n + 1)
	}
	if c.seated {
		first.Seats = someSeats(v, first.Items[history.Seat])
		first.Items[history.Seat] = int64(len(first.Seats.All()))
	}
	first.WriteOff = c.changes && c.oneIn(4)
	second := first
	switch c.rand.IntN(4 * c.calm) {
	case 0:
	case 1:
		second.ChangeID = "second"
	default:
		c.do(ctx, first)
		return
	}
	c.race(ctx, first, second)
}

// stray makes a call that the order's state may well rule out.
func (c *caller) stray(ctx context.Context, order history.Request) {
	if order.RPC == history.Submit || order.HoldTTL == longHold {
		// If the order was refused, a repeat could succeed, and leave a hold or a queued order that no
		// buyer ends.
		order.RPC = history.GetReservation
	}
	requests := []history.Request{
		order,
		{RPC: history.GetReservation, Order: order.Order},
		{RPC: history.Confirm, Order: order.Order},
		{RPC: history.Cancel, Order: order.Order},
		{RPC: history.Extend, Order: order.Order, HoldTTL: shortHold},
		{RPC: history.ReturnTickets, Order: order.Order, ChangeID: "stray"},
	}
	c.do(ctx, requests[c.rand.IntN(len(requests))])
}

// race makes two requests at once, and returns the later version that they saw.
func (c *caller) race(ctx context.Context, a, b history.Request) history.Version {
	var wg sync.WaitGroup
	var theirs history.Version
	rival := c.fork()
	wg.Go(func() { theirs = rival.do(ctx, b).Reply })
	ours := c.do(ctx, a).Reply
	wg.Wait()
	return later(ours, theirs)
}
