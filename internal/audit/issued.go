package audit

import (
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/sale"
)

// The problems here never quote a serial, because whoever reads one can be admitted.

func (a *Auditor) countIssued(r *sale.Reservation) {
	for ticket, t := range r.Items.Issued() {
		a.checkIns += int64(len(t.CheckIns))
		for i, use := range t.CheckIns {
			if slices.ContainsFunc(t.CheckIns[:i], use.Overlaps) {
				a.problem("reservation %q: one of its tickets %s was admitted twice", r.ID, ticket)
			}
		}
		switch owner, taken := a.serials[t.Serial]; {
		case (t.Serial == "") != r.ConfirmTime.IsZero():
			a.problem("reservation %q: the state %s contradicts the serial of one of its tickets %s", r.ID, r.State, ticket)
		case taken:
			a.problem("reservation %q: one of its tickets %s has the serial of one in reservation %q", r.ID, ticket, owner)
		case t.Serial != "":
			a.serials[t.Serial] = r.ID
		}
	}
}

// Serial notes a stored serial. It must come after the reservations.
func (a *Auditor) Serial(stored sale.SerialOwner) {
	if a.serials[stored.Serial] == stored.Reservation {
		delete(a.serials, stored.Serial)
		return
	}
	if !a.incomplete {
		a.problem("a serial is listed for reservation %q, which doesn't have it", stored.Reservation)
	}
	addFix(&a.report.Drift.StraySerials, string(stored.Serial))
}

// checkSerials reports the serials that are left over after the last stored one.
func (a *Auditor) checkSerials() {
	drift := &a.report.Drift
	for _, serial := range slices.Sorted(maps.Keys(a.serials)) {
		a.problem("reservation %q: one of its serials is not listed, so no gate can find it", a.serials[serial])
		// Missing serials wait until all stray rows fit in one round, because a stray row may have the same key.
		if len(drift.StraySerials) < maxFixes {
			addFix(&drift.MissingSerials, sale.SerialOwner{Serial: serial, Reservation: a.serials[serial]})
		}
	}
}
