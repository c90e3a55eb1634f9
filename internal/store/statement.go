package store

import (
	"encoding/hex"
	"strconv"
	"time"
)

// A statement builds the SQL of a batch. A batch has thousands of values, and
// placeholders would cost an allocation for each. Values go in only through the
// typed methods, which need no escaping and so can't get it wrong.
type statement struct{ text []byte }

// A fragment is SQL text. Only a constant converts to it implicitly, so a caller's string can't
// become SQL by accident.
type fragment string

func (s *statement) String() string { return string(s.text) }

func (s *statement) sql(f fragment) *statement {
	s.text = append(s.text, f...)
	return s
}

// comma separates element i of a list from the one before.
func (s *statement) comma(i int) *statement {
	if i > 0 {
		s.text = append(s.text, ',')
	}
	return s
}

// row begins the next row of an INSERT, whose first column is the event.
func (s *statement) row(eventID string) *statement {
	if s.text[len(s.text)-1] == ')' {
		s.text = append(s.text, ',')
	}
	return s.sql("(").str(eventID).sql(",")
}

// str writes plain ASCII in quotes, which a DBA can read in a log, and anything
// else in hex.
func (s *statement) str(v string) *statement {
	for i := range len(v) {
		if c := v[i]; c < ' ' || c > '~' || c == '\'' || c == '\\' {
			return s.bytes([]byte(v))
		}
	}
	s.text = append(append(append(s.text, '\''), v...), '\'')
	return s
}

func (s *statement) bytes(v []byte) *statement {
	s.text = append(hex.AppendEncode(append(s.text, "x'"...), v), '\'')
	return s
}

// details writes JSON, or NULL if there is none.
func (s *statement) details(text []byte) *statement {
	if text == nil {
		return s.sql("NULL")
	}
	return s.str(string(text))
}

func (s *statement) strs(values []string) *statement {
	for i, v := range values {
		s.comma(i).str(v)
	}
	return s
}

// in adds the condition that expr is one of n values.
//
// To match pairs, call it twice, with one column bare and the other inside an expression. The
// expression keeps that column out of the index ranges. Two bare lists would make a range for every
// combination, and the optimizer takes longer to plan a chain of ORs than the statement takes to
// run.
func (s *statement) in(expr fragment, n int, value func(i int)) {
	s.sql(" AND ").sql(expr).sql(" IN (")
	for i := range n {
		s.comma(i)
		value(i)
	}
	s.sql(")")
}

func (s *statement) int(n int64) *statement {
	s.text = strconv.AppendInt(s.text, n, 10)
	return s
}

func (s *statement) bool(b bool) *statement {
	if b {
		return s.sql("1")
	}
	return s.sql("0")
}

// time writes the zero time as NULL.
func (s *statement) time(t time.Time) *statement {
	if t.IsZero() {
		return s.sql("NULL")
	}
	s.text = t.UTC().AppendFormat(s.text, "'2006-01-02 15:04:05.000000'")
	return s
}
