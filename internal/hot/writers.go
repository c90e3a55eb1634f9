package hot

import (
	"context"
	"maps"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/event"
)

const findInterval = time.Second

// startWriters starts a log writer for each event that is or was hot, except those that have not changed since their
// writer retired. If MySQL stalls, the log writers that are already running carry on.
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

// wakeWriter has an event's log read at once.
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

// retire ends an event's log writer until the event has another revision. It reports false if the writer has been woken meanwhile.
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

// find looks for an order in Redis. A replica that accepted it after the others' writers had retired may
// have died, so finding it in the log makes sure that this replica has a writer.
func (l *Layer) find(e *event.Event, id string) finding {
	found := l.redis.find(e, id)
	if found.logged != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.writerOf(e.ID)
	}
	return found
}
