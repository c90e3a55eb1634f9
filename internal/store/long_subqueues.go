package store

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// A batch that serves the queue needs the first and last position of each subqueue. GROUP BY jumps from one
// subqueue to the next only if the table's statistics say that subqueues are long. Otherwise it scans every
// row, and a queue can grow long within seconds, well before the statistics follow. So a replica
// remembers the subqueues that it has found to be long. It asks for their ends by name, and groups
// only the rest.

const (
	// isLongSQL is NULL for a subqueue that is cheaper to scan than to name.
	isLongSQL = "IF(COUNT(*) >= 64, 'long', NULL)"
	// maxLongSubqueues bounds a statement's size.
	maxLongSubqueues = 256
	// An event with at least manySubqueues subqueues is remembered even if each is short, so that
	// [Store.EventsWithQueue] need not scan its queue.
	manySubqueues = 64
	// longMemory is how long an event is remembered if nothing reads its queue.
	longMemory = time.Minute
)

// longSubqueues remembers each event's long subqueues. It affects only how fast a query is, and
// never its answer.
type longSubqueues struct {
	mu      sync.Mutex
	byEvent map[string]longEntry
}

type longEntry struct {
	subqueues []string
	asked     time.Time // when the read that found them began
}

func (l *longSubqueues) of(eventID string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byEvent[eventID].subqueues
}

// set records the long subqueues that a read found. all is how many subqueues it found, long or short. set does
// nothing if a read that began later has been recorded, because this one may have seen the queue before it grew.
func (l *longSubqueues) set(eventID string, subqueues []string, all int, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byEvent[eventID].asked.After(asked) {
		return
	}
	if len(subqueues) == 0 && all < manySubqueues {
		delete(l.byEvent, eventID)
		return
	}
	if l.byEvent == nil {
		l.byEvent = make(map[string]longEntry)
	}
	l.byEvent[eventID] = longEntry{subqueues[:min(len(subqueues), maxLongSubqueues)], asked}
}

// events lists the events that have a long subqueue, or many subqueues. It forgets any whose queue has not
// been read for longMemory.
func (l *longSubqueues) events() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byEvent, func(_ string, e longEntry) bool { return time.Since(e.asked) > longMemory })
	return slices.Collect(maps.Keys(l.byEvent))
}

// isLongSubqueue reports whether the row describes a subqueue that is long, or that was long and is
// not yet empty.
func (r *unionRow) isLongSubqueue() bool {
	return (r.source == fromSubqueues && r.name != nil) || (r.source == fromLongSubqueue && r.extra != 0)
}
