package hot

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the script
	"encoding/base64"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/ratelimit"
)

// limitsPrefix puts every count in one slot of a cluster, so that one script can meet
// all of a call's claims or none. No event's id has a tilde.
const limitsPrefix = "stockshard:{~limits}:"

var (
	//go:embed lua/limits.lua
	limitsLua    string
	limitsScript = redis.NewScript(limitsLua)
)

// Limits are counts that all replicas share. They are a [ratelimit.Fleet].
type Limits struct {
	// Patience is how long a call waits for Redis. It is far short of the breaker's
	// timeout, since there is a local count to go by. Change it only before any call.
	Patience time.Duration

	redis    *Redis
	log      *slog.Logger
	warnings rate.Sometimes
	counts   *keyedGrouper[struct{}, rateChange, rateAnswer]
	lastLate atomic.Pointer[time.Time]
}

// A rateChange is one call's use of its counts.
type rateChange struct {
	claims []ratelimit.Claim
	calls  int // 1, or -1 for a refund
}

type rateAnswer struct {
	counted bool
	refuser int // the claim that can't be met, from 1, or 0
	wait    time.Duration
}

// NewLimits returns the counts in r. They must be closed before it is.
func NewLimits(r *Redis, log *slog.Logger) *Limits {
	l := &Limits{Patience: 100 * time.Millisecond, redis: r, log: log, warnings: rate.Sometimes{Interval: time.Minute}}
	l.counts = newGrouper(l.send)
	return l
}

// Close waits for what has been sent. No call may be in flight.
func (l *Limits) Close() { l.counts.close() }

// Take implements [ratelimit.Fleet].
func (l *Limits) Take(claims []ratelimit.Claim) (counted bool, refusal error) {
	answer := l.ask(rateChange{claims, 1})
	if answer.refuser > 0 {
		refusal = claims[answer.refuser-1].Refuse(answer.wait)
	}
	return answer.counted, refusal
}

// Refund implements [ratelimit.Fleet].
func (l *Limits) Refund(claims []ratelimit.Claim) { l.ask(rateChange{claims, -1}) }

// ask passes over a Redis that was late just now, so that few calls wait for a slow one.
func (l *Limits) ask(change rateChange) rateAnswer {
	if late := l.lastLate.Load(); late != nil && time.Since(*late) < retryAfter {
		return rateAnswer{}
	}
	select {
	case answer := <-l.counts.post(struct{}{}, change):
		return answer
	case <-time.After(l.Patience):
		l.lastLate.Store(new(time.Now()))
		l.warnings.Do(func() { l.log.Warn("Redis is slow; this replica counts fleet-wide rate limits by itself meanwhile") })
		return rateAnswer{}
	}
}

func (l *Limits) send(_ struct{}, changes []rateChange) (answers []rateAnswer) {
	var (
		names   []string
		indexes = make(map[ratelimit.Key]int)
		rates   = []any{keyLife.Milliseconds()}
		calls   []any
	)
	for _, change := range changes {
		calls = append(calls, change.calls, len(change.claims))
		for _, c := range change.claims {
			if indexes[c.Key] == 0 {
				names = append(names, limitKey(c.Key))
				indexes[c.Key] = len(names)
				rates = append(rates, float64(c.Calls)/c.Period.Seconds(), c.Burst, c.WarmUp.Seconds())
			}
			calls = append(calls, indexes[c.Key])
		}
	}
	_ = l.redis.call(context.Background(), func(ctx context.Context) error {
		reply, err := limitsScript.Run(ctx, l.redis.client, names, append(rates, calls...)...).Int64Slice()
		for ; len(reply) >= 2; reply = reply[2:] {
			answers = append(answers, rateAnswer{counted: true, refuser: int(reply[0]), wait: time.Duration(reply[1]) * time.Microsecond})
		}
		return err
	})
	return answers
}

// limitKey hashes the callers' text, which thus sets neither a key's slot nor its size.
func limitKey(k ratelimit.Key) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(k.Service), k.Service, k.User))
	return limitsPrefix + k.Limit + ":" + base64.RawURLEncoding.EncodeToString(sum[:15])
}
