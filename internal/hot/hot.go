// Package hot holds all of the service's use of Redis.
//
// Redis only advises. Nothing here can sell or refuse an order, so losing any of its
// data, or all of it, breaks no guarantee. A missing key means "ask MySQL", never zero.
package hot

import (
	"context"
	"errors"
	"log/slog"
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
		// A full Redis takes no orders, but its log must still be read.
		IsSuccessful: func(err error) bool { return err == nil || redis.IsOOMError(err) },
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
		if cluster, ok := r.client.(*redis.ClusterClient); ok && err != nil {
			cluster.ReloadState(ctx) // in the background; a dead master sends no redirection
		}
		return struct{}{}, err
	})
	return err
}
