package feed

import (
	"context"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
)

// backlog is how many changes a watcher may fall behind before it skips the oldest.
const backlog = 16

type watcher struct {
	id      string
	updates chan update
}

// An update with neither field means that the reservation doesn't exist yet.
type update struct {
	reservation *sale.Reservation
	err         error
}

// push never waits, so a slow watcher holds nobody up. The tail's lock is held.
func (w *watcher) push(u update) {
	for {
		select {
		case w.updates <- u:
			return
		default:
		}
		select {
		case <-w.updates:
		default:
		}
	}
}

// A Watch follows one reservation.
type Watch struct {
	watcher *watcher
	tail    *tail
	leave   func()
	version int64
}

// Watch starts to follow a reservation. The caller must close the result.
func (h *Hub) Watch(eventID, id string) (*Watch, error) {
	t, leave, err := h.join(eventID, &h.watchers, maxWatchers)
	if err != nil {
		return nil, err
	}
	w := &watcher{id: id, updates: make(chan update, backlog)}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fresh[w] = struct{}{}
	if sale.ReasonOf(t.state.err) == sale.EventNotFound {
		w.push(update{err: t.state.err}) // the tail has ended
	}
	t.nudge()
	return &Watch{watcher: w, tail: t, leave: leave}, nil
}

// Next returns the reservation's state, and then each later version. It returns nil
// if tick fires first, and RESERVATION_NOT_FOUND once if there is no such reservation
// yet.
func (w *Watch) Next(ctx context.Context, tick <-chan time.Time) (*sale.Reservation, error) {
	for {
		select {
		case u := <-w.watcher.updates:
			switch {
			case u.err != nil:
				return nil, u.err
			case u.reservation == nil:
				return nil, sale.NoSuchReservation(w.watcher.id)
			case u.reservation.Version > w.version: // the first state may be ahead of the tail
				w.version = u.reservation.Version
				return u.reservation, nil
			}
		case <-tick:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close ends the watch.
func (w *Watch) Close() {
	defer w.leave()
	t, id := w.tail, w.watcher.id
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.fresh, w.watcher)
	t.watchers[id] = slices.DeleteFunc(t.watchers[id], func(other *watcher) bool { return other == w.watcher })
	if len(t.watchers[id]) == 0 {
		delete(t.watchers, id)
	}
}
