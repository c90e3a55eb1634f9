package hot

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
)

const (
	// The lease keeps two replicas from writing the same orders at once. Nothing breaks if they do,
	// so the lease can be short enough for a quick takeover.
	lease = 1500 * time.Millisecond
	// pageSize is enough orders to fill all the batches that an event can have in flight.
	pageSize = 1536
	// keyLife is how long Redis keeps the keys of an event that is no longer calibrated.
	keyLife = 7 * 24 * time.Hour
)

// A logPage holds the oldest orders of an event's log.
type logPage struct {
	orders []*order
	// calibrated is false if the counts are gone, or were never loaded.
	calibrated bool

	damaged []string // the ids of entries that can't be read
}

// readLog takes the lease for a replica, and reads the oldest orders in the log. They stay in the
// log until they are acknowledged. It returns nil if another replica has the lease.
func (s *scripts) readLog(ctx context.Context, e *event.Event, replica string) (page *logPage, err error) {
	err = s.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error {
		reply, err := readLogScript.Run(ctx, r, keys(e), replica, lease.Milliseconds(), pageSize).StringSlice()
		if err != nil || len(reply) == 0 {
			return err
		}
		page = &logPage{calibrated: reply[0] == "1"}
		for pairs := reply[1:]; len(pairs) >= 2; pairs = pairs[2:] {
			if o := parseOrder(pairs[0], pairs[1]); o != nil {
				page.orders = append(page.orders, o)
			} else {
				page.damaged = append(page.damaged, pairs[0])
			}
		}
		return nil
	})
	return page, err
}

// A storedOrder is one that MySQL has decided.
type storedOrder struct {
	*order
	tookStock bool
}

// ack takes a page's stored and damaged orders out of the log.
func (s *scripts) ack(ctx context.Context, e *event.Event, page *logPage, stored []storedOrder) error {
	var args []any
	for _, o := range stored {
		args = append(args, o.ID, o.Ticket, o.User, o.Quantity, o.tookStock)
	}
	for _, id := range page.damaged {
		args = append(args, id, "", "", 0, true)
	}
	if len(args) == 0 {
		return nil
	}
	return s.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error {
		return ackScript.Run(ctx, r, keys(e), args...).Err()
	})
}

// forget drops all that Redis holds for an event.
func (s *scripts) forget(ctx context.Context, e *event.Event) error {
	return s.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error { return r.Unlink(ctx, keys(e)...).Err() })
}
