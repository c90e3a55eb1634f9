package feed

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/stockshard/stockshard/internal/reason"
)

// A Cursor identifies the next change to read. Callers store its text, so the format must not
// change. It is three varints, and then a checksum of those and the event's id.
type Cursor struct{ epoch, seq, index int64 }

// Text returns the cursor as callers see it.
func (c Cursor) Text(eventID string) string {
	raw := make([]byte, 0, 24)
	for _, n := range []int64{c.epoch, c.seq, c.index} {
		raw = binary.AppendVarint(raw, n)
	}
	sum := crc32.Update(crc32.ChecksumIEEE([]byte(eventID)), crc32.IEEETable, raw)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, sum))
}

// ParseCursor reads a cursor of an event's feed. The empty text is the zero cursor.
func ParseCursor(eventID, text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	raw, _ := base64.RawURLEncoding.DecodeString(text) // The comparison below catches any fault.
	for _, n := range []*int64{&c.epoch, &c.seq, &c.index} {
		var size int
		*n, size = binary.Varint(raw)
		raw = raw[max(0, size):]
	}
	if c.epoch < 1 || c.seq < 1 || c.index < 0 || c.Text(eventID) != text {
		return Cursor{}, reason.Invalid("cursor", "is not a cursor from the feed of event %q", eventID)
	}
	return c, nil
}
