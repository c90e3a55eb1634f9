package feed

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// A Cursor is the next change to read. Callers store its text, which is therefore a
// stored format: three varints, and a checksum of them and the event's id.
//
// A database that has lost changes gives their numbers to new ones. So a cursor also carries a mark of the
// batch that its reader's last change came from. If another batch now has that number, changes were lost.
type Cursor struct {
	epoch, seq, index int64
	mark              mark
}

// A mark tells a batch from any other that has had its number. Zero means that the batch is
// not known, as in a cursor of the first release.
type mark uint32

func markOf(id store.BatchID) mark {
	if id == store.NoBatch {
		return 0
	}
	return max(1, mark(id))
}

// contradicts reports whether the batch that now has the mark's number is known to be another.
func (m mark) contradicts(id store.BatchID) bool {
	return m != 0 && id != store.NoBatch && m != markOf(id)
}

// The first release wrote only the epoch, seq and index, and its replicas must be able to read a marked
// cursor too. So a marked cursor is written with seq-1, and with an index that holds the mark above
// indexBits and the true index below. An old replica finds that index beyond the end of batch seq-1, and
// goes on at the start of batch seq.
const indexBits = 24

// Text returns the cursor as callers see it.
func (c Cursor) Text(eventID string) string {
	numbers := []int64{c.epoch, c.seq, c.index}
	if c.mark != 0 {
		numbers = []int64{c.epoch, c.seq - 1, int64(c.mark)<<indexBits | c.index}
	}
	raw := make([]byte, 0, 32)
	for _, n := range numbers {
		raw = binary.AppendVarint(raw, n)
	}
	return withChecksum(eventID, raw)
}

// withChecksum returns raw as text, followed by a checksum that ties it to the event or consumer that it belongs to.
func withChecksum(owner string, raw []byte) string {
	sum := crc32.Update(crc32.ChecksumIEEE([]byte(owner)), crc32.IEEETable, raw)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, sum))
}

// ParseCursor reads a cursor of an event's feed. The empty text is the zero cursor.
func ParseCursor(eventID, text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	raw, _ := base64.RawURLEncoding.DecodeString(text) // Any fault shows in the comparison below.
	for _, n := range []*int64{&c.epoch, &c.seq, &c.index} {
		var size int
		*n, size = binary.Varint(raw)
		raw = raw[max(0, size):]
	}
	if c.index >= 1<<indexBits {
		c.seq, c.mark, c.index = c.seq+1, mark(c.index>>indexBits), c.index%(1<<indexBits)
	}
	if c.epoch < 1 || c.seq < 1 || c.index < 0 || c.Text(eventID) != text {
		return Cursor{}, reason.Invalid("cursor", "is not a cursor from the feed of event %q", eventID)
	}
	return c, nil
}

// beyond reports whether the cursor's reader has seen a change that a feed with this head lacks.
func (c Cursor) beyond(head store.FeedHead) bool {
	if c.seq == head.LastSeq+1 {
		return c.index > 0 || c.mark.contradicts(head.LastBatch)
	}
	return c.seq > head.LastSeq
}

// contradicts reports whether a page that starts at the cursor shows that the marked batch was lost.
func (c Cursor) contradicts(page store.ChangePage) bool {
	if c.index > 0 {
		return len(page.Sets) > 0 && c.mark.contradicts(page.Sets[0].Batch)
	}
	return c.mark.contradicts(page.Before)
}
