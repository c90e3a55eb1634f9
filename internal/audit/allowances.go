package audit

import (
	"slices"

	"github.com/stockshard/stockshard/internal/sale"
)

// allowances compares stored allowances with what reservations add up to.
type allowances map[sale.AllowanceKey]struct{ stored, counted int64 }

func (all allowances) add(key sale.AllowanceKey, stored, counted int64) {
	if key.Scope != sale.GuardScope { // That scope's count can't be recounted.
		sums := all[key]
		sums.stored, sums.counted = sums.stored+stored, sums.counted+counted
		all[key] = sums
	}
}

// Allowance notes a user's stored allowance.
func (a *Auditor) Allowance(stored sale.Allowance) {
	a.startUser(stored.Subject.ID)
	a.users.add(stored.AllowanceKey, stored.Used, 0)
}

// OtherAllowance notes the stored allowance of a holder or a code.
func (a *Auditor) OtherAllowance(stored sale.Allowance) {
	a.others.add(stored.AllowanceKey, stored.Used, 0)
}

func (a *Auditor) countAllowances(r *sale.Reservation) {
	for key, n := range r.Allowances() {
		if key.Subject.Kind == sale.UserSubject {
			a.users.add(key, 0, n)
		} else {
			a.others.add(key, 0, n)
		}
	}
}

func (a *Auditor) startUser(user string) {
	if user != a.user {
		a.checkAllowances(a.users)
		a.user = user
	}
}

// checkAllowances reports the allowances that are wrong, and forgets all of them.
func (a *Auditor) checkAllowances(all allowances) {
	var wrong []sale.AllowanceKey
	for key, sums := range all {
		if sums.stored != sums.counted {
			wrong = append(wrong, key)
		}
	}
	slices.SortFunc(wrong, sale.AllowanceKey.Compare)
	for _, key := range wrong {
		sums, scope := all[key], "ticket "+key.Scope
		switch {
		case key.Scope == sale.QueueScope:
			scope = "queued orders"
		case key.Scope == sale.CodeScope:
			scope = "orders"
		case key.Period != 0:
			scope += " on " + key.Period.String()
		}
		a.problem("%s %q: the allowance for %s counts %d, but reservations add up to %d",
			key.Subject.Kind, key.Subject.ID, scope, sums.stored, sums.counted)
		addFix(&a.report.Drift.Allowances, sale.AllowanceChange{AllowanceKey: key, Units: sums.counted - sums.stored})
	}
	clear(all)
}
