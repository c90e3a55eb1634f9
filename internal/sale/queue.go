package sale

import (
	"math"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

const (
	maxWaitTTL = 366 * 24 * time.Hour

	// Positions are microseconds since 1970. Shuffled ones are drawn from below all those.
	shuffledPositions = 1 << 48
)

// QueueScope is the scope of the allowance that counts a user's queued orders.
const QueueScope = "~queue"

// CheckWaitTTL checks how long an order asks to wait.
func CheckWaitTTL(ttl time.Duration, sellAtOnce bool) error {
	switch {
	case ttl > maxWaitTTL:
		return reason.Invalid("wait_ttl", "is %s; the most is 366 days", event.FormatDuration(ttl))
	case ttl > 0 && sellAtOnce:
		return reason.Invalid("wait_ttl", "can't be used with confirm: a waiter is offered a hold, to confirm once the buyer has paid")
	}
	return nil
}

// Submit stores an order in the line. It takes no stock.
type Submit struct {
	Reserve
	WaitTTL time.Duration
}

func (*Submit) Lane() Lane { return Queues }

func (c *Submit) reads(_ *event.Event, q *Query) {
	q.Users, q.Line, q.Depth = append(q.Users, c.User), true, true
}

func (c *Submit) decide(d *decider, r *Reservation) Outcome {
	if r != nil {
		return c.repeat(d.event, r)
	}
	if err := checkTickets(d.event, c.Items); err != nil {
		return refuse(err)
	}
	if d.checkRoom(c.User, withBatch) != nil {
		if err := d.checkRoom(c.User, snapshotOnly); err != nil {
			return refuse(err)
		}
		return Outcome{Next: c, AfterCommit: true}
	}

	order := &Reservation{ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL, State: Queued, Deadline: noWaitDeadline}
	if c.WaitTTL > 0 && d.worthWaiting(c.User, c.Items) {
		order.Deadline = d.Now.Add(c.WaitTTL).Truncate(time.Microsecond)
	}
	if c.WaitTTL > 0 && shuffles(d.event, c.Items, d.Now) {
		order.Position = 1 + d.Rand.Int64N(shuffledPositions)
	} else {
		order.Position = max(d.end(), d.Now.UnixMicro()) + int64(len(d.writes.Joined))
	}
	outcome := d.save(order)
	d.writes.Joined = append(d.writes.Joined, order.Spot())
	d.tally.claim(claim{AllowanceKey: QueueAllowance(c.User), taken: 1, limit: d.event.UserQueueBound()})
	return outcome
}

// QueueAllowance names the count of a user's queued orders.
func QueueAllowance(user string) AllowanceKey { return AllowanceKey{User: user, Scope: QueueScope} }

// checkRoom says why the line can't take another of user's orders. Nothing guards
// the event's bound, which would take a hot row, so concurrent batches can pass it.
func (d *decider) checkRoom(user string, v view) *reason.Error {
	depth := d.Depth
	if v == withBatch {
		depth += int64(len(d.writes.Joined))
	}
	var err *reason.Error
	mine := d.tally.used(user, v, func(k AllowanceKey) bool { return k.Scope == QueueScope })
	if limit := d.event.UserQueueBound(); mine >= limit {
		err = reason.Errorf(reason.QueueFull, "this user has reached the limit of %d in line; wait for an order, or cancel one", limit).
			With("scope", "user").WithCount("limit", limit)
	} else if limit := d.event.QueueBound(); depth >= limit {
		err = reason.Errorf(reason.QueueFull, "the event's line is full at %d orders; try again later", limit).
			With("scope", "event").WithCount("limit", limit)
	} else {
		return nil
	}
	err.Wait = time.Second
	return err
}

// worthWaiting reports whether only stock or the opening is in an order's way. If
// not, it gets its refusal at its first turn rather than when stock comes.
func (d *decider) worthWaiting(user string, items Basket) bool {
	if err := checkOpen(d.event, items, d.Now); err != nil && err.Reason != reason.SaleNotStarted {
		return false
	}
	// A release that is due starts the daily limits afresh.
	return checkOrderSize(d.event, items) == nil && (d.event.ReleaseDue(d.Now) || d.tally.checkLimits(user, items, snapshotOnly) == nil)
}

// shuffles reports whether an order sent now gets a random position.
func shuffles(e *event.Event, items Basket, now time.Time) bool {
	if !e.Shuffle || checkTickets(e, items) != nil {
		return false
	}
	err := checkOpen(e, items, now)
	return err != nil && err.Reason == reason.SaleNotStarted
}

// leave takes a queued order out of the line.
func (d *decider) leave(r *Reservation) {
	d.writes.Left = append(d.writes.Left, r.Spot())
	d.tally.claim(claim{AllowanceKey: QueueAllowance(r.User), given: 1})
}

// serve gives a queued order its turn, under the same rules as a [Reserve].
type serve struct{ Nominee }

func (c serve) Reservation() string            { return c.Spot.Reservation }
func (c serve) Buyer() string                  { return c.User }
func (serve) Lane() Lane                       { return Serves }
func (c serve) reads(e *event.Event, q *Query) { q.addTake(e, c.User, c.Items) }

func (c serve) decide(d *decider, r *Reservation) Outcome {
	if r == nil || r.State != Queued || r.User != c.User || !r.Items.sameOrder(c.Items) {
		return unchanged(r) // another replica got there first
	}
	order := *r
	order.Deadline = d.Now // unless it gets a hold
	outcome := d.place(&order, r.Position)
	refusal, _ := outcome.Err.(*reason.Error) //nolint:errorlint // the rules never wrap
	switch {
	case outcome.Next != nil:
		if d.tally.check(r.User, r.Items, withBatch) == nil {
			// It only awaits an earlier order's turn, and later ones must await its own.
			d.rivals = append(d.rivals, rival{demandOf(d.event, r.Items), r.Position})
		}
		return unchanged(r)
	case refusal == nil:
	case r.Waits() && d.Now.Before(r.Deadline) && temporary(refusal.Reason) && !hopeless(d.event, r.Items, d.Now):
		return unchanged(r)
	default:
		order.State, order.Reason = Rejected, refusal.Reason
		outcome = d.save(&order)
	}
	d.leave(r)
	return outcome
}

// temporary reports whether a refusal is one that a waiter sits out.
func temporary(r reason.Reason) bool {
	return r == reason.SoldOut || r == reason.SaleNotStarted || r == reason.SalePaused
}

// Drain asks for the line to be served, until a turn changes nothing.
type Drain struct{}

func (Drain) Reservation() string        { return "" }
func (Drain) Buyer() string              { return "" }
func (Drain) Lane() Lane                 { return Serves }
func (Drain) reads(*event.Event, *Query) {}

func (c Drain) decide(d *decider, _ *Reservation) Outcome {
	if d.Turn == nil || !d.writes.Empty() {
		return Outcome{Next: c, AfterCommit: !d.writes.Empty()}
	}
	return Outcome{}
}

// inLine is a direct order that found others ahead of it. It keeps the position that
// it had then, so later arrivals can't hold it back.
type inLine struct {
	Command
	position int64
}

func (inLine) Lane() Lane { return Serves }

// positionOf returns where a command stands: behind everyone, unless it is in line.
func positionOf(c Command) int64 {
	if c, ok := c.(inLine); ok {
		return c.position
	}
	return math.MaxInt64
}
