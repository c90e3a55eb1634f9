package sale

import (
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Shortage names the holds whose expiry could undo a batch's refusals: those of any of the
// tickets, and those of any of the users. Its lists are sorted and distinct.
type Shortage struct{ Tickets, Users []string }

// Empty reports whether no order was refused for its stock or its limits.
func (s Shortage) Empty() bool { return len(s.Tickets)+len(s.Users) == 0 }

// Within reports whether other names all that s does.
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
	var tickets []string
	for _, id := range distinct(d.shortResources) {
		tickets = append(tickets, d.event.TicketsOn(id)...)
	}
	return Shortage{Tickets: distinct(tickets), Users: distinct(d.shortUsers)}
}
