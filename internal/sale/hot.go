package sale

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stockshard/stockshard/shard"
)

// A hot ticket keeps a share of its stock on a row of its own, and Redis accepts orders
// against a copy of that row's count. To the rules the share is a row like any other:
// they judge by the sum, and only say which row an order should take from first.

// ShareRow is the number of the share's row. It comes after every ordinary row.
const ShareRow = maxShardCount

const defaultSharePercent = 90

// Accepted is the state of an order that only Redis knows of. It is never stored.
const Accepted State = "ACCEPTED"

// A Share is the stock that Redis may accept orders for.
type Share struct {
	Ticket string
	Units  int64
}

// HasHot reports whether any ticket is marked hot.
func (s *Settings) HasHot() bool {
	return slices.ContainsFunc(s.Tickets, func(t Ticket) bool { return t.Hot })
}

// Shares returns what Redis may accept of each hot ticket, given a snapshot of all
// stock. It reports false if a hot ticket has no share yet.
func (e *Event) Shares(s *Snapshot) (shares []Share, complete bool) {
	totals, complete := s.Totals(), true
	for i := range e.Tickets {
		t := &e.Tickets[i]
		if !t.Hot {
			continue
		}
		_, share, found := SplitShare(s.Stock[t.ID])
		allowed, _ := t.available(func(id string) int64 { return totals[id] }) // pools may allow less
		shares, complete = append(shares, Share{t.ID, min(share, allowed)}), complete && found
	}
	return shares, complete
}

// SplitShare parts a resource's rows into the ordinary ones and the share's units.
func SplitShare(rows []shard.Row) (ordinary []shard.Row, share int64, found bool) {
	if n := len(rows) - 1; n >= 0 && rows[n].No == ShareRow {
		return rows[:n], rows[n].Units, true
	}
	return rows, 0, false
}

// Route chooses the rows for a take. Orders that Redis accepted take from the share
// first, and all others from ordinary rows first, but each goes on to the other: it
// reports false only if all rows together hold too little.
func (c StockChange) Route(rows []shard.Row, rng *rand.Rand) (parts []shard.Row, ok bool) {
	units := -c.Units
	ordinary, share, _ := SplitShare(rows)
	fromShare := min(share, units, max(c.FromShare, units-shard.Total(ordinary)))
	if units > fromShare {
		if parts, ok = shard.Take(ordinary, units-fromShare, rng); !ok {
			return nil, false
		}
	}
	if fromShare > 0 {
		parts = append(parts, shard.Row{No: ShareRow, Units: fromShare})
	}
	return parts, true
}

// Acceptable reports whether Redis may be asked to take an order, and the most of its
// ticket that one user may have, or 0. Any other order goes to MySQL, which is the
// only one to refuse.
func (e *Event) Acceptable(c *Submit, now time.Time) (limit int64, ok bool) {
	t := e.tickets[c.Items[0].Ticket]
	if len(c.Items) != 1 || t == nil || !t.Hot || e.checkOpen(c.Items, now) != nil || e.checkOrderSize(c.Items) != nil {
		return 0, false
	}
	tighten := func(n int64) {
		if n > 0 {
			limit = min(n, cmp.Or(limit, n))
		}
	}
	for _, n := range e.limits(c.User, t) {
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
		CheckKey("reservation_id", c.ID), CheckKey("user_id", c.User), itemsErr,
		CheckTTL("hold_ttl", c.HoldTTL), CheckTTL("wait_ttl", c.WaitTTL), CheckWaitTTL(c.WaitTTL, c.SellAtOnce),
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
		return refuse(NoSuchEvent(d.event.ID))
	}
	outcome := c.Reserve.decide(d, r)
	refusal, _ := outcome.Err.(*Error) //nolint:errorlint // the rules never wrap
	switch {
	case r != nil:
		return outcome
	case outcome.Reservation != nil:
		d.tally.preferShare(c.Items)
		return outcome
	case refusal == nil:
		return outcome
	case c.WaitTTL > 0 && refusal.Reason.passes():
		return Outcome{Next: &Submit{Reserve: c.Reserve, WaitTTL: c.WaitTTL}}
	}
	return d.save(c.stored(Rejected, refusal.Reason))
}

func (c *Reserve) stored(state State, reason Reason) *Reservation {
	return &Reservation{ID: c.ID, User: c.User, Items: c.Items, SellAtOnce: c.SellAtOnce, State: state, Reason: reason}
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

// OpenShares gives each hot ticket that lacks one its share.
func (d *Draft) OpenShares() error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	for _, t := range d.Tickets {
		if _, open := d.Shares[t.ID]; t.Hot && !open {
			d.Shares[t.ID] = t.shareOf(d.Stock[t.ID])
			d.note("ticket %s: moved %d of %d to its hot share", t.ID, d.Shares[t.ID], d.Stock[t.ID])
		}
	}
	return nil
}

// Cool turns every hot mark off, which returns the shares to ordinary rows.
func (d *Draft) Cool(why string) error {
	if err := d.CheckLive(); err != nil {
		return err
	}
	for i := range d.Tickets {
		if t := &d.Tickets[i]; t.Hot {
			t.Hot, d.Fenced = false, true
			d.note("ticket %s: hot: true -> false, because %s", t.ID, why)
		}
	}
	return nil
}

// SettleShares brings the shares in line with a change, given the event and its stock
// as they were before. A share is cut again if its stock or its percentage changed.
func (d *Draft) SettleShares(before *Settings, stock map[string]int64) {
	maps.DeleteFunc(d.Shares, func(id string, _ int64) bool { return !cmp.Or(d.ticket(id), &Ticket{}).Hot })
	for id := range d.Shares {
		t := d.ticket(id)
		if d.Stock[id] != stock[id] || t.SharePercent != cmp.Or(before.ticket(id), &Ticket{}).SharePercent {
			d.Shares[id] = t.shareOf(d.Stock[id])
		}
	}
	d.WasHot = d.WasHot || d.HasHot()
}

func (t *Ticket) shareOf(units int64) int64 {
	return units * cmp.Or(t.SharePercent, defaultSharePercent) / 100
}
