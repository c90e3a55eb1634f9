package sale

import (
	"cmp"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

const (
	maxWaitTTL = 366 * 24 * time.Hour

	// A position is normally a time, in microseconds since 1970. Shuffled positions are random
	// numbers below this one, so they come before all the others.
	shuffledPositions = 1 << 48
)

// CheckWaitTTL checks how long an order asks to wait.
func CheckWaitTTL(ttl time.Duration, sellAtOnce bool, items Basket) error {
	switch {
	case ttl > maxWaitTTL:
		return reason.Invalid("wait_ttl", "is %s; the most is 366 days", event.FormatDuration(ttl))
	case ttl > 0 && slices.ContainsFunc(items, func(item Item) bool { return item.naming()&BySeat != 0 }):
		return reason.Invalid("wait_ttl", "can't be used with chosen seats: a waiter gets the best that are together")
	case ttl > 0 && sellAtOnce:
		return reason.Invalid("wait_ttl",
			"can't be used with confirm: a waiter is offered a hold, to confirm once the buyer has paid")
	}
	return nil
}

// Submit stores an order in the queue. It takes no stock.
type Submit struct {
	Reserve
	WaitTTL time.Duration
}

func (*Submit) Lane() Lane { return QueueLane }

func (c *Submit) reads(_ *event.Event, q *Query) {
	q.QueueEnd, q.QueueLength = true, true
}

func (c *Submit) decide(d *decider) Outcome {
	if r := d.Reservations[c.ID]; r != nil {
		return c.repeat(d.event, r)
	}
	order, err := c.newOrder(d)
	if err = cmp.Or(err, checkBasket(d.event, c.Items)); err != nil {
		return refuse(err)
	}
	if c.WaitTTL > 0 && len(subqueueOf(order.Items)) > maxSubqueueBytes {
		return refuse(reason.Invalid("items", "are too many for an order with wait_ttl; %d lines always fit", MaxPlainLines))
	}
	if d.checkRoom(c.User, withBatch) != nil {
		if err := d.checkRoom(c.User, snapshotOnly); err != nil {
			return refuse(err)
		}
		return Outcome{Next: c, AfterCommit: true} // Only this batch's orders are in the way, and they may yet fail.
	}

	order.State, order.Deadline, order.Change.Kind = Queued, noWaitDeadline, QueuedChange
	if c.WaitTTL > 0 && d.worthWaiting(order) {
		order.Deadline = d.Now.Add(c.WaitTTL).Truncate(time.Microsecond)
	}
	if c.WaitTTL > 0 && shuffles(d.event, order.Items, d.Now) {
		order.Position = 1 + d.Rand.Int64N(shuffledPositions)
	} else {
		order.Position = max(d.endOfQueue(), d.Now.UnixMicro()) + int64(len(d.writes.Enqueued))
	}
	outcome := d.save(order)
	d.writes.Enqueued = append(d.writes.Enqueued, order.QueueEntry())
	queued := QueueAllowance(c.User)
	d.tally.use(queued).room = d.event.UserQueueBound() - d.tally.used(queued, withBatch)
	return outcome
}

// checkRoom says why the queue can't take another of user's orders. The event's bound has no guard,
// because every batch would have to lock the same row. So concurrent batches can exceed it.
func (d *decider) checkRoom(user string, v view) *reason.Error {
	length := d.QueueLength
	if v == withBatch {
		length += int64(len(d.writes.Enqueued))
	}
	var err *reason.Error
	mine := d.tally.used(QueueAllowance(user), v)
	if limit := d.event.UserQueueBound(); mine >= limit {
		err = reason.Errorf(reason.QueueFull, "this user has reached the limit of %d in line; wait for an order, or cancel one", limit).
			With("scope", "user").WithCount("limit", limit)
	} else if limit := d.event.QueueBound(); length >= limit {
		err = reason.Errorf(reason.QueueFull, "the event's line is full at %d orders; try again later", limit).
			With("scope", "event").WithCount("limit", limit)
	} else {
		return nil
	}
	err.Wait = time.Second
	return err
}

// worthWaiting reports whether an order lacks nothing but stock, or the opening of the sale. If
// anything else is in its way, it doesn't become a waiter, and is rejected when the queue is next
// served.
func (d *decider) worthWaiting(order *Reservation) bool {
	if err := checkOpen(d.event, order.Items, d.Now); err != nil && err.Reason != reason.SaleNotStarted {
		return false
	}
	if checkOrderSize(d.event, order.Items) != nil {
		return false
	}
	claim := d.claimOf(false, behindEveryone, d.holding(order))
	_, overLimit := d.tally.checkLimits(claim, snapshotOnly)
	// A release that is due starts the daily limits afresh.
	return d.event.ReleaseDue(d.Now) || overLimit == nil
}

// shuffles reports whether an order sent now gets a random position.
func shuffles(e *event.Event, items Basket, now time.Time) bool {
	if !e.Shuffle || checkTickets(e, items) != nil {
		return false
	}
	err := checkOpen(e, items, now)
	return err != nil && err.Reason == reason.SaleNotStarted
}
