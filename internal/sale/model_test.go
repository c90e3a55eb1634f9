package sale_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// The model sells one order at a time, straight from the contract. It shares no code
// with the rules, and keeps no stock or allowances: it counts orders when it needs them.
type model struct {
	event.Settings
	now    time.Time
	orders map[string]*order
	daily  dailyState
}

// The model knows one pool, and one daily ticket with a fixed calendar.
const (
	poolID      = "pool"
	dailyID     = "daily"
	releaseDays = 4
)

var firstRelease = time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)

// dailyState numbers the releases from 1.
type dailyState struct {
	steps, day, lastClosed int
	released, lapsed       int64
}

type lines = map[string]int64

type order struct {
	user            string
	asked, kept     lines
	atOnce          bool
	state           sale.State
	day             int
	start, deadline time.Time
	returns         map[string]lines // as requested, so empty for all
}

// The model's answers that are no refusal.
const (
	done     reason.Reason = ""
	replayed reason.Reason = "replayed"
)

func linesOf(b sale.Basket) lines {
	l := make(lines)
	for _, item := range b {
		l[item.Ticket] = item.Quantity
	}
	return l
}

func find(s event.Settings, id string) *event.Ticket {
	if i := slices.IndexFunc(s.Tickets, func(t event.Ticket) bool { return t.ID == id }); i >= 0 {
		return &s.Tickets[i]
	}
	return nil
}

// units returns what some tickets take from a ticket's own stock, or from the pool.
func (m *model) units(l lines, resource string) (n int64) {
	for id, quantity := range l {
		if t := find(m.Settings, id); t != nil && resource == poolID && len(t.Draws) > 0 {
			n += quantity * t.Draws[0].Units
		}
	}
	return n + l[resource]
}

func (m *model) taken(resource string, match func(*order) bool) (n int64) {
	for _, o := range m.orders {
		if (o.state == sale.Held || o.state == sale.Confirmed) && (match == nil || match(o)) {
			n += m.units(o.kept, resource)
		}
	}
	return n
}

func (m *model) balance(id string) audit.Balance {
	b := audit.Balance{ID: id, Held: m.taken(id, func(o *order) bool { return o.state == sale.Held })}
	b.Sold = m.taken(id, nil) - b.Held
	switch t := find(m.Settings, id); {
	case id == poolID:
		b.Released = m.Pools[0].Capacity
	case id == dailyID:
		b.Released, b.Lapsed = m.daily.released, m.daily.lapsed
	case t.Capacity != nil:
		b.Released = *t.Capacity
	default:
		b.Released = b.Held + b.Sold + m.balance(poolID).Available/t.Draws[0].Units
	}
	b.Available = b.Released - b.Held - b.Sold - b.Lapsed
	return b
}

func (m *model) moveTo(now time.Time) {
	m.now = now
	t, d := find(m.Settings, dailyID), &m.daily
	for t != nil && d.steps <= releaseDays && !now.Before(firstRelease.AddDate(0, 0, d.steps)) {
		if !t.Daily.CarryOver {
			d.lapsed, d.lastClosed = d.lapsed+m.balance(dailyID).Available, d.day
		} else if d.steps == releaseDays {
			return
		}
		d.steps++
		if d.steps <= releaseDays {
			d.day, d.released = d.steps, d.released+t.Daily.Quantity
		}
	}
}

func (m *model) apply(next event.Settings) reason.Reason {
	if next.Pools[0].Capacity < m.taken(poolID, nil) ||
		slices.ContainsFunc(next.Tickets, func(t event.Ticket) bool { return t.Capacity != nil && *t.Capacity < m.taken(t.ID, nil) }) {
		return reason.CapacityBelowTaken
	}
	if slices.ContainsFunc(m.Tickets, func(t event.Ticket) bool { return find(next, t.ID) == nil && m.taken(t.ID, nil) > 0 }) {
		return reason.TicketHasSales
	}
	m.Settings = next
	if find(next, dailyID) == nil {
		m.daily = dailyState{}
	}
	m.moveTo(m.now)
	return done
}

func (m *model) do(command sale.Command) reason.Reason {
	o := m.orders[command.Keys()[0].ID]
	switch c := command.(type) {
	case *sale.Reserve:
		return m.reserve(o, c)
	case sale.ReturnTickets:
		return m.giveBack(o, c.ID, linesOf(c.Items))
	case sale.Expire:
		return done
	case sale.Cancel:
		if o == nil && c.AllowMissing {
			m.orders[c.ID] = &order{state: sale.Cancelled}
			return done
		}
	}
	if o == nil {
		return reason.ReservationNotFound
	}
	refusal := map[sale.State]reason.Reason{
		sale.Expired: reason.HoldExpired, sale.Cancelled: reason.AlreadyCancelled,
		sale.Confirmed: reason.AlreadyConfirmed, sale.Returned: reason.AlreadyConfirmed,
	}[o.state]
	switch c := command.(type) {
	case sale.Confirm:
		if o.state == sale.Expired && c.Reacquire {
			refusal = cmp.Or(m.unknown(o.asked), m.room(o.user, o.asked))
			if refusal == done {
				o.day = m.daily.day
			}
		}
		if refusal == done {
			o.state = sale.Confirmed
		}
		if refusal == reason.AlreadyConfirmed {
			return done
		}
	case sale.Cancel:
		if refusal != reason.AlreadyConfirmed {
			m.end(o, sale.Cancelled)
			return done
		}
	case sale.Extend:
		if until := m.holdUntil(o, c.HoldTTL); refusal == done && until.After(o.deadline) {
			o.deadline = until
		}
	}
	return refusal
}

