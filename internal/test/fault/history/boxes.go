package history

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
)

// Holders is how many people share an event's boxes. If it is 0, boxes are not issued. Otherwise each has a serial
// and a holder, and a holder may have [BoxesPerHolder].
type Holders uint32

// BoxesPerHolder is the limit per holder.
const BoxesPerHolder = 3

// Limit returns the limit per holder under some settings, or 0 for none.
func (h Holders) Limit(s Settings) int64 {
	if h == 0 || s.HoldersUnlimited {
		return 0
	}
	return BoxesPerHolder
}

// Of returns the holder of all of an order's boxes, or "" if they have none.
func (h Holders) Of(order string) string {
	if h == 0 {
		return ""
	}
	return fmt.Sprint("holder-", crc32.ChecksumIEEE([]byte(order))%uint32(h))
}

// An IssuedBox is a box that has an identity.
type IssuedBox struct {
	Serial, Holder string
	Revoked        bool
	Uses           int
}

// Boxes lists an order's issued boxes. It is JSON, so that versions can be compared.
type Boxes string

// NewBoxes returns the list of some boxes.
func NewBoxes(list ...IssuedBox) Boxes {
	if len(list) == 0 {
		return ""
	}
	text, _ := json.Marshal(list) // It has only text, numbers and flags.
	return Boxes(text)
}

// All undoes [NewBoxes].
func (b Boxes) All() (list []IssuedBox) {
	if b != "" {
		_ = json.Unmarshal([]byte(b), &list) // Only NewBoxes makes the text.
	}
	return list
}

// Find returns the box with a serial, or the zero value.
func (b Boxes) Find(serial string) IssuedBox {
	for _, box := range b.All() {
		if box.Serial == serial {
			return box
		}
	}
	return IssuedBox{}
}

// Live returns the boxes that have not been revoked.
func (b Boxes) Live() []IssuedBox {
	return slices.DeleteFunc(b.All(), func(box IssuedBox) bool { return box.Revoked })
}
