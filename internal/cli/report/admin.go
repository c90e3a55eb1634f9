package report

import (
	"cmp"
	"fmt"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Changes lists what a call changed in an event, or what a dry run would have changed.
func Changes(eventID string, changes []string, dryRun bool) string {
	switch n := Count(int64(len(changes)), "change"); {
	case len(changes) == 0:
		return fmt.Sprintf("No changes to %s.\n", eventID)
	case dryRun:
		return fmt.Sprintf("Dry run: would make %s to %s.\n%s", n, eventID, bullets(changes))
	default:
		return fmt.Sprintf("Made %s to %s.\n%s", n, eventID, bullets(changes))
	}
}

// Warnings lists an edit's warnings, if it has any.
func Warnings(eventID string, warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return fmt.Sprintf("%s for %s:\n%s", Count(int64(len(warnings)), "warning"), eventID, bullets(warnings))
}

// Deleted shows the answer to a deletion.
func Deleted(eventID string, response *stockshardv1.DeleteEventResponse) string {
	return fmt.Sprintf("Deleted %s and %s.\n", eventID, Count(response.GetDeletedReservations(), "reservation"))
}

// History lists administrative changes, one a line.
func History(entries []*stockshardv1.HistoryEntry) string {
	if len(entries) == 0 {
		return "No changes.\n"
	}
	t := newTable("TIME", "WHO", "ACTION", "CHANGE")
	for _, entry := range entries {
		changes := entry.GetChanges()
		if len(changes) == 0 {
			changes = []string{none}
		}
		action := strings.ToLower(short(entry.GetAction(), "ADMIN_ACTION_"))
		t.add(showTime(entry.GetTime()), cmp.Or(entry.GetActor(), none), action, changes[0])
		for _, change := range changes[1:] {
			t.add("", "", "", change)
		}
	}
	return t.String()
}

// Audit shows a recount, what was repaired, and what is still wrong.
func Audit(audit *stockshardv1.AuditResponse) string {
	tickets := newTable("TICKET", "RELEASED", "AVAILABLE", "HELD", "SOLD", "LAPSED")
	for _, t := range audit.GetTickets() {
		tickets.add(t.GetTicketId(), cmp.Or(t.GetPoolsAllow(), t.GetReleased()), t.GetAvailable(), t.GetHeld(), t.GetSold(), t.GetLapsed())
	}
	sections := []string{tickets.String()}

	if len(audit.GetPools()) > 0 {
		pools := newTable("POOL", "RELEASED", "AVAILABLE", "HELD", "SOLD", "LAPSED")
		for _, p := range audit.GetPools() {
			pools.add(p.GetPoolId(), p.GetReleased(), p.GetAvailable(), p.GetHeld(), p.GetSold(), p.GetLapsed())
		}
		sections = append(sections, pools.String())
	}
	sections = append(sections, auditedHoldbacks(audit)...)
	sections = append(sections, auditedShares(audit.GetTickets())...)
	if len(audit.GetRepairs()) > 0 {
		sections = append(sections, "Repaired:\n"+bullets(audit.GetRepairs()))
	}
	verdict := "OK: the counters agree with the reservations.\n"
	if !audit.GetOk() {
		verdict = "Problems:\n" + bullets(audit.GetProblems())
	}
	return strings.Join(append(sections, verdict), "\n")
}

// auditedHoldbacks returns a section on the stock that is set aside, if any is.
func auditedHoldbacks(audit *stockshardv1.AuditResponse) []string {
	t := newTable("TICKET OR POOL", "SET ASIDE", "PUBLIC")
	add := func(id string, setAside, available int64) {
		if setAside > 0 {
			t.add(id, setAside, available-setAside)
		}
	}
	for _, b := range audit.GetTickets() {
		add(b.GetTicketId(), b.GetSetAside(), b.GetAvailable())
	}
	for _, b := range audit.GetPools() {
		add(b.GetPoolId(), b.GetSetAside(), b.GetAvailable())
	}
	return t.section()
}

// Checks shows what was found in a database, and then what to change.
func Checks(checks []*stockshardv1.DatabaseCheck) string {
	t := newTable("CHECK", "RESULT", "FOUND")
	var advice []string
	for _, check := range checks {
		t.add(check.GetName(), short(check.GetResult(), "CHECK_RESULT_"), cmp.Or(check.GetFound(), none))
		if check.GetAdvice() != "" {
			advice = append(advice, check.GetName()+": "+check.GetAdvice())
		}
	}
	if len(advice) == 0 {
		return t.String()
	}
	return t.String() + "\nWhat to change:\n" + bullets(advice)
}
