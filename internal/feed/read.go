package feed

import (
	"context"
	"errors"
	"fmt"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

var errExpired = reason.Errorf(reason.CursorExpired, "the change feed no longer has the changes after this cursor; "+
	"catch up with ListReservations, and read again with no cursor")

var errUnreadable = errors.New("a row of the feed can't be read")

// Read passes an event's changes to emit, from a cursor on, until ctx ends. The zero
// cursor starts at the oldest change that is kept. A reader goes at its own pace, and
// holds no connection while emit runs.
func (h *Hub) Read(ctx context.Context, eventID string, from Cursor, emit func(*sale.Reservation, Cursor) error) error {
	t, leave, err := h.join(eventID, &h.readers, maxReaders)
	if err != nil {
		return err
	}
	defer leave()
	r := reader{store: h.store, eventID: eventID, at: from, sets: store.MaxChangeSets, emit: emit}
	// A poll that was under way when this reader joined may have read the head before another replica gave
	// out the cursor. So only from the second poll on can a cursor be known to be beyond the end.
	for polls, seen := 0, t.current(); ; polls++ {
		if reason.Of(seen.err) == reason.EventNotFound {
			return seen.err
		}
		select {
		case <-seen.stale:
		case <-ctx.Done():
			return ctx.Err()
		}
		seen = t.current()
		if seen.err != nil {
			return seen.err
		}
		if polls > 0 && r.at.epoch == seen.head.Epoch && r.at.beyond(seen.head) {
			return errLostChanges
		}
		if polls == 0 { // The check above needs a second poll, and a tail polls only when it is woken.
			t.wake.Send()
		}
		if err := r.catchUp(ctx, seen.head); err != nil {
			return err
		}
	}
}

type reader struct {
	store   *store.Store
	eventID string
	at      Cursor
	sets    int // to read next; it doubles with each read
	emit    func(*sale.Reservation, Cursor) error
}

func (r *reader) catchUp(ctx context.Context, head store.FeedHead) error {
	fromOldest := r.at == Cursor{}
	if fromOldest {
		if head.LastSeq == head.TrimmedSeq {
			return nil
		}
		r.at = Cursor{epoch: head.Epoch, seq: head.TrimmedSeq + 1}
	}
	if r.at.epoch != head.Epoch || r.at.seq <= head.TrimmedSeq {
		return errExpired
	}
	for r.at.seq <= head.LastSeq {
		page, err := r.store.Changes(ctx, r.eventID, r.at.seq, r.sets)
		r.sets = min(2*r.sets, store.MaxChangeSets)
		switch sets := page.Sets; {
		case err != nil:
			return err
		case fromOldest && (len(sets) == 0 || sets[0].Seq > head.LastSeq):
			r.at = Cursor{}
			return nil
		case fromOldest: // A trim may have dropped more changes since the head was read.
			r.at.seq, fromOldest = sets[0].Seq, false
		case len(sets) == 0 || sets[0].Seq != r.at.seq:
			return errExpired
		case r.at.contradicts(page):
			return errLostChanges
		}
		for _, set := range page.Sets {
			if set.Seq > head.LastSeq {
				break // The cursor stays within the tail's head, so only lost changes can put it beyond that.
			}
			if err := r.send(set); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) send(set store.ChangeSet) error {
	if set.Seq != r.at.seq {
		return errExpired // Numbers have no gaps, so a trim has overtaken this reader.
	}
	if set.Err != nil {
		return fmt.Errorf("%w: %w", errUnreadable, set.Err)
	}
	next := Cursor{epoch: r.at.epoch, seq: set.Seq + 1, mark: markOf(set.Batch)}
	for i := r.at.index; i < int64(len(set.Reservations)); i++ {
		after := next
		if i+1 < int64(len(set.Reservations)) {
			after = Cursor{epoch: r.at.epoch, seq: set.Seq, index: i + 1, mark: next.mark}
		}
		if err := r.emit(set.Reservations[i], after); err != nil {
			return err
		}
	}
	r.at = next
	return nil
}
