package sale_test

import (
	"maps"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// The model carries out one command at a time, straight from the contract. It shares no code with the rules, and
// keeps no stock or allowances. It changes a copy of itself, counts the tickets in that, and keeps it if no rule is broken.
type model struct {
	event.Settings
	now        time.Time
	orders     map[string]order
	daily      dailyState
	writtenOff []unit
	serials    map[sale.Serial]bool    // all that were ever issued
	checkIns   map[string]sale.CheckIn // by id
}

// The model knows one daily ticket, with a fixed calendar.
const (
	dailyID     = "daily"
	releaseDays = 4
)

var firstRelease = time.Date(2027, 3, 1, 10, 0, 0, 0, time.UTC)

// dailyState numbers the releases from 1.
type dailyState struct {
	steps, day, lastClosed int
	released, lapsed       int64
}

// An order's slices are replaced and never changed, so that copies of the model can share them.
type order struct {
	user, from       string
	asked            []unit
	has, passedOn    []unit
	revoked          []unit
	atOnce, override bool
	state            sale.State
	start, deadline  time.Time
	returns, amends  []record
}

// A unit is one ticket.
type unit struct {
	ticket, holder string
	serial         sale.Serial
	day            int      // of a daily ticket
	uses           []string // the pools that it was admitted to, where "" is all
}

// A record is a return or an amendment that was carried out.
type record struct {
	id             string
	added, removed []unit
	all, writeOff  bool
}

// The model's answers that are no refusal.
const (
	done     reason.Reason = ""
	replayed reason.Reason = "replayed"
)

func newModel(now time.Time) *model {
	return &model{now: now, orders: make(map[string]order), serials: make(map[sale.Serial]bool), checkIns: make(map[string]sale.CheckIn)}
}

func (m *model) clone() *model {
	next := *m
	next.orders = maps.Clone(m.orders)
	return &next
}

func (o order) live() bool { return o.state == sale.Held || o.state == sale.Confirmed }

func find(s event.Settings, id string) *event.Ticket {
	if i := slices.IndexFunc(s.Tickets, func(t event.Ticket) bool { return t.ID == id }); i >= 0 {
		return &s.Tickets[i]
	}
	return nil
}

func (m *model) pool(id string) *event.Pool {
	if i := slices.IndexFunc(m.Pools, func(p event.Pool) bool { return p.ID == id }); i >= 0 {
		return &m.Pools[i]
	}
	return nil
}

// takes returns what one ticket takes from its own stock or from a pool.
func (m *model) takes(ticket, resource string) int64 {
	if ticket == resource {
		return 1
	}
	if t := find(m.Settings, ticket); t != nil {
		for _, draw := range t.Draws {
			if draw.Pool == resource {
				return draw.Units
			}
		}
	}
	return 0
}

func (m *model) sum(units []unit, resource string) (n int64) {
	for _, u := range units {
		n += m.takes(u.ticket, resource)
	}
	return n
}

func (m *model) balance(id string) audit.Balance {
	b := audit.Balance{ID: id, Lapsed: m.sum(m.writtenOff, id)}
	for _, o := range m.orders {
		if o.state == sale.Held {
			b.Held += m.sum(o.has, id)
		} else if o.live() {
			b.Sold += m.sum(o.has, id)
		}
	}
	switch t := find(m.Settings, id); {
	case m.pool(id) != nil:
		b.Released = m.pool(id).Capacity
	case id == dailyID:
		b.Released, b.Lapsed = m.daily.released, b.Lapsed+m.daily.lapsed
	case t == nil:
	case t.Capacity != nil:
		b.Released = *t.Capacity
	default:
		b.Released = b.Held + b.Sold + b.Lapsed + m.inPools(t)
	}
	b.Available = b.Released - b.Held - b.Sold - b.Lapsed
	return b
}

// inPools returns how many of a ticket its pools have room for.
func (m *model) inPools(t *event.Ticket) int64 {
	n := int64(1 << 40)
	for _, draw := range t.Draws {
		n = min(n, m.balance(draw.Pool).Available/draw.Units)
	}
	return n
}

func (m *model) oversold() bool {
	return slices.ContainsFunc(m.Pools, func(p event.Pool) bool { return m.balance(p.ID).Available < 0 }) ||
		slices.ContainsFunc(m.Tickets, func(t event.Ticket) bool { return t.HasStock() && m.balance(t.ID).Available < 0 })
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

func (m *model) apply(settings event.Settings) reason.Reason {
	gone := func(id string) int64 { b := m.balance(id); return b.Held + b.Sold + m.sum(m.writtenOff, id) }
	if slices.ContainsFunc(settings.Pools, func(p event.Pool) bool { return p.Capacity < gone(p.ID) }) ||
		slices.ContainsFunc(settings.Tickets, func(t event.Ticket) bool { return t.Capacity != nil && *t.Capacity < gone(t.ID) }) {
		return reason.CapacityBelowTaken
	}
	if slices.ContainsFunc(m.Tickets, func(t event.Ticket) bool { return find(settings, t.ID) == nil && gone(t.ID) > 0 }) {
		return reason.TicketHasSales
	}
	m.Settings = settings
	if find(settings, dailyID) == nil {
		m.daily = dailyState{}
	}
	m.moveTo(m.now)
	return done
}

// A modelLimit caps the tickets that match, for each user and for each holder. 0 is no cap.
type modelLimit struct {
	perUser, perHolder int64
	covers             func(unit) bool
}

func (m *model) limits() []modelLimit {
	limits := []modelLimit{{m.PerUserLimit, 0, func(u unit) bool { t := find(m.Settings, u.ticket); return t != nil && !t.Exempt }}}
	for _, t := range m.Tickets {
		limits = append(limits, modelLimit{t.PerUserLimit, t.PerHolderLimit, func(u unit) bool { return u.ticket == t.ID }})
		if t.Daily != nil {
			for day := range releaseDays + 1 {
				limits = append(limits, modelLimit{t.Daily.PerUserLimit, 0, func(u unit) bool { return u.ticket == t.ID && u.day == day }})
			}
		}
	}
	for _, p := range m.Pools {
		limits = append(limits, modelLimit{p.PerUserLimit, p.PerHolderLimit, func(u unit) bool { return m.takes(u.ticket, p.ID) > 0 }})
	}
	return limits
}

// count returns how many tickets each user and each holder has under a limit.
func (m *model) count(l modelLimit) (users, holders map[string]int64) {
	users, holders = make(map[string]int64), make(map[string]int64)
	for _, o := range m.orders {
		for _, u := range o.passedOn {
			if l.covers(u) {
				users[o.user]++
			}
		}
		for _, u := range o.has {
			if o.live() && l.covers(u) {
				users[o.user]++
				holders[u.holder]++
			}
		}
	}
	delete(holders, "")
	return users, holders
}

// become makes the model a changed copy of itself, unless that breaks a limit or oversells.
func (m *model) become(next *model, override bool) reason.Reason {
	broken := func(before, after map[string]int64, most int64) bool {
		for id, n := range after {
			if !override && most > 0 && n > most && n > before[id] {
				return true
			}
		}
		return false
	}
	refusal := done
	for _, l := range m.limits() {
		users, holders := m.count(l)
		nextUsers, nextHolders := next.count(l)
		if broken(users, nextUsers, l.perUser) {
			return reason.UserLimit
		}
		if broken(holders, nextHolders, l.perHolder) {
			refusal = reason.HolderLimit
		}
	}
	if refusal == done && next.oversold() {
		refusal = reason.SoldOut
	}
	if refusal == done {
		*m = *next
	}
	return refusal
}
