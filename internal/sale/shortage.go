package sale

import (
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Shortage lists the tickets that take from stock which a batch found too low, and the users that it
// found at their limit. Expiring an overdue hold of any of them might let a refused order succeed. Its
// lists are sorted and distinct.
type Shortage struct{ Tickets, Users []string }

// Empty reports whether s lists no ticket and no user.
func (s Shortage) Empty() bool { return len(s.Tickets)+len(s.Users) == 0 }

// Within reports whether every ticket and user of s is also in other.
func (s Shortage) Within(other Shortage) bool {
	within := func(some, all []string) bool { return len(distinct(slices.Concat(some, all))) == len(all) }
	return within(s.Tickets, other.Tickets) && within(s.Users, other.Users)
}

// noteShortage records a refusal that an overdue hold may have caused.
func (d *decider) noteShortage(user string, items Basket, refusal *reason.Error) {
	switch {
	case !d.Overdue:
	case refusal.Reason == reason.UserLimit:
		d.shortUsers = append(d.shortUsers, user)
	default:
		for id, units := range demandOf(d.event, items) {
			if d.tally.stock[id] < units {
				d.shortResources = append(d.shortResources, id)
			}
		}
	}
}

func (d *decider) shortage() Shortage {
	return Shortage{Tickets: ticketsOn(d.event, distinct(d.shortResources)), Users: distinct(d.shortUsers)}
}
