// Package redisclient connects to Redis, and fails fast while Redis is down, so that callers
// can carry on without it.
package redisclient

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	// timeout matters only if Redis hangs. If it were shorter, a rush that starves this process of
	// CPU would be mistaken for a failure of Redis.
	timeout = 500 * time.Millisecond
	// After failuresToOpen failures in a row the breaker opens, and calls fail without asking
	// Redis.
	failuresToOpen = 3
	// RetryAfter is how long the breaker stays open before it tries Redis again.
	RetryAfter = 500 * time.Millisecond
)

// A Client is a connection to one node, a Sentinel group or a cluster. It is safe for
// concurrent use.
type Client struct {
	client  redis.UniversalClient
	breaker *gobreaker.CircuitBreaker[struct{}]
}

// Open checks a URL and its files, and returns a client. It doesn't need Redis to be up.
func Open(url string, files TLSFiles, log *slog.Logger) (*Client, error) {
	client, err := newClient(url, files, log)
	if err != nil {
		return nil, err
	}
	c := &Client{client: client}
	c.breaker = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     RetryAfter,
		ReadyToTrip: func(n gobreaker.Counts) bool { return n.ConsecutiveFailures >= failuresToOpen },
		// Running out of memory doesn't open the breaker, because the orders that Redis has accepted must
		// still be read.
		IsSuccessful: func(err error) bool { return err == nil || redis.IsOOMError(err) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				log.Warn("Redis is failing; MySQL carries on alone")
			} else if to == gobreaker.StateClosed {
				log.Info("Redis is back")
			}
		},
	})
	return c, nil
}

// Close ends the connections. No call may be in flight.
func (c *Client) Close() error { return c.client.Close() }

// Ping reports whether Redis answers.
func (c *Client) Ping(ctx context.Context) error {
	return c.Call(ctx, func(ctx context.Context, r redis.Cmdable) error { return r.Ping(ctx).Err() })
}

// Call runs commands behind the breaker. The caller's context doesn't cancel them, so that a caller
// who gives up doesn't count as a failure of Redis.
func (c *Client) Call(ctx context.Context, commands func(context.Context, redis.Cmdable) error) error {
	_, err := c.breaker.Execute(func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		err := commands(ctx, c.client)
		if errors.Is(err, redis.Nil) {
			err = nil
		}
		if cluster, ok := c.client.(*redis.ClusterClient); ok && err != nil {
			// A dead master sends no redirection, so the client must look for the new one. The
			// reload runs in the background.
			cluster.ReloadState(ctx)
		}
		return struct{}{}, err
	})
	return err
}
