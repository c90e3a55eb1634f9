package feed

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"hash/crc32"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// An ack is the moves that a page makes, as a caller keeps them. It is a stored format: JSON, and a checksum of that and the
// consumer's name.
func ackText(consumer string, moves []store.Move) string {
	raw, _ := json.Marshal(moves) // This can't fail, since it has only ids and numbers.
	return withChecksum(consumer, raw)
}

func parseAck(consumer, text string) (moves []store.Move, _ error) {
	if text == "" {
		return nil, nil
	}
	raw, _ := base64.RawURLEncoding.DecodeString(text) // Any fault shows in the comparison below.
	_ = json.Unmarshal(raw[:max(0, len(raw)-crc32.Size)], &moves)
	valid := func(m store.Move) bool {
		return reason.CheckName("", m.Event) == nil && min(m.To.Epoch, m.To.NextSeq, m.To.NextIndex) >= 0
	}
	if ackText(consumer, moves) != text || len(moves) > maxEventsInPage ||
		slices.ContainsFunc(moves, func(m store.Move) bool { return !valid(m) }) {
		return nil, reason.Invalid("ack", "is not from a page of consumer %q", consumer)
	}
	return moves, nil
}

func (c Cursor) place() store.Place {
	return store.Place{Epoch: c.epoch, NextSeq: c.seq, NextIndex: c.index, Mark: int64(c.mark)}
}

func cursorAt(p store.Place) Cursor {
	if p.Finished() {
		return Cursor{} // Any event that has its id now is a new one.
	}
	return Cursor{p.Epoch, p.NextSeq, p.NextIndex, mark(p.Mark)}
}

// applies reports whether a move is still to be made by a consumer who is stored at a place. It is if the place is the move's
// start. It also is if the place is before that, because the database has then lost an earlier move, and only the new place can
// show whether it has lost changes too. An ack that is repeated or late moves nothing.
func applies(m store.Move, at store.Place) bool {
	before := func(p store.Place) bool {
		return at.Epoch == p.Epoch && cmp.Or(cmp.Compare(at.NextSeq, p.NextSeq), cmp.Compare(at.NextIndex, p.NextIndex)) < 0
	}
	return at != m.To && (at == m.From || at == store.Place{} || before(m.From) && before(m.To))
}
