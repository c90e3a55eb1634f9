//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/test/fault/cluster"
)

// breakRedis waits until Redis accepts an order from every replica, calls harm, and then waits for the
// same again.
func (in *Injector) breakRedis(ctx context.Context, harm func(*redis.Client) (string, error)) (string, error) {
	options, err := redis.ParseURL(in.cluster.Redis.URL())
	if err != nil {
		return "", err
	}
	options.ReadTimeout = patience
	admin := redis.NewClient(options)
	defer admin.Close()

	if err := in.awaitAccepting(ctx); err != nil {
		return "", err
	}
	detail, err := harm(admin)
	if err != nil {
		return detail, err
	}
	return detail, in.awaitAccepting(ctx)
}

func (in *Injector) awaitAccepting(ctx context.Context) error {
	return cluster.Await(ctx, "Redis to accept an order from every replica", func() (bool, error) {
		accepted, _, err := in.probe.Submit(ctx)
		if accepted == int64(len(in.cluster.Replicas)) {
			return true, err
		}
		in.probe.MarkHot(ctx)
		return false, err
	})
}

// awaitFallback waits until every replica has sent a hot order to MySQL, and a little longer.
func (in *Injector) awaitFallback(ctx context.Context) error {
	defer in.linger(ctx, 500*time.Millisecond)
	return cluster.Await(ctx, "every replica to do without Redis", func() (bool, error) {
		_, queued, err := in.probe.Submit(ctx)
		return queued == int64(len(in.cluster.Replicas)), err
	})
}

// withoutRedis calls f while Redis is dead.
func (in *Injector) withoutRedis(ctx context.Context, f func(context.Context) error) error {
	in.cluster.Redis.Kill()
	if err := f(ctx); err != nil {
		return err
	}
	return in.cluster.RestartRedis(ctx)
}

func (in *Injector) killRedis(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(admin *redis.Client) (string, error) {
		keys, err := admin.DBSize(ctx).Result()
		return fmt.Sprintf("%d keys lost", keys), errors.Join(err, in.withoutRedis(ctx, in.awaitFallback))
	})
}

// rewindRedis brings back orders that have been stored since the snapshot, and counts that are too high.
func (in *Injector) rewindRedis(ctx context.Context) (string, error) {
	const marker = "soak:marker"
	return in.breakRedis(ctx, func(admin *redis.Client) (string, error) {
		if err := errors.Join(admin.Set(ctx, marker, "old", 0).Err(), admin.Save(ctx).Err()); err != nil {
			return "", err
		}
		saved := time.Now()
		in.linger(ctx, time.Second)
		if err := errors.Join(in.awaitAccepting(ctx), admin.Set(ctx, marker, "new", 0).Err()); err != nil {
			return "", err
		}
		detail := fmt.Sprintf("%.2fs old", time.Since(saved).Seconds())
		in.cluster.Redis.Kill()
		if err := in.cluster.RestartRedis(ctx); err != nil {
			return detail, err
		}
		if found, err := admin.Get(ctx, marker).Result(); found != "old" {
			return detail, errors.Join(errors.New("the snapshot was not loaded"), err)
		}
		return detail, nil
	})
}

func (in *Injector) freezeRedis(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(*redis.Client) (string, error) {
		pid := in.cluster.Redis.Pid()
		return fmt.Sprintf("process %d", pid), whileFrozen(pid, func() error { return in.awaitFallback(ctx) })
	})
}

func (in *Injector) flushRedis(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(admin *redis.Client) (string, error) {
		keys, err := flush(ctx, admin)
		return fmt.Sprintf("%d keys lost", keys), err
	})
}

// flush drops every key and script, and fails if there was no key.
func flush(ctx context.Context, admin *redis.Client) (keys int64, err error) {
	keys, err = admin.DBSize(ctx).Result()
	if err == nil && keys == 0 {
		return 0, errors.New("there was nothing to flush")
	}
	return keys, errors.Join(err, admin.FlushAll(ctx).Err(), admin.ScriptFlush(ctx).Err())
}

// cutRedisConnections cuts them again and again, so that some lose the reply to a script that has run.
func (in *Injector) cutRedisConnections(ctx context.Context) (string, error) {
	const atLeast = 30
	return in.breakRedis(ctx, func(admin *redis.Client) (string, error) {
		var total int64
		err := cluster.Await(ctx, "connections to cut", func() (bool, error) {
			n, err := admin.ClientKillByFilter(ctx, "TYPE", "normal").Result()
			total += n
			return total >= atLeast, err
		})
		return fmt.Sprintf("%d connections", total), err
	})
}

func (in *Injector) starveRedis(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(admin *redis.Client) (string, error) {
		if err := admin.ConfigSet(ctx, "maxmemory", "1").Err(); err != nil {
			return "", err
		}
		return "maxmemory 1", errors.Join(in.awaitFallback(ctx), admin.ConfigSet(ctx, "maxmemory", "0").Err())
	})
}

// outlastShares keeps Redis down until the service has closed the hot shares.
func (in *Injector) outlastShares(ctx context.Context) (string, error) {
	return in.breakRedis(ctx, func(*redis.Client) (string, error) {
		return "hot shares closed", in.withoutRedis(ctx, func(ctx context.Context) error {
			return cluster.Await(ctx, "the hot shares to close", func() (bool, error) { return !in.probe.HasShare(ctx), nil })
		})
	})
}
