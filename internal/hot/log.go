package hot

import (
	"context"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	// The lease keeps replicas from writing the same orders at once. Nothing breaks
	// if two do, so it can be short enough for a quick takeover.
	lease = 1500 * time.Millisecond
	// claimSize fills the batches that an event can have in flight.
	claimSize = 1536
	// keyLife clears away an event that is no longer calibrated.
	keyLife = 7 * 24 * time.Hour
)

// A Claim is the head of an event's log.
type Claim struct {
	Orders []*Order
	// Calibrated is false if the counts are gone, or were never loaded.
	Calibrated bool

	damaged []string
}

// Claim reads the oldest logged orders for a worker. They stay in the log until they
// are acknowledged. It returns nil if another worker has the lease.
func (r *Redis) Claim(ctx context.Context, e *event.Event, worker string) (c *Claim, err error) {
	err = r.call(ctx, func(ctx context.Context) error {
		reply, err := claimScript.Run(ctx, r.client, keys(e), worker, lease.Milliseconds(), claimSize).StringSlice()
		if err != nil || len(reply) == 0 {
			return err
		}
		c = &Claim{Calibrated: reply[0] == "1"}
		for pairs := reply[1:]; len(pairs) >= 2; pairs = pairs[2:] {
			if o := parseOrder(pairs[0], pairs[1]); o != nil {
				c.Orders = append(c.Orders, o)
			} else {
				c.damaged = append(c.damaged, pairs[0])
			}
		}
		return nil
	})
	return c, err
}

// A Landing is what MySQL made of an order.
type Landing struct {
	*Order
	TookStock bool
}

// Ack takes the orders of a claim that have landed out of the log.
func (r *Redis) Ack(ctx context.Context, e *event.Event, c *Claim, landed []Landing) error {
	var args []any
	for _, l := range landed {
		args = append(args, l.ID, l.Ticket, l.User, l.Quantity, l.TookStock)
	}
	for _, id := range c.damaged {
		args = append(args, id, "", "", 0, true)
	}
	if len(args) == 0 {
		return nil
	}
	return r.call(ctx, func(ctx context.Context) error { return ackScript.Run(ctx, r.client, keys(e), args...).Err() })
}

// Calibrate resets the counts from each hot ticket's share in MySQL. It returns by how
// much each was too high, or too low if negative. If they were expected to be right,
// [Count.LastDrift] keeps that.
func (r *Redis) Calibrate(ctx context.Context, e *event.Event, shares []sale.Share, expected bool) (drifts []int64, err error) {
	args := []any{keyLife.Milliseconds(), expected}
	for _, share := range shares {
		args = append(args, share.Ticket, share.Units)
	}
	err = r.call(ctx, func(ctx context.Context) (err error) {
		drifts, err = calibrateScript.Run(ctx, r.client, keys(e), args...).Int64Slice()
		return err
	})
	return drifts, err
}

// Counts is what Redis holds for an event.
type Counts map[string]string

// Count is what Redis holds for one ticket.
type Count struct {
	Loaded    bool
	Left      int64 // that it will still accept
	Logged    int64 // accepted, and not yet written to MySQL
	LastDrift int64 // the latest correction by a calibration
}

// Counts reads an event's counts.
func (r *Redis) Counts(ctx context.Context, e *event.Event) (counts Counts, err error) {
	err = r.call(ctx, func(ctx context.Context) (err error) {
		counts, err = r.client.HGetAll(ctx, keys(e)[countsKey]).Result()
		return err
	})
	return counts, err
}

// Of returns one ticket's count.
func (c Counts) Of(ticket string) Count {
	number := func(field string) int64 {
		n, _ := strconv.ParseInt(c[field+ticket], 10, 64) // a missing field is 0
		return n
	}
	return Count{Loaded: c["left:"+ticket] != "", Left: number("left:"), Logged: number("logged:"), LastDrift: number("drift:")}
}

// Forget drops all that Redis holds for an event.
func (r *Redis) Forget(ctx context.Context, e *event.Event) error {
	return r.call(ctx, func(ctx context.Context) error { return r.client.Unlink(ctx, keys(e)...).Err() })
}
