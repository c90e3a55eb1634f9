package hot

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
)

// calibrate resets the counts from each hot ticket's share in MySQL. It returns how much too high
// each count was, which is negative if it was too low. If the counts were expected to be right,
// Redis keeps the difference as [Count.LastDrift].
func (s *scripts) calibrate(ctx context.Context, e *event.Event, shares []share, expected bool) (drifts []int64, err error) {
	args := []any{keyLife.Milliseconds(), expected}
	for _, share := range shares {
		args = append(args, share.ticket, share.units)
	}
	err = s.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) (err error) {
		drifts, err = calibrateScript.Run(ctx, r, keys(e), args...).Int64Slice()
		return err
	})
	return drifts, err
}

// Counts is what Redis holds for an event.
type Counts map[string]string

// Count is what Redis holds for one ticket.
type Count struct {
	Loaded    bool
	Left      int64 // units that Redis will still accept
	Logged    int64 // units accepted, and not yet written to MySQL
	LastDrift int64 // the latest correction by a calibration
}

func (s *scripts) counts(ctx context.Context, e *event.Event) (counts Counts, err error) {
	err = s.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) (err error) {
		counts, err = r.HGetAll(ctx, keys(e)[countsKey]).Result()
		return err
	})
	return counts, err
}

// Of returns one ticket's count.
func (c Counts) Of(ticket string) Count {
	number := func(field string) int64 {
		n, _ := strconv.ParseInt(c[field+ticket], 10, 64) // A missing field is 0.
		return n
	}
	return Count{Loaded: c["left:"+ticket] != "", Left: number("left:"), Logged: number("logged:"), LastDrift: number("drift:")}
}
