package sale_test

import (
	"cmp"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// This file has the model's commands that change an order's tickets.

func findRecord(records []record, id string) (record, bool) {
	if i := slices.IndexFunc(records, func(r record) bool { return r.id == id }); i >= 0 {
		return records[i], true
	}
	return record{}, false
}

// takeOut removes what a request names from an order, and returns it in the request's order.
func (o *order) takeOut(wanted []unit, usedToo bool) (gone []unit, _ reason.Reason) {
	had, anonymous := o.has, func(u unit) bool { return u.serial == "" && u.holder == "" }
	if slices.ContainsFunc(wanted, func(w unit) bool { return anonymous(w) && countOf(wanted, w.ticket) > countOf(had, w.ticket) }) {
		return nil, reason.ReturnExceedsSold
	}
	for _, w := range wanted {
		matches := func(u unit) bool {
			if anonymous(w) && !anonymous(u) && countOf(wanted, w.ticket) < countOf(had, w.ticket) {
				return false // A request that leaves some tickets must name any that can be told from the others.
			}
			return u.ticket == w.ticket && (w.serial == "" || u.serial == w.serial) && (w.holder == "" || u.holder == w.holder)
		}
		best := -1 // An unused ticket goes before a used one, and a later day's before an earlier one's.
		for i, u := range o.has {
			if matches(u) && (best < 0 || len(o.has[best].uses) > 0 || u.day > o.has[best].day) {
				best = i
			}
		}
		switch {
		case best < 0 && w.serial == "":
			return nil, reason.InvalidField
		case best < 0:
			return nil, cmp.Or(refusedIf(reason.SerialRevoked, o.revoked, matches), reason.SerialNotFound)
		case len(o.has[best].uses) > 0 && !usedToo:
			return nil, reason.AlreadyCheckedIn
		}
		gone = append(gone, o.has[best])
		o.revoked = slices.Concat(o.revoked, o.has[best:best+1])
		o.has = slices.Concat(o.has[:best], o.has[best+1:])
	}
	return gone, done
}

// notSold is the refusal of a command that needs a sale.
func notSold(o order) reason.Reason {
	if o.state == sale.Returned {
		return reason.ReturnExceedsSold
	}
	return reason.NotConfirmed
}

func (o *order) endIfEmpty() {
	if len(o.has) == 0 {
		o.state = sale.Returned
	}
}

// repeatedBy reports whether a request asks for what a return did.
func (r record) repeatedBy(c sale.ReturnTickets) bool {
	wanted := unitsOf(c.Items)
	return r.writeOff == c.WriteOff && r.all == (c.Items == nil) && (r.all || len(wanted) == len(r.removed) &&
		!slices.ContainsFunc(wanted, func(w unit) bool {
			return countOf(wanted, w.ticket) != countOf(r.removed, w.ticket) ||
				w.serial != "" && !slices.ContainsFunc(r.removed, func(u unit) bool { return u.ticket == w.ticket && u.serial == w.serial })
		}))
}

func (m *model) giveBack(c sale.ReturnTickets) reason.Reason {
	o, exists := m.orders[c.Reservation]
	earlier, seen := findRecord(o.returns, c.ID)
	wanted := unitsOf(c.Items)
	switch {
	case seen && earlier.repeatedBy(c):
		return replayed
	case m.unknown(wanted) != done:
		return reason.TicketNotFound
	case !exists:
		return reason.ReservationNotFound
	case seen:
		return reason.IDReused
	case o.state != sale.Confirmed:
		return notSold(o)
	case c.Items == nil:
		wanted = o.has
	}
	gone, refusal := o.takeOut(wanted, c.WriteOff)
	if refusal != done {
		return refusal
	}
	if c.WriteOff {
		m.writtenOff = slices.Concat(m.writtenOff, gone)
	} else {
		m.lapse(gone)
	}
	o.returns = slices.Concat(o.returns, []record{{id: c.ID, removed: gone, all: c.Items == nil, writeOff: c.WriteOff}})
	o.endIfEmpty()
	m.orders[c.Reservation] = o
	return done
}

func (m *model) amend(c sale.Amend) reason.Reason {
	o, exists := m.orders[c.Reservation]
	earlier, seen := findRecord(o.amends, c.ID)
	add, remove, before := unitsOf(c.Add), unitsOf(c.Remove), o.has
	switch {
	case seen && same(earlier.added, add) && same(earlier.removed, remove):
		return replayed
	case m.unknown(slices.Concat(add, remove)) != done:
		return reason.TicketNotFound
	case !exists:
		return reason.ReservationNotFound
	case seen:
		return reason.IDReused
	case o.state == sale.Returned:
		return reason.ReturnExceedsSold
	case !o.live():
		return notHeld[o.state]
	case m.badHolders(add) != done:
		return reason.InvalidField
	}
	gone, refusal := o.takeOut(remove, false)
	if refusal != done {
		return refusal
	}
	o.has = slices.Concat(o.has, m.today(add))
	if len(o.has) == 0 {
		return reason.InvalidField
	}
	if refusal := cmp.Or(m.closed(gained(before, o.has)), m.tooMany(before, o.has)); refusal != done && !c.Override {
		return refusal
	}
	o.amends, o.override = slices.Concat(o.amends, []record{{id: c.ID, added: add, removed: remove}}), o.override || c.Override
	next := m.clone()
	next.lapse(gone)
	next.orders[c.Reservation] = o
	return m.become(next, c.Override)
}

// gained returns the units of after that before has no match for, by ticket and day.
func gained(before, after []unit) []unit {
	after = slices.Clone(after)
	for _, old := range before {
		if i := slices.IndexFunc(after, func(u unit) bool { return u.ticket == old.ticket && u.day == old.day }); i >= 0 {
			after = slices.Delete(after, i, i+1)
		}
	}
	return after
}

func (m *model) transfer(c sale.Transfer) reason.Reason {
	from, exists := m.orders[c.From]
	to, taken := m.orders[c.To]
	asked := unitsOf(c.Items)
	switch {
	case exists && to.from == c.From && to.user == c.ToUser && same(to.asked, asked):
		return replayed
	case m.unknown(asked) != done:
		return reason.TicketNotFound
	case !exists:
		return reason.ReservationNotFound
	case taken && to.user == "":
		return reason.AlreadyCancelled
	case taken:
		return reason.IDReused
	case from.state != sale.Confirmed:
		return notSold(from)
	case from.user == c.ToUser, m.badHolders(asked) != done:
		return reason.InvalidField
	}
	wanted := slices.Clone(asked)
	for i := range wanted {
		wanted[i].holder = "" // The request names the new holders.
	}
	gone, refusal := from.takeOut(wanted, false)
	if refusal != done {
		return refusal
	}
	to = order{user: c.ToUser, from: c.From, asked: asked, atOnce: true, state: sale.Confirmed}
	for i, u := range gone {
		to.has = append(to.has, unit{ticket: u.ticket, day: u.day, holder: asked[i].holder})
	}
	from.passedOn = slices.Concat(from.passedOn, gone)
	from.endIfEmpty()
	next := m.clone()
	next.orders[c.From], next.orders[c.To] = from, to
	return m.become(next, c.Override)
}

func (m *model) checkIn(c sale.CheckIn) reason.Reason {
	switch earlier, seen := m.checkIns[c.ID]; {
	case !m.serials[c.Serial]:
		return reason.SerialNotFound
	case earlier == c:
		return replayed
	case seen:
		return reason.IDReused
	}
	for id, o := range m.orders {
		i := slices.IndexFunc(o.has, func(u unit) bool { return u.serial == c.Serial })
		switch {
		case i < 0:
			continue
		case c.Pool != "" && m.takes(o.has[i].ticket, c.Pool) == 0:
			return reason.InvalidField
		case slices.ContainsFunc(o.has[i].uses, func(pool string) bool { return pool == c.Pool || pool == "" || c.Pool == "" }):
			return reason.AlreadyCheckedIn
		}
		o.has = slices.Clone(o.has)
		o.has[i].uses = slices.Concat(o.has[i].uses, []string{c.Pool})
		m.orders[id], m.checkIns[c.ID] = o, c
		return done
	}
	return reason.SerialRevoked
}

// learnSerials gives a sale's new tickets the serials that the rules have chosen, which must be new too.
func (m *model) learnSerials(r *sale.Reservation) {
	o := m.orders[r.ID]
	for ticket, t := range r.Items.Issued() {
		i := slices.IndexFunc(o.has, func(u unit) bool { return u.ticket == ticket && u.holder == t.Holder && u.serial == "" })
		if t.Serial != "" && !m.serials[t.Serial] && i >= 0 && o.state == sale.Confirmed {
			o.has = slices.Clone(o.has)
			o.has[i].serial, m.serials[t.Serial] = t.Serial, true
			m.orders[r.ID] = o
		}
	}
}
