package sale

import "slices"

// A Shortage lists the tickets that take from stock which a batch found too low, and the subjects that it
// found at a limit. Expiring an overdue hold of any of them might let a refused order succeed. Its
// lists are sorted and distinct.
type Shortage struct {
	Tickets   []string
	AnyTicket bool // stands in for Tickets if those would be too many
	Subjects  []Subject
}

// Empty reports whether s lists no ticket and no subject.
func (s Shortage) Empty() bool { return len(s.Tickets)+len(s.Subjects) == 0 && !s.AnyTicket }

// Within reports whether every ticket and subject of s is also in other.
func (s Shortage) Within(other Shortage) bool {
	if s.AnyTicket || other.AnyTicket {
		return other.AnyTicket
	}
	return len(distinct(slices.Concat(s.Tickets, other.Tickets))) == len(other.Tickets) &&
		len(distinctBy(slices.Concat(s.Subjects, other.Subjects), Subject.Compare)) == len(other.Subjects)
}

// noteShortage records why a claim was refused, if an overdue hold may be the cause.
func (d *decider) noteShortage(c claim) {
	if !d.Overdue {
		return
	}
	if broken, err := d.tally.checkLimits(c, snapshotOnly); err != nil {
		d.shortSubjects = append(d.shortSubjects, broken.subject)
		return
	}
	if err := c.seats.snapshotOnly; err != nil {
		d.shortResources = append(d.shortResources, d.event.PlansOf(err.Metadata["ticket_id"])...)
	}
	for id, units := range c.demand(d.event) {
		if d.tally.stock[id] < units {
			d.shortResources = append(d.shortResources, id)
		}
	}
}

func (d *decider) shortage() Shortage {
	s := Shortage{Subjects: distinctBy(d.shortSubjects, Subject.Compare)}
	s.Tickets, s.AnyTicket = ticketsOn(d.event, distinct(d.shortResources))
	return s
}
