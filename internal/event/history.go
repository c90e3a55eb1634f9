package event

import "time"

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
)

// A HistoryEntry records one administrative change.
type HistoryEntry struct {
	Revision int64
	Time     time.Time
	Actor    string
	Action   Action
	Changes  []string
}
