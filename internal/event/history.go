package event

import (
	"strings"
	"time"
	"unicode"

	"github.com/stockshard/stockshard/internal/reason"
)

// An Action is a kind of administrative change.
type Action string

// The actions, spelled as they are stored.
const (
	ActionApply   Action = "APPLY"
	ActionPause   Action = "PAUSE"
	ActionResume  Action = "RESUME"
	ActionReshard Action = "RESHARD"
	ActionRepair  Action = "REPAIR"
	ActionDelete  Action = "DELETE"
	ActionShare   Action = "SHARE"
	ActionBreaker Action = "BREAKER"
	ActionErase   Action = "ERASE"
	ActionAdjust  Action = "ADJUST"
	ActionCodes   Action = "CODES"
	ActionVoid    Action = "VOID"
)

// CheckReason checks the text with which an admin explains a change in the history.
func CheckReason(text string) error {
	const maxBytes = 500
	switch {
	case len(text) > maxBytes:
		return reason.Invalid("reason", "is %d bytes long; the most is %d", len(text), maxBytes)
	case strings.ContainsFunc(text, unicode.IsControl):
		return reason.Invalid("reason", "contains a line break or another control character")
	}
	return nil
}

// A HistoryEntry records one administrative change.
type HistoryEntry struct {
	Revision int64
	Time     time.Time
	Actor    string
	Action   Action
	Changes  []string
}
