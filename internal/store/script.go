package store

import (
	"fmt"

	"github.com/stockshard/stockshard/internal/store/tag"
)

// A script is several statements sent in one round trip. The server stops at the
// first that fails.
type script struct {
	statement
	tag      tag.Tag
	expected []expectation
}

// An expectation is how many rows a statement must affect, and what it means if
// it doesn't.
type expectation struct {
	rows      int
	otherwise error // nil accepts any count
}

// next starts a statement.
func (sc *script) next(e expectation) *statement {
	if !sc.empty() {
		sc.sql(";").sql(fragment(sc.tag.Prefix(""))) // The connection tags only the first statement.
	}
	sc.expected = append(sc.expected, e)
	return &sc.statement
}

// check compares the rows that each statement affected with what was expected.
func (sc *script) check(affected []int64) error {
	if len(affected) != len(sc.expected) {
		return fmt.Errorf("%d results came back for %d statements", len(affected), len(sc.expected))
	}
	for i, e := range sc.expected {
		if e.otherwise != nil && affected[i] != int64(e.rows) {
			return e.otherwise
		}
	}
	return nil
}

func (sc *script) empty() bool { return len(sc.expected) == 0 }

func (sc *script) reset() { sc.text, sc.expected = sc.text[:0], sc.expected[:0] }
