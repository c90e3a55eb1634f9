package feed

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// maxEventsInPage bounds the queries of one pull, and the size of its ack.
const maxEventsInPage = 50

// A Pull asks for a page of the changes of all events.
type Pull struct {
	Consumer, Ack string
	Size          int
	// Emit adds a change to the page, unless it reports that there is no room.
	Emit func(eventID string, r *sale.Reservation) bool
}

// A Page is what a [Pull] gives besides its changes.
type Page struct {
	Ack string
	// Lost lists the events of which the consumer has missed changes.
	Lost []string
}

var errPageFull = errors.New("the page is full")

// Pull moves a consumer past the page that it acknowledges, and emits the next. The events with changes share the page, so a
// busy one can't keep the others waiting.
func (h *Hub) Pull(ctx context.Context, pull Pull) (Page, error) {
	places, err := h.acknowledge(ctx, pull)
	if err != nil {
		return Page{}, err
	}
	// The heads are read after the places, so a place can be beyond its head only if changes were lost.
	peeks, err := h.store.PeekAllFeeds(ctx)
	if err != nil {
		return Page{}, err
	}
	events := behind(places, peeks)
	events = events[:min(len(events), maxEventsInPage, pull.Size)]
	page, left := Page{Ack: pull.Ack}, pull.Size
	var moves []store.Move
	for i, id := range events {
		share := left / (len(events) - i)
		left -= share
		to, lost, err := h.pullEvent(ctx, id, cursorAt(places[id]), func(r *sale.Reservation) bool {
			fits := share > 0 && pull.Emit(id, r)
			if fits {
				share--
			}
			return fits
		})
		if left += share; err != nil {
			return Page{}, err
		}
		if lost {
			page.Lost = append(page.Lost, id)
		}
		if to.place() != places[id] {
			moves = append(moves, store.Move{Event: id, From: places[id], To: to.place()})
		}
	}
	if len(moves) > 0 {
		slices.SortFunc(moves, func(a, b store.Move) int { return strings.Compare(a.Event, b.Event) }) // This is their lock order.
		page.Ack = ackText(pull.Consumer, moves)
	}
	return page, nil
}

// acknowledge returns the consumer's places after the moves of its ack.
func (h *Hub) acknowledge(ctx context.Context, pull Pull) (map[string]store.Place, error) {
	moves, err := parseAck(pull.Consumer, pull.Ack)
	if err != nil {
		return nil, err
	}
	places, err := h.store.ConsumerPlaces(ctx, pull.Consumer)
	if err != nil {
		return nil, err
	}
	moves = slices.DeleteFunc(moves, func(m store.Move) bool { return !applies(m, places[m.Event]) })
	for _, m := range moves {
		if places[m.Event] = m.To; m.To == (store.Place{}) {
			delete(places, m.Event)
		}
	}
	return places, h.store.MoveConsumer(ctx, pull.Consumer, moves)
}

// behind returns, in random order, the events whose feeds don't end at the consumer's place.
func behind(places map[string]store.Place, peeks map[string]store.FeedPeek) (events []string) {
	for id, peek := range peeks {
		at := cursorAt(places[id])
		atEnd := at == Cursor{} && peek.LastSeq == 0 || at.epoch == peek.Epoch && at.seq > peek.LastSeq && !at.beyond(peek.FeedHead)
		if peek.Pending || !atEnd {
			events = append(events, id)
		}
	}
	for id := range places {
		if _, exists := peeks[id]; !exists {
			events = append(events, id)
		}
	}
	rand.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

// pullEvent emits an event's changes from a cursor on, and returns the cursor after the last that it emitted. If changes are
// lost, it goes on after them. The cursor is zero if the event is gone.
func (h *Hub) pullEvent(ctx context.Context, eventID string, at Cursor, emit func(*sale.Reservation) bool) (_ Cursor, lost bool, _ error) {
	head, _, err := h.store.NumberChanges(ctx, eventID)
	switch {
	case reason.Of(err) == reason.EventNotFound:
		return Cursor{}, at != Cursor{}, nil
	case err != nil && !errors.Is(err, store.ErrLocked): // After ErrLocked, the numbered changes can still be read.
		return at, false, err
	}
	oldest := Cursor{epoch: head.Epoch, seq: head.TrimmedSeq + 1}
	at = cmp.Or(at, Cursor{epoch: head.Epoch, seq: 1})
	if at.epoch != head.Epoch || at.seq < oldest.seq || at.beyond(head) {
		at, lost = oldest, true
	}
	r := reader{store: h.store, eventID: eventID, at: at, sets: 2, emit: func(change *sale.Reservation, after Cursor) error {
		if !emit(change) {
			return errPageFull
		}
		at = after
		return nil
	}}
	switch err := r.catchUp(ctx, head); {
	case err == nil:
		return r.at, lost, nil
	case errors.Is(err, errPageFull):
		return at, lost, nil
	case errors.Is(err, errLostChanges):
		return oldest, true, nil
	case errors.Is(err, errExpired), errors.Is(err, errUnreadable): // The next row is missing or damaged.
		next := Cursor{epoch: head.Epoch, seq: head.LastSeq + 1}
		page, err := h.store.Changes(ctx, eventID, r.at.seq+1, 1)
		if len(page.Sets) > 0 {
			next.seq = min(next.seq, page.Sets[0].Seq)
		}
		return next, true, err
	default:
		return at, lost, err
	}
}
