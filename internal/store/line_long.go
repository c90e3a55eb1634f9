package store

import (
	"encoding/hex"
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
type longStrands struct{ byEvent sync.Map }

type longEntry struct {
	strands []string
	seen    time.Time
}

func (l *longStrands) of(eventID string) []string {
	if entry, ok := l.byEvent.Load(eventID); ok {
		return entry.(*longEntry).strands
	}
	return nil
}

func (l *longStrands) set(eventID string, strands []string) {
	if len(strands) == 0 {
		l.byEvent.Delete(eventID)
		return
	}
	l.byEvent.Store(eventID, &longEntry{strands[:min(len(strands), maxLongStrands)], time.Now()})
}

// events lists those with a long strand, and forgets any that nothing reads.
func (l *longStrands) events() (ids []string) {
	for id, entry := range l.byEvent.Range {
		if time.Since(entry.(*longEntry).seen) > longMemory {
			l.byEvent.Delete(id)
		} else {
			ids = append(ids, id.(string))
		}
	}
	return ids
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
