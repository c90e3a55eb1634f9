//go:build unix

package faults

import (
	"context"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/test/fault/cluster"
)

// killPrimaryAndReplica restarts the replica only at the promotion, so its start counts toward the time in
// which selling must resume.
func (in *Injector) killPrimaryAndReplica(ctx context.Context) (string, error) {
	r := in.anyReplica()
	detail, err := in.failOver(ctx, func(ctx context.Context) (time.Time, error) {
		if err := r.Kill(); err != nil {
			return time.Time{}, err
		}
		promoted, err := in.cluster.MySQL.KillAndPromote(ctx)
		if err != nil {
			return promoted, err
		}
		return promoted, r.Start(ctx)
	})
	return r.Name + "; " + detail, err
}

func (in *Injector) switchOverWithRedisFrozen(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(*redis.Client) (detail string, err error) {
		err = whileFrozen(in.cluster.Redis.Pid(), func() (err error) {
			if err := in.awaitFallback(ctx); err != nil {
				return err
			}
			detail, err = in.switchOver(ctx)
			return err
		})
		return detail, err
	})
}

// loseAcceptedOrders flushes Redis while it has orders that MySQL can't store. It repeats that until a
// caller finds that an accepted order is gone.
func (in *Injector) loseAcceptedOrders(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(admin *redis.Client) (string, error) {
		before := in.meter.Forgotten()
		err := cluster.Await(ctx, "an accepted order to be lost", func() (bool, error) {
			if err := in.awaitAccepting(ctx); err != nil {
				return false, err
			}
			err := whileFrozen(in.cluster.MySQL.Primary().Pid(), func() error { return in.acceptAndFlush(ctx, admin) })
			if err == nil {
				in.probe.AwaitSettled()
			}
			return in.meter.Forgotten() > before, err
		})
		return fmt.Sprintf("%d accepted orders not found", in.meter.Forgotten()-before), err
	})
}

// acceptAndFlush submits several times, because a replica reads the first orders out of Redis before it
// finds MySQL stalled, and the flush can't lose those.
func (in *Injector) acceptAndFlush(ctx context.Context, admin *redis.Client) error {
	for range 3 {
		in.linger(ctx, 200*time.Millisecond)
		if _, _, err := in.probe.Submit(ctx); err != nil {
			return err
		}
	}
	_, err := flush(ctx, admin)
	return err
}

// killRedisAndReplica has the replica start while Redis is still down.
func (in *Injector) killRedisAndReplica(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(*redis.Client) (name string, err error) {
		err = in.withoutRedis(ctx, func(ctx context.Context) (err error) {
			name, err = in.killReplica(ctx)
			if err != nil {
				return err
			}
			return in.awaitFallback(ctx)
		})
		return name, err
	})
}