func (m *model) holdUntil(o *order, ttl time.Duration) time.Time {
	return m.now.Add(min(cmp.Or(ttl, m.HoldTTL), m.MaxHoldTTL-m.now.Sub(o.start)))
}

func (m *model) unknown(l lines) reason.Reason {
	for id := range l {
		if find(m.Settings, id) == nil {
			return reason.TicketNotFound
		}
	}
	return done
}

func (m *model) reserve(o *order, c *sale.Reserve) reason.Reason {
	asked := linesOf(c.Items)
	switch {
	case o != nil && o.user == c.User && o.atOnce == c.SellAtOnce && maps.Equal(o.asked, asked):
		return replayed
	case m.unknown(asked) != done:
		return reason.TicketNotFound
	case o != nil && o.user == "":
		return reason.AlreadyCancelled
	case o != nil:
		return reason.IDReused
	case asked[dailyID] > 0 && m.daily.day == 0:
		return reason.SaleNotStarted
	case !m.SaleEnd.IsZero() && !m.now.Before(m.SaleEnd):
		return reason.SaleEnded
	case m.Paused:
		return reason.SalePaused
	case slices.ContainsFunc(m.Tickets, func(t event.Ticket) bool { return over(asked[t.ID], 0, t.MaxPerOrder) }):
		return reason.OrderLimit
	}
	if refusal := m.room(c.User, asked); refusal != done {
		return refusal
	}
	o = &order{
		user: c.User, asked: asked, kept: maps.Clone(asked), atOnce: c.SellAtOnce,
		state: sale.Held, day: m.daily.day, start: m.now, returns: make(map[string]lines),
	}
	o.deadline = m.holdUntil(o, c.HoldTTL)
	if c.SellAtOnce {
		o.state = sale.Confirmed
	}
	m.orders[c.ID] = o
	return done
}

func over(asked, has, limit int64) bool { return asked > 0 && limit > 0 && asked+has > limit }

func (m *model) room(user string, asked lines) reason.Reason {
	var allAsked, allHas int64
	for _, t := range m.Tickets {
		has := m.taken(t.ID, func(o *order) bool { return o.user == user })
		today := m.taken(t.ID, func(o *order) bool { return o.user == user && o.day == m.daily.day })
		if over(asked[t.ID], has, t.PerUserLimit) || (t.Daily != nil && over(asked[t.ID], today, t.Daily.PerUserLimit)) {
			return reason.UserLimit
		}
		if !t.Exempt {
			allAsked, allHas = allAsked+asked[t.ID], allHas+has
		}
	}
	if over(allAsked, allHas, m.PerUserLimit) {
		return reason.UserLimit
	}
	for _, id := range append(slices.Collect(maps.Keys(asked)), poolID) {
		if m.units(asked, id) > m.balance(id).Available {
			return reason.SoldOut
		}
	}
	return done
}

func (m *model) end(o *order, state sale.State) {
	if o.state == sale.Held {
		m.lapse(o, o.kept)
	}
	o.state = state
}

func (m *model) lapse(o *order, back lines) {
	if o.day <= m.daily.lastClosed {
		m.daily.lapsed += back[dailyID]
	}
}

func (m *model) giveBack(o *order, id string, asked lines) reason.Reason {
	earlier, seen := cmp.Or(o, &order{}).returns[id]
	switch {
	case seen && maps.Equal(earlier, asked):
		return replayed
	case m.unknown(asked) != done:
		return reason.TicketNotFound
	case o == nil:
		return reason.ReservationNotFound
	case seen:
		return reason.IDReused
	case o.state == sale.Returned:
		return reason.ReturnExceedsSold
	case o.state != sale.Confirmed:
		return reason.NotConfirmed
	}
	for ticket, n := range asked {
		if n > o.kept[ticket] {
			return reason.ReturnExceedsSold
		}
	}
	o.returns[id] = asked
	if len(asked) == 0 {
		asked = maps.Clone(o.kept)
	}
	m.lapse(o, asked)
	for ticket, n := range asked {
		o.kept[ticket] -= n
		if o.kept[ticket] == 0 {
			delete(o.kept, ticket)
		}
	}
	if len(o.kept) == 0 {
		o.state = sale.Returned
	}
	return done
}
