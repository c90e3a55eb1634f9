package sale

import "github.com/stockshard/stockshard/internal/event"

// ServeQueue asks for the queue to be served, batch after batch, until a batch changes nothing. It
// does no work itself, because each batch in its lane begins with the orders of a [QueueFront].
type ServeQueue struct{}

func (ServeQueue) Keys() []Key                { return nil }
func (ServeQueue) Lane() Lane                 { return ServeLane }
func (ServeQueue) reads(*event.Event, *Query) {}

func (c ServeQueue) decide(d *decider) Outcome {
	if d.Front == nil || !d.writes.Empty() {
		return Outcome{Next: c, AfterCommit: !d.writes.Empty()}
	}
	return Outcome{}
}
