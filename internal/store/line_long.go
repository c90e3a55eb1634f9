package store

import (
	"encoding/hex"
	"maps"
	"slices"
	"sync"
	"time"
)

// GROUP BY skips from one strand to the next only if the table's statistics say that
// strands are long, and a line outgrows those in seconds. So a replica remembers the
// strands that it has found long. It asks for their ends by name, and groups the rest.

const (
	// isLongSQL is NULL for a strand that is cheaper to scan than to name.
	isLongSQL = "IF(COUNT(*) >= 64, 'long', NULL)"
	// maxLongStrands bounds a statement's size.
	maxLongStrands = 256
	// longMemory is how long an event is remembered if nothing reads its line.
	longMemory = time.Minute
)

// longStrands only shapes queries: their answers are the same whatever it holds.
type longStrands struct {
	mu      sync.Mutex
	byEvent map[string]longEntry
}

type longEntry struct {
	strands []string
	asked   time.Time // when the read that found them began
}

func (l *longStrands) of(eventID string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byEvent[eventID].strands
}

// set records what a read found, unless strands from a read that began later are on
// record. The slow read may have seen the line before it grew.
func (l *longStrands) set(eventID string, strands []string, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byEvent[eventID].asked.After(asked) {
		return
	}
	if len(strands) == 0 {
		delete(l.byEvent, eventID)
		return
	}
	if l.byEvent == nil {
		l.byEvent = make(map[string]longEntry)
	}
	l.byEvent[eventID] = longEntry{strands[:min(len(strands), maxLongStrands)], asked}
}

// events lists those with a long strand, and forgets any that nothing reads.
func (l *longStrands) events() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byEvent, func(_ string, e longEntry) bool { return time.Since(e.asked) > longMemory })
	return slices.Collect(maps.Keys(l.byEvent))
}

// isLongStrand reports whether the row is of a strand that is long, or was and has not emptied.
func (r *unionRow) isLongStrand() bool {
	return (r.table == fromQueue && r.name != nil) || (r.table == fromLongStrand && r.extra != 0)
}

func (s *statement) exceptStrands(strands []string) *statement {
	if len(strands) == 0 {
		return s
	}
	return s.sql(" AND strand NOT IN (").strs(strands).sql(")")
}

// hexLiteral quotes any text, where only a fragment will do.
func hexLiteral(text string) fragment { return fragment("x'" + hex.EncodeToString([]byte(text)) + "'") }
