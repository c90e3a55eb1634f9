package sale_test

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// This file has the model's commands that place and end orders.

func (m *model) do(command sale.Command) reason.Reason {
	switch c := command.(type) {
	case *sale.Reserve:
		return m.reserve(c)
	case sale.Confirm:
		return m.confirm(c)
	case sale.Cancel:
		return m.cancel(c)
	case sale.Extend:
		return m.extend(c)
	case sale.ReturnTickets:
		return m.giveBack(c)
	case sale.Amend:
		return m.amend(c)
	case sale.Transfer:
		return m.transfer(c)
	case sale.CheckIn:
		return m.checkIn(c)
	case sale.Erase:
		m.erase(c)
	case sale.PurgeOrder:
		if state := m.orders[c.ID].state; state == sale.Expired || state == sale.Cancelled {
			delete(m.orders, c.ID)
		}
	}
	return done
}

// notHeld is the refusal of a command that needs a hold, by the order's state.
var notHeld = map[sale.State]reason.Reason{
	"": reason.ReservationNotFound, sale.Expired: reason.HoldExpired, sale.Cancelled: reason.AlreadyCancelled,
	sale.Confirmed: reason.AlreadyConfirmed, sale.Returned: reason.AlreadyConfirmed,
}

func unitsOf(b sale.Basket) (units []unit) {
	for _, item := range b {
		for i := range int(item.Quantity) {
			u := unit{ticket: item.Ticket}
			if len(item.Issued) > 0 {
				u.holder, u.serial = item.Issued[i].Holder, item.Issued[i].Serial
			}
			units = append(units, u)
		}
	}
	return units
}

// describe lists units in a form that can be compared.
func describe(units []unit) (lines []string) {
	for _, u := range units {
		lines = append(lines, fmt.Sprintf("%s/%s@%s", u.ticket, u.serial, u.holder))
	}
	slices.Sort(lines)
	return lines
}

func same(a, b []unit) bool { return slices.Equal(describe(a), describe(b)) }

func countOf(units []unit, ticket string) (n int64) {
	for _, u := range units {
		if u.ticket == ticket {
			n++
		}
	}
	return n
}

// today returns units as they are when they are taken now.
func (m *model) today(units []unit) []unit {
	units = slices.Clone(units)
	for i := range units {
		if units[i].ticket == dailyID {
			units[i].day = m.daily.day
		}
	}
	return units
}

func (m *model) unknown(units []unit) reason.Reason {
	return refusedIf(reason.TicketNotFound, units, func(u unit) bool { return find(m.Settings, u.ticket) == nil })
}

func refusedIf(refusal reason.Reason, units []unit, match func(unit) bool) reason.Reason {
	if slices.ContainsFunc(units, match) {
		return refusal
	}
	return done
}

// badHolders refuses a holder on a ticket that is not issued, and a ticket under a holder limit that has none.
func (m *model) badHolders(units []unit) reason.Reason {
	return refusedIf(reason.InvalidField, units, func(u unit) bool {
		if u.holder != "" {
			return !find(m.Settings, u.ticket).Issued
		}
		return slices.ContainsFunc(m.limits(), func(l modelLimit) bool { return l.perHolder > 0 && l.covers(u) })
	})
}

// closed says why units can't be ordered now.
func (m *model) closed(units []unit) reason.Reason {
	return cmp.Or(
		refusedIf(reason.SaleNotStarted, units, func(u unit) bool { return u.ticket == dailyID && m.daily.day == 0 }),
		refusedIf(reason.SaleEnded, units, func(unit) bool { return !m.SaleEnd.IsZero() && !m.now.Before(m.SaleEnd) }),
		refusedIf(reason.SalePaused, units, func(unit) bool { return m.Paused }),
	)
}

