package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// maxBehind is how many changes a watcher may fall behind before its stream is ended.
const maxBehind = 1024

var errBehind = &reason.Error{Reason: reason.Overloaded, Message: "this stream fell too far behind its reservation; watch it again"}

type watcher struct {
	id   string
	wake background.Signal
	// newest is the latest state that the watcher has been given. The tail's mutex guards it.
	newest *sale.Reservation

	mu      sync.Mutex
	updates []update
}

// An update with neither a reservation nor an error means that the reservation doesn't exist yet.
type update struct {
	reservation *sale.Reservation
	err         error
	// early marks a change that came straight from this replica's commit. It may arrive before an
	// earlier change that another replica committed.
	early bool
}

// push never waits, so a slow watcher holds nobody up.
func (w *watcher) push(u update) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case u.early && len(w.updates) > 1: // The watcher is behind anyway, and the tail will deliver this change.
	case len(w.updates) < maxBehind:
		w.updates = append(w.updates, u)
	case len(w.updates) == maxBehind:
		w.updates = append(w.updates, update{err: errBehind})
	}
	w.wake.Send()
}

func (w *watcher) pop() (u update, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.updates) == 0 {
		return u, false
	}
	u, w.updates = w.updates[0], w.updates[1:]
	return u, true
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
	w := &watcher{id: id, wake: background.NewSignal()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fresh[w] = struct{}{}
	if reason.Of(t.state.err) == reason.EventNotFound {
		w.push(update{err: t.state.err}) // The tail has ended.
	}
	t.wake.Send()
	return &Watch{watcher: w, tail: t, leave: leave}, nil
}

// Next returns the reservation's state, and then each later version. It returns nil if tick fires
// first. If there is no such reservation yet, it returns RESERVATION_NOT_FOUND once.
func (w *Watch) Next(ctx context.Context, tick <-chan time.Time) (*sale.Reservation, error) {
	for {
		for u, ok := w.watcher.pop(); ok; u, ok = w.watcher.pop() {
			switch {
			case u.err != nil:
				return nil, u.err
			case u.reservation == nil:
				return nil, reason.NoSuchReservation(w.watcher.id)
			case u.early && u.reservation.Version != w.version+1: // The tail will deliver any versions that are missing, in order.
			case u.reservation.Version > w.version: // The first state may be ahead of the tail.
				w.version = u.reservation.Version
				return u.reservation, nil
			}
		}
		select {
		case <-w.watcher.wake:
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
