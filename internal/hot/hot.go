// Package hot holds all of the service's use of Redis.
//
// Redis only advises. Nothing here can sell or refuse an order, so losing any of its
// data, or all of it, breaks no guarantee. A missing key means "ask MySQL", never zero.
package hot

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	// timeout only matters if Redis hangs. Any shorter, and a rush that keeps this
	// process from running would pass for a failure.
	timeout = 500 * time.Millisecond
	// After failuresToOpen in a row, Redis is passed over at once, and tried again
	// every retryAfter.
	failuresToOpen = 3
	retryAfter     = 500 * time.Millisecond
)

// Redis is a connection to one node, a Sentinel group or a cluster. It is safe for
// concurrent use.
type Redis struct {
	client  redis.UniversalClient
	breaker *gobreaker.CircuitBreaker[struct{}]
	// failingSince is when the current run of failures began, or nil.
	failingSince atomic.Pointer[time.Time]

	offers *grouper[offer, Verdict]
	finds  *grouper[string, Trace]
}

// Open checks a URL and returns a client for it. It doesn't need Redis to be up.
func Open(url string, log *slog.Logger) (*Redis, error) {
	client, err := newClient(url)
	if err != nil {
		return nil, err
	}
	r := &Redis{client: client}
	r.breaker = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     retryAfter,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				log.Warn("Redis is failing; MySQL carries on alone")
			} else if to == gobreaker.StateClosed {
				log.Info("Redis is back")
			}
		},
	})
	r.offers, r.finds = newGrouper(r.sendOffers), newGrouper(r.sendFinds)
	return r, nil
}

// Close ends the connections. No call may be in flight.
func (r *Redis) Close() error {
	r.offers.close()
	r.finds.close()
	return r.client.Close()
}

// Ping reports whether Redis answers.
func (r *Redis) Ping(ctx context.Context) error {
	return r.call(ctx, func(ctx context.Context) error { return r.client.Ping(ctx).Err() })
}

// FailingFor returns how long every call to Redis has failed, or 0.
func (r *Redis) FailingFor() time.Duration {
	if since := r.failingSince.Load(); since != nil {
		return time.Since(*since)
	}
	return 0
}

// call runs commands behind the breaker. They don't end with the caller's context,
// so that an impatient caller doesn't count against Redis.
func (r *Redis) call(ctx context.Context, commands func(context.Context) error) error {
	_, err := r.breaker.Execute(func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		err := commands(ctx)
		if errors.Is(err, redis.Nil) {
			err = nil
		}
		if err == nil {
			r.failingSince.Store(nil)
		} else {
			r.failingSince.CompareAndSwap(nil, new(time.Now()))
		}
		return struct{}{}, err
	})
	return err
}
