package store

import (
	"iter"

	"github.com/stockshard/stockshard/internal/sale"
)

// allowanceTables has the table of each kind of subject, and its column for the subject's id.
var allowanceTables = [...]struct{ name, subject fragment }{
	sale.UserSubject:   {"allowances", "user_id"},
	sale.HolderSubject: {"holder_allowances", "holder_id"},
	sale.CodeSubject:   {"code_allowances", "code_hash"},
}

func idsByKind(subjects []sale.Subject) (ids [len(allowanceTables)][]string) {
	for _, subject := range subjects {
		ids[subject.Kind] = append(ids[subject.Kind], subject.ID)
	}
	return ids
}

func (sc *script) addAllowances(changes iter.Seq2[string, sale.AllowanceChange]) {
	for kind := range allowanceTables {
		sc.addAllowancesOf(sale.SubjectKind(kind), changes)
	}
}

// addAllowancesOf raises and lowers the counts of one kind of subject. It uses one statement, so that rows are
// locked in key order.
//
// MySQL also applies the table's CHECK to the row that an upsert offers, so a decrease can't be
// sent as a negative count. It is sent as used = 0, with its units in cap. A decrease leaves the
// stored cap alone, and stops at zero, so that a count that has drifted can't block an expiry.
func (sc *script) addAllowancesOf(kind sale.SubjectKind, changes iter.Seq2[string, sale.AllowanceChange]) {
	var s *statement
	decreases := false
	for eventID, c := range changes {
		if c.Subject.Kind != kind {
			continue
		}
		if s == nil {
			table := allowanceTables[kind]
			s = sc.next(expectation{}).sql("INSERT INTO ").sql(table.name).sql(" (event_id, ").sql(table.subject).
				sql(", scope, period, used, cap) VALUES ")
		}
		s.row(eventID).str(c.Subject.ID).sql(",").str(c.Scope).sql(",").int(int64(c.Period)).sql(",")
		switch {
		case c.Units < 0:
			s.sql("0,").int(-c.Units)
		case c.Cap == 0:
			s.int(c.Units).sql(",NULL")
		default:
			s.int(c.Units).sql(",").int(c.Cap)
		}
		s.sql(")")
		decreases = decreases || c.Units <= 0
	}
	switch {
	case s == nil:
	case decreases:
		s.sql(" ON DUPLICATE KEY UPDATE cap = IF(VALUES(used) > 0, VALUES(cap), cap), " +
			"used = IF(VALUES(used) > 0, used + VALUES(used), GREATEST(used - VALUES(cap), 0))")
	default:
		// This does the same as the longer clause. It is faster, because a small batch costs MySQL
		// more in parsing than in rows.
		s.sql(" ON DUPLICATE KEY UPDATE cap = VALUES(cap), used = used + VALUES(used)")
	}
}
