package hot

import (
	"context"
	"maps"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/event"
)

const findInterval = time.Second

// startWriters starts a log writer for each event that is or was hot. It skips an event whose log writer has
// retired, until the event is edited. If MySQL stalls, the log writers that are already running carry on.
func (l *Layer) startWriters(ctx context.Context) error {
	heads, err := l.store.HotEvents(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	revisions := make(map[string]int64, len(heads))
	for _, head := range heads {
		revisions[head.EventID] = head.Revision
		if l.retired[head.EventID] != head.Revision {
			l.writerOf(head.EventID)
		}
	}
	maps.DeleteFunc(l.retired, func(id string, revision int64) bool { return revisions[id] != revision })
	return nil
}

// wakeWriter makes an event's log writer read the log at once, and starts one if there is none.
func (l *Layer) wakeWriter(eventID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writerOf(eventID).Send()
}

// writerOf returns the signal that wakes an event's log writer, and starts one if there is none. The caller holds the mutex.
func (l *Layer) writerOf(eventID string) background.Signal {
	wake := l.writers[eventID]
	if wake == nil {
		wake = background.NewSignal()
		l.writers[eventID] = wake
		l.jobs.Go(func() { (&logWriter{Layer: l, eventID: eventID}).loop(wake) })
	}
	return wake
}

// retire records that an event's log writer is stopping, so that startWriters starts no other at this revision.
// If the log writer has a wake-up pending, it must go on, and retire reports false.
func (l *Layer) retire(eventID string, revision int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.writers[eventID]) > 0 {
		return false
	}
	delete(l.writers, eventID)
	l.retired[eventID] = revision
	return true
}

// find looks for an order in Redis. If the order is in the log, find also makes sure that this replica has a
// log writer. There may be no other: a replica may have accepted the order after the others' log writers
// had retired, and then died.
func (l *Layer) find(e *event.Event, id string) finding {
	found := l.redis.find(e, id)
	if found.logged != nil {
		l.wakeWriter(e.ID)
	}
	return found
}
