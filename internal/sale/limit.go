package sale

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
)

// A limit caps a subject's tickets of one id, of one pool, or of the whole event if it names neither. A code's
// limit caps its orders.
type limit struct {
	subject Subject
	most    int64
	ticket  string
	period  event.Day // the daily release of the ticket, or 0 for all
	pool    string
}

// limitsOn returns the limits that cover the allowances which an effect raises, in their order of precedence.
func limitsOn(e *event.Event, codes map[Code]CodeRecord, ef effect) (limits []limit) {
	for _, c := range ef.counts {
		if c.Scope == CodeScope && c.n > 0 {
			limits = append(limits, limit{subject: c.Subject, most: codes[Code(c.Subject.ID)].MaxUses})
		}
		if t := e.Ticket(c.Scope); t != nil && c.n > 0 {
			for _, l := range limitsOf(e, c.AllowanceKey, t) {
				// Only a limit over several tickets can come twice.
				if l.ticket != "" || !slices.Contains(limits, l) {
					limits = append(limits, l)
				}
			}
		}
	}
	slices.SortStableFunc(limits, func(a, b limit) int {
		return cmp.Or(cmp.Compare(a.subject.Kind, b.subject.Kind), cmp.Compare(a.breadth(), b.breadth()))
	})
	return limits
}

// limitsOf returns the limits that cover one allowance of a ticket.
func limitsOf(e *event.Event, key AllowanceKey, t *event.Ticket) (limits []limit) {
	add := func(l limit, perUser, perHolder int64) {
		l.subject, l.most = key.Subject, perUser
		if key.Subject.Kind == HolderSubject {
			l.most = perHolder
		}
		if l.most > 0 {
			limits = append(limits, l)
		}
	}
	if key.Period != 0 {
		add(limit{ticket: t.ID, period: key.Period}, cmp.Or(t.Daily, &event.DailyRelease{}).PerUserLimit, 0)
		return limits
	}
	add(limit{ticket: t.ID}, t.PerUserLimit, t.PerHolderLimit)
	for _, draw := range t.Draws {
		pool := e.Pool(draw.Pool)
		add(limit{pool: pool.ID}, pool.PerUserLimit, pool.PerHolderLimit)
	}
	if !t.Exempt {
		add(limit{}, e.PerUserLimit, 0)
	}
	return limits
}

// TightestUserLimit returns the most of a ticket that a user who has no other may take today, or 0 for any number.
func TightestUserLimit(e *event.Event, t *event.Ticket) (most int64) {
	const anyDay = 1
	for _, period := range []event.Day{0, anyDay} {
		for _, l := range limitsOf(e, AllowanceKey{Period: period}, t) {
			most = min(l.most, cmp.Or(most, l.most))
		}
	}
	return most
}

func (l limit) breadth() int {
	switch {
	case l.ticket != "":
		return 0
	case l.pool != "":
		return 1
	}
	return 2
}

// covers reports whether an allowance counts toward the limit.
func (l limit) covers(e *event.Event, key AllowanceKey) bool {
	if key.Subject != l.subject || key.Period != l.period {
		return false
	}
	switch t := e.Ticket(key.Scope); {
	case t == nil:
		return key.Scope == CodeScope
	case l.ticket != "":
		return t.ID == l.ticket
	case l.pool != "":
		return t.DrawsOn(l.pool)
	default:
		return !t.Exempt
	}
}

// rise returns how many more tickets count toward the limit after an effect.
func (l limit) rise(e *event.Event, ef effect) (n int64) {
	for _, c := range ef.counts {
		if l.covers(e, c.AllowanceKey) {
			n += c.n
		}
	}
	return n
}

// guard names the allowance whose cap enforces the limit in the database.
func (l limit) guard() AllowanceKey {
	if l.subject.Kind == CodeSubject {
		return AllowanceKey{Subject: l.subject, Scope: CodeScope}
	}
	return AllowanceKey{Subject: l.subject, Scope: cmp.Or(l.ticket, GuardScope), Period: l.period}
}

func (l limit) refusal(used, asked int64) *reason.Error {
	if l.subject.Kind == CodeSubject {
		return reason.Errorf(reason.CodeUsed, "the access code has been used: its limit on orders is %d, and it has %d", l.most, used).
			WithCount("limit", l.most).WithCount("used", used)
	}
	who, per := "this user", l.subject.Kind.String()
	err := &reason.Error{Reason: reason.UserLimit}
	if l.subject.Kind == HolderSubject {
		who = fmt.Sprintf("holder %q", l.subject.ID)
		err = (&reason.Error{Reason: reason.HolderLimit}).With("holder_id", l.subject.ID)
	}
	if l.period != 0 {
		per += " and release"
	}
	most := fmt.Sprintf("%d tickets", l.most)
	if l.most == 1 {
		most = "1 ticket"
	}
	rule := "the event is limited to " + most
	if l.ticket != "" {
		rule, err = fmt.Sprintf("ticket %q is limited to %d", l.ticket, l.most), err.With("ticket_id", l.ticket)
	} else if l.pool != "" {
		rule, err = fmt.Sprintf("pool %q is limited to %s", l.pool, most), err.With("pool_id", l.pool)
	}
	err.Message = fmt.Sprintf("%s per %s; %s has %d and asks for %d", rule, per, who, used, asked)
	return err.WithCount("limit", l.most).WithCount("used", used)
}
