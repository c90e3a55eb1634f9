package event

import "slices"

// maxIssuedDraws bounds the check-ins that one ticket can have, and so the size of a reservation.
const maxIssuedDraws = 100

// An issueMode says whether a ticket's units have serials, and whether they need holders.
type issueMode uint8

const (
	anonymous issueMode = iota // they are only counted
	issued                     // each has a serial, and may have a holder
	realName                   // each must have a holder too, because a holder limit covers it
)

// issueModes returns the mode of each ticket that is not anonymous.
func (s *Settings) issueModes() map[string]issueMode {
	limited, seated := make(map[string]bool), make(map[string]bool)
	for _, p := range s.Pools {
		limited[p.ID], seated[p.ID] = p.PerHolderLimit > 0, p.Seated()
	}
	issueModes := make(map[string]issueMode)
	for _, t := range s.Tickets {
		switch {
		case t.PerHolderLimit > 0, slices.ContainsFunc(t.Draws, func(d Draw) bool { return limited[d.Pool] }):
			issueModes[t.ID] = realName
		case t.Issued, t.Seated(), slices.ContainsFunc(t.Draws, func(d Draw) bool { return seated[d.Pool] }):
			issueModes[t.ID] = issued
		}
	}
	return issueModes
}

// Issues reports whether each sold unit of a ticket gets a serial.
func (e *Event) Issues(ticket string) bool { return e.issueModes[ticket] != anonymous }

// NeedsHolders reports whether an order must name a holder for each unit of a ticket.
func (e *Event) NeedsHolders(ticket string) bool { return e.issueModes[ticket] == realName }

// issuedDiffers returns the tickets that are issued under only one of two settings.
func issuedDiffers(a, b *Settings) map[string]bool {
	changed := make(map[string]bool)
	for _, s := range []*Settings{a, b} {
		for id := range s.issueModes() {
			changed[id] = !changed[id] // A ticket that is issued under both is flipped twice.
		}
	}
	return changed
}
