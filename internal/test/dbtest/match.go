package dbtest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/store/tag"
)

// A Statement is one text query. Several statements that are sent together count as one,
// and pings and prepared statements are not seen.
type Statement struct {
	Tag tag.Tag // empty if the query has none
	SQL string  // what follows the tag
	// Checked says that its packet began by checking that the server is the primary. SQL leaves that out.
	Checked bool
}

// primaryCheck matches what the store's connections put before each read and each COMMIT.
var primaryCheck = regexp.MustCompile(`^(/\* \S+ \*/ DO 0;)?/\* \S+ \*/ SELECT CAST\(0 AS UNSIGNED\) - [^;]*read_only[^;]*;`)

func parseStatement(packet string) (s Statement) {
	check := primaryCheck.FindString(packet[:min(len(packet), 512)])
	s.Checked = check != ""
	s.Tag, s.SQL = tag.Cut(packet[len(check):])
	if packet == "SET NAMES utf8mb4" { // The driver sends this itself, without a tag, whenever it connects.
		s.Tag = tag.Session
	}
	return s
}

// Commits reports whether the statement ends in a COMMIT.
func (s Statement) Commits() bool { return strings.HasSuffix(s.SQL, "COMMIT") }

// Has reports whether the statement holds value as a whole string literal.
func (s Statement) Has(value string) bool { return strings.Contains(s.SQL, "'"+value+"'") }

// A Match chooses statements by their tags, so that a test outlives a change to their SQL.
type Match struct {
	tags          []tag.Tag
	with, without []string
	skip          int
	limit         int // 0 for no limit
}

// Every matches each statement that has one of the tags. With no tag, it matches all statements.
func Every(tags ...tag.Tag) Match { return Match{tags: tags} }

// Next matches only the next statement that has the tag.
func Next(t tag.Tag) Match { return Every(t).Limit(1) }

// With narrows m to statements that hold all the values, such as the id of an order or an event.
func (m Match) With(values ...string) Match {
	m.with = slices.Concat(m.with, values)
	return m
}

// Without narrows m to statements that hold none of the values.
func (m Match) Without(values ...string) Match {
	m.without = slices.Concat(m.without, values)
	return m
}

// Skip lets the first n statements pass that m would have matched.
func (m Match) Skip(n int) Match {
	m.skip = n
	return m
}

// Limit ends m once it has matched n statements.
func (m Match) Limit(n int) Match {
	m.limit = n
	return m
}

// fits judges a statement by itself. A [Rule] does the counting for Skip and Limit.
func (m Match) fits(s Statement) bool {
	lacks := func(value string) bool { return !s.Has(value) }
	// Whether a batch writes first depends on the batches before it, so a test that names the write gets either kind.
	tagged := slices.Contains(m.tags, s.Tag) || s.Tag == tag.PurchaseWriteFirst && slices.Contains(m.tags, tag.PurchaseWrite)
	return (len(m.tags) == 0 || tagged) &&
		!slices.ContainsFunc(m.with, lacks) && !slices.ContainsFunc(m.without, s.Has)
}
