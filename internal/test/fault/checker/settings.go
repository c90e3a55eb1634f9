package checker

import (
	"slices"

	"github.com/stockshard/stockshard/internal/test/fault/history"
)

// A setting is a change of settings, with all of its attempts.
type setting struct {
	history.Settings
	window
}

var edits = []history.RPC{history.ApplyEvent, history.AdjustStock, history.SetPaused}

// readSettings relies on an event's having one operator, who repeats a change until it
// is answered. Any of the attempts may be the one that took effect.
func (c *check) readSettings(calls []history.Call) {
	from := never
	for _, call := range calls {
		if !slices.Contains(edits, call.RPC) || call.Outcome == history.NotDone {
			continue
		}
		from = min(from, call.Start)
		s := setting{call.Settings, window{from, call.End}}
		wave := c.event.RunTime(call.Wave)
		switch {
		case call.Outcome == history.Unknown:
			continue
		case call.Outcome == history.OK && call.Wave != 0:
			s.window = window{max(from, wave-clockSlack), max(call.End, wave+clockSlack)}
			c.settings = append(c.settings, s)
			c.Feats[Wave]++
		case call.Outcome == history.OK:
			c.settings = append(c.settings, s)
		case call.Outcome == history.CapacityBelowTaken && call.Wave == 0:
			c.tooLow = append(c.tooLow, s)
		case call.Outcome == history.InvalidField && call.Wave != 0 && wave-clockSlack <= call.End:
			// The wave's time had passed when the call arrived.
		default:
			c.fail(FalseRefusal, "%s", &call)
		}
		from = never
	}
	if from != never {
		c.fail(Unsettled, "the change of settings that began at %s was never answered", from)
	}
	if len(c.settings) == 0 {
		c.fail(Uncaused, "the event was never created")
	}
}

// during reports whether any settings that may have been in force in w match.
func (c *check) during(w window, match func(history.Settings) bool) bool {
	for i, s := range slices.Backward(c.settings) {
		if s.from > w.to && i > 0 {
			continue
		}
		if match(s.Settings) {
			return true
		}
		if s.to < w.from {
			break // These settings had replaced all earlier ones before w began.
		}
	}
	return false
}
