package sale

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/shard"
)

// Accepted is the state of an order that only Redis knows of. It is never stored.
const Accepted State = "ACCEPTED"

// A Share is the stock that Redis may accept orders for.
type Share struct {
	Ticket string
	Units  int64
}

// Shares returns what Redis may accept of each hot ticket, given a snapshot of all
// stock. It reports false if a hot ticket has no share yet.
func Shares(e *event.Event, s *Snapshot) (shares []Share, complete bool) {
	totals, complete := s.Totals(), true
	for i := range e.Tickets {
		t := &e.Tickets[i]
		if !t.Hot {
			continue
		}
		_, share, found := event.SplitShare(s.Stock[t.ID])
		allowed, _ := t.Available(func(id string) int64 { return totals[id] }) // pools may allow less
		shares, complete = append(shares, Share{t.ID, min(share, allowed)}), complete && found
	}
	return shares, complete
}

// Route chooses the rows for a take. Orders that Redis accepted take from the share
// first, and all others from ordinary rows first, but each goes on to the other: it
// reports false only if all rows together hold too little.
func (c StockChange) Route(rows []shard.Row, rng *rand.Rand) (parts []shard.Row, ok bool) {
	units := -c.Units
	ordinary, share, _ := event.SplitShare(rows)
	fromShare := min(share, units, max(c.FromShare, units-shard.Total(ordinary)))
	if units > fromShare {
		if parts, ok = shard.Take(ordinary, units-fromShare, rng); !ok {
			return nil, false
		}
	}
	if fromShare > 0 {
		parts = append(parts, shard.Row{No: event.ShareRow, Units: fromShare})
	}
	return parts, true
}

// Acceptable reports whether Redis may be asked to take an order, and the most of its
// ticket that one user may have, or 0. Any other order goes to MySQL, which is the
// only one to refuse.
func Acceptable(e *event.Event, c *Submit, now time.Time) (limit int64, ok bool) {
	t := e.Ticket(c.Items[0].Ticket)
	if len(c.Items) != 1 || t == nil || !t.Hot || checkOpen(e, c.Items, now) != nil || checkOrderSize(e, c.Items) != nil {
		return 0, false
	}
	tighten := func(n int64) {
		if n > 0 {
			limit = min(n, cmp.Or(limit, n))
		}
	}
	for _, n := range limitsOf(e, c.User, t) {
		tighten(n)
	}
	if !t.Exempt {
		tighten(e.PerUserLimit)
	}
	return limit, true
}

// Validate checks an order that did not come straight from a caller.
func (c *Submit) Validate() error {
	_, itemsErr := NewBasket(c.Items)
	return cmp.Or(
		reason.CheckKey("reservation_id", c.ID), reason.CheckKey("user_id", c.User), itemsErr,
		event.CheckTTL("hold_ttl", c.HoldTTL), event.CheckTTL("wait_ttl", c.WaitTTL), CheckWaitTTL(c.WaitTTL, c.SellAtOnce),
	)
}

// Land writes an order that Redis accepted. It is a [Reserve] that takes from the
// share, and whose refusal is stored, because its caller has gone.
type Land struct {
	Reserve
	WaitTTL time.Duration
	// Epoch is that of the event that it was accepted for, which may have been replaced.
	Epoch int64
}

func (c *Land) decide(d *decider, r *Reservation) Outcome {
	if c.Epoch != d.event.Epoch {
		return refuse(reason.NoSuchEvent(d.event.ID))
	}
	outcome := c.Reserve.decide(d, r)
	refusal, _ := outcome.Err.(*reason.Error) //nolint:errorlint // the rules never wrap
	switch {
	case r != nil:
		return outcome
	case outcome.Reservation != nil:
		d.tally.preferShare(c.Items)
		return outcome
	case refusal == nil:
		return outcome
	case c.WaitTTL > 0 && temporary(refusal.Reason):
		return Outcome{Next: &Submit{Reserve: c.Reserve, WaitTTL: c.WaitTTL}}
	}
	return d.save(c.stored(Rejected, refusal.Reason))
}

func (c *Reserve) stored(state State, why reason.Reason) *Reservation {
	return &Reservation{ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, State: state, Reason: why}
}

// Withdraw is a [Cancel] of an order that Redis accepted. If the order has not landed,
// it is stored as cancelled, so that it never can.
type Withdraw struct {
	Cancel
	Order Reserve
}

func (c Withdraw) decide(d *decider, r *Reservation) Outcome {
	if r == nil {
		return d.save(c.Order.stored(Cancelled, ""))
	}
	return c.Cancel.decide(d, r)
}

// RefuseAccepted answers a command, other than a [Cancel], on an accepted order.
func RefuseAccepted(c Command, r *Reservation) error {
	if _, ok := c.(ReturnTickets); ok {
		return r.notConfirmed()
	}
	return r.refusal()
}
