package event

import "slices"

// maxIssuedDraws bounds the check-ins that one ticket can have, and so the size of a reservation.
const maxIssuedDraws = 100

// An identity says how far the sold units of a ticket are told apart.
type identity uint8

const (
	anonymous identity = iota // they are only counted
	issued                    // each has a serial, and may have a holder
	realName                  // each must have a holder too, because a holder limit covers it
)

// identities returns the identity of each ticket that is not anonymous.
func (s *Settings) identities() map[string]identity {
	limited := make(map[string]bool)
	for _, p := range s.Pools {
		if p.PerHolderLimit > 0 {
			limited[p.ID] = true
		}
	}
	identities := make(map[string]identity)
	for _, t := range s.Tickets {
		switch {
		case t.PerHolderLimit > 0, slices.ContainsFunc(t.Draws, func(d Draw) bool { return limited[d.Pool] }):
			identities[t.ID] = realName
		case t.Issued:
			identities[t.ID] = issued
		}
	}
	return identities
}

// Issues reports whether each sold unit of a ticket gets a serial.
func (e *Event) Issues(ticket string) bool { return e.identities[ticket] != anonymous }

// NeedsHolders reports whether an order must name a holder for each unit of a ticket.
func (e *Event) NeedsHolders(ticket string) bool { return e.identities[ticket] == realName }

// reissued returns the tickets that are issued under only one of two settings.
func reissued(a, b *Settings) map[string]bool {
	changed := make(map[string]bool)
	for _, s := range []*Settings{a, b} {
		for id := range s.identities() {
			changed[id] = !changed[id]
		}
	}
	return changed
}
