package hot

import (
	"context"
	"encoding/json"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
)

// A verdict is Redis's answer to an order.
type verdict int64

// The verdicts, as accept.lua returns them.
const (
	// declined means that Redis didn't take the order, for any reason including a failure. MySQL
	// then decides the order.
	declined verdict = iota
	// accepted means that Redis has deducted the order from its count, and logged it.
	accepted
	// seen means that an order with this id was accepted before.
	seen
)

func (v verdict) String() string { return [...]string{"declined", "accepted", "seen"}[v] }

type offer struct {
	*order
	limit int64
}

// offer asks Redis to accept an order. limit is how many of the ticket the user may have, or 0 for
// any number. If the answer is lost, the order counts as declined and goes to MySQL, although it
// may be in the log too. The reservation's primary key keeps it from being stored twice.
func (s *scripts) offer(e *event.Event, o *order, limit int64) verdict {
	return s.offers.Ask(e, offer{o, limit})
}

func (s *scripts) sendOffers(e *event.Event, offers []offer) (verdicts []verdict) {
	args := append(make([]any, 0, 1+6*len(offers)), e.QueueBound())
	for _, o := range offers {
		entry, _ := json.Marshal(o.order) // Strings and numbers can't fail.
		args = append(args, o.ID, o.Ticket, o.User, o.Quantity, o.limit, entry)
	}
	_ = s.client.Call(context.Background(), func(ctx context.Context, r redis.Cmdable) error {
		reply, err := acceptScript.Run(ctx, r, keys(e), args...).Int64Slice()
		for _, v := range reply {
			verdicts = append(verdicts, verdict(v))
		}
		return err
	})
	return verdicts
}

// A finding is what Redis knows of a reservation id.
type finding struct {
	// answered is false if Redis failed, and then nothing is known.
	answered bool
	// seen says that the id was accepted at some time.
	seen bool
	// logged is the order, if it is still in the log.
	logged *order
}

// find looks up a reservation id.
func (s *scripts) find(e *event.Event, id string) finding { return s.finds.Ask(e, id) }

func (s *scripts) sendFinds(e *event.Event, ids []string) (findings []finding) {
	_ = s.client.Call(context.Background(), func(ctx context.Context, r redis.Cmdable) error {
		entries, err := findScript.Run(ctx, r, keys(e), ids).Slice()
		for i, entry := range entries {
			text, known := entry.(string)
			findings = append(findings, finding{answered: true, seen: known, logged: parseOrder(ids[i], text)})
		}
		return err
	})
	return findings
}
