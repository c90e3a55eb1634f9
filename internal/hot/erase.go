package hot

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/wait"
)

// drainTimeout is how long an erasure waits for an event's log to be stored.
const drainTimeout = 30 * time.Second

var errRedisKept = reason.Errorf(reason.DatabaseUnavailable,
	"the id was erased from MySQL, but Redis failed or is behind, and may still have it; repeat the call")

// EraseUser removes a user's id from what Redis holds for an event. It first waits until MySQL has the orders that
// are in the log now, since some may be the user's.
func (l *Layer) EraseUser(ctx context.Context, e *event.Event, user string) error {
	if e.WasHot && (l.drainLog(ctx, e) != nil || l.redis.forgetUser(ctx, e, user) != nil) {
		return errRedisKept
	}
	return nil
}

func (l *Layer) drainLog(ctx context.Context, e *event.Event) error {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	var newest []redis.Z
	err := l.redis.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) (err error) {
		newest, err = r.ZRangeWithScores(ctx, keys(e)[logKey], -1, -1).Result()
		return err
	})
	for left := int64(len(newest)); left > 0 && err == nil; {
		l.wakeWriter(e.ID)
		if !wait.For(ctx, idleLogInterval) {
			return ctx.Err()
		}
		err = l.redis.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) (err error) {
			left, err = r.ZCount(ctx, keys(e)[logKey], "-inf", strconv.FormatFloat(newest[0].Score, 'f', -1, 64)).Result()
			return err
		})
	}
	return err
}

// forgetUser drops a user's counts. It reads all users' fields, because the event may have had other tickets.
func (s *scripts) forgetUser(ctx context.Context, e *event.Event, user string) (err error) {
	for cursor, begun := uint64(0), false; (cursor != 0 || !begun) && err == nil; begun = true {
		err = s.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) (err error) {
			var pairs []string
			pairs, cursor, err = r.HScan(ctx, keys(e)[usersKey], cursor, "", pageSize).Result()
			for i := 0; i < len(pairs) && err == nil; i += 2 {
				if _, id, _ := strings.Cut(pairs[i], ":"); id == user {
					err = r.HDel(ctx, keys(e)[usersKey], pairs[i]).Err()
				}
			}
			return err
		})
	}
	return err
}