// tooMany refuses an order that has more of a ticket than before, and more than an order may have.
func (m *model) tooMany(before, after []unit) reason.Reason {
	return refusedIf(reason.OrderLimit, after, func(u unit) bool {
		n, most := countOf(after, u.ticket), find(m.Settings, u.ticket).MaxPerOrder
		return most > 0 && n > most && n > countOf(before, u.ticket)
	})
}

func (m *model) holdUntil(o order, ttl time.Duration) time.Time {
	return m.now.Add(min(cmp.Or(ttl, m.HoldTTL), m.MaxHoldTTL-m.now.Sub(o.start)))
}

func (m *model) reserve(c *sale.Reserve) reason.Reason {
	o, exists := m.orders[c.ID]
	asked := unitsOf(c.Items)
	switch {
	case exists && o.user == c.User && o.atOnce == c.SellAtOnce && o.from == "" && same(o.asked, asked):
		return replayed
	case m.unknown(asked) != done:
		return reason.TicketNotFound
	case exists && o.user == "":
		return reason.AlreadyCancelled
	case exists:
		return reason.IDReused
	case m.badHolders(asked) != done:
		return reason.InvalidField
	}
	if refusal := cmp.Or(m.closed(asked), m.tooMany(nil, asked)); refusal != done && !c.Override {
		return refusal
	}
	o = order{user: c.User, asked: asked, has: m.today(asked), atOnce: c.SellAtOnce, override: c.Override, state: sale.Held, start: m.now}
	o.deadline = m.holdUntil(o, c.HoldTTL)
	if c.SellAtOnce {
		o.state = sale.Confirmed
	}
	next := m.clone()
	next.orders[c.ID] = o
	return m.become(next, c.Override)
}

func (m *model) confirm(c sale.Confirm) reason.Reason {
	o, next := m.orders[c.ID], m.clone()
	switch refusal := notHeld[o.state]; {
	case refusal == reason.AlreadyConfirmed:
		return done
	case refusal == reason.HoldExpired && c.Reacquire:
		if m.unknown(o.has) != done {
			return reason.TicketNotFound
		}
		if m.badHolders(o.has) != done {
			return reason.InvalidField
		}
		o.has = m.today(o.has)
	case refusal != done:
		return refusal
	}
	o.state = sale.Confirmed
	next.orders[c.ID] = o
	return m.become(next, o.override && len(o.amends) == 0)
}

func (m *model) cancel(c sale.Cancel) reason.Reason {
	refusal := notHeld[m.orders[c.ID].state]
	if refusal == reason.AlreadyConfirmed || refusal == reason.ReservationNotFound && !c.AllowMissing {
		return refusal
	}
	m.end(c.ID, sale.Cancelled)
	return done
}

func (m *model) extend(c sale.Extend) reason.Reason {
	o := m.orders[c.ID]
	if until := m.holdUntil(o, c.HoldTTL); o.state == sale.Held && until.After(o.deadline) {
		o.deadline = until
		m.orders[c.ID] = o
	}
	return notHeld[o.state]
}

func (m *model) end(id string, state sale.State) {
	o := m.orders[id]
	if o.state == sale.Held {
		m.lapse(o.has)
	}
	o.state = state
	m.orders[id] = o
}

// lapse counts the daily tickets that come back after their day has closed.
func (m *model) lapse(back []unit) {
	for _, u := range back {
		if u.ticket == dailyID && u.day <= m.daily.lastClosed {
			m.daily.lapsed++
		}
	}
}

func (m *model) erase(c sale.Erase) {
	o, exists := m.orders[c.ID]
	if !exists {
		return
	}
	if sale.User(o.user) == c.Subject {
		o.user = c.Alias
	}
	for _, units := range []*[]unit{&o.has, &o.asked, &o.revoked} {
		*units = slices.Clone(*units)
		for i, u := range *units {
			if sale.Holder(u.holder) == c.Subject {
				(*units)[i].holder = c.Alias
			}
		}
	}
	m.orders[c.ID] = o
}
