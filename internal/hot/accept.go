package hot

import (
	"context"
	"encoding/json"

	"github.com/stockshard/stockshard/internal/event"
)

// A Verdict is Redis's answer to an order.
type Verdict int64

// The verdicts, as accept.lua returns them.
const (
	// Declined covers every reason, failure included. MySQL decides the order.
	Declined Verdict = iota
	// Accepted means that the order is deducted and logged.
	Accepted
	// Seen means that its id was accepted before.
	Seen
)

func (v Verdict) String() string { return [...]string{"declined", "accepted", "seen"}[v] }

type offer struct {
	*Order
	limit int64
}

// Offer asks Redis to take an order from a user who may have up to limit, or any
// number if it is 0. An order whose answer is lost is Declined, and may be in the log
// all the same. MySQL's primary key makes the two one.
func (r *Redis) Offer(e *event.Event, o *Order, limit int64) Verdict {
	return r.offers.ask(e, offer{o, limit})
}

func (r *Redis) sendOffers(e *event.Event, offers []offer) (verdicts []Verdict) {
	args := append(make([]any, 0, 1+6*len(offers)), e.QueueBound())
	for _, o := range offers {
		entry, _ := json.Marshal(o.Order) // strings and numbers can't fail
		args = append(args, o.ID, o.Ticket, o.User, o.Quantity, o.limit, entry)
	}
	_ = r.call(context.Background(), func(ctx context.Context) error {
		reply, err := acceptScript.Run(ctx, r.client, keys(e), args...).Int64Slice()
		for _, v := range reply {
			verdicts = append(verdicts, Verdict(v))
		}
		return err
	})
	return verdicts
}

// A Trace is what Redis knows of a reservation id.
type Trace struct {
	// Answered is false if Redis failed, and then nothing is known.
	Answered bool
	// Seen says that the id was accepted at some time.
	Seen bool
	// Logged is the order, if it has yet to be taken out of the log.
	Logged *Order
}

// Find looks up a reservation id.
func (r *Redis) Find(e *event.Event, id string) Trace { return r.finds.ask(e, id) }

func (r *Redis) sendFinds(e *event.Event, ids []string) (traces []Trace) {
	_ = r.call(context.Background(), func(ctx context.Context) error {
		entries, err := findScript.Run(ctx, r.client, keys(e), ids).Slice()
		for i, entry := range entries {
			text, seen := entry.(string)
			traces = append(traces, Trace{Answered: true, Seen: seen, Logged: parseOrder(ids[i], text)})
		}
		return err
	})
	return traces
}
