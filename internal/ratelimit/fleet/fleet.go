// Package fleet keeps in Redis the counts of the rate limits that all replicas share.
package fleet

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
	"github.com/stockshard/stockshard/internal/redisclient"
)

// keyLife is the longest that Redis keeps a count.
const keyLife = 7 * 24 * time.Hour

// limitsPrefix puts every count in one slot of a cluster, so that one script can take all of a
// call's charges or none. It can't clash with an event's keys, as no event's id has a tilde.
const limitsPrefix = "stockshard:{~limits}:"

var (
	//go:embed take.lua
	takeLua    string
	takeScript = redis.NewScript(takeLua)
)

// Counts are a [ratelimit.Fleet].
type Counts struct {
	// Patience is how long a call waits for Redis. It is much shorter than the breaker's timeout,
	// because there is a local count to fall back on. Change it only before the first call.
	Patience time.Duration

	redis    *redisclient.Client
	log      *slog.Logger
	warnings rate.Sometimes
	changes  *redisclient.Grouper[struct{}, rateChange, rateAnswer]
	lastLate atomic.Pointer[time.Time]
}

// A rateChange is one call's use of its counts.
type rateChange struct {
	charges []ratelimit.Charge
	calls   int // 1, or -1 for a refund
}

type rateAnswer struct {
	counted bool
	refuser int // the charge that can't be met, from 1, or 0
	wait    time.Duration
}

// New returns the counts that are kept in r. Close them before closing r.
func New(r *redisclient.Client, log *slog.Logger) *Counts {
	f := &Counts{Patience: 100 * time.Millisecond, redis: r, log: log, warnings: rate.Sometimes{Interval: time.Minute}}
	f.changes = redisclient.NewGrouper(f.send)
	return f
}

// Close waits for the requests that have been sent. No call may be in flight.
func (f *Counts) Close() { f.changes.Close() }

// Take implements [ratelimit.Fleet].
func (f *Counts) Take(charges []ratelimit.Charge) (counted bool, refusal error) {
	answer := f.ask(rateChange{charges, 1})
	if answer.refuser > 0 {
		refusal = charges[answer.refuser-1].Refuse(answer.wait)
	}
	return answer.counted, refusal
}

// Refund implements [ratelimit.Fleet].
func (f *Counts) Refund(charges []ratelimit.Charge) { f.ask(rateChange{charges, -1}) }

// ask sends a change to Redis. It skips Redis if that was late just now, so that few calls wait for
// a slow Redis.
func (f *Counts) ask(change rateChange) rateAnswer {
	if late := f.lastLate.Load(); late != nil && time.Since(*late) < redisclient.RetryAfter {
		return rateAnswer{}
	}
	select {
	case answer := <-f.changes.Post(struct{}{}, change):
		return answer
	case <-time.After(f.Patience):
		f.lastLate.Store(new(time.Now()))
		f.warnings.Do(func() { f.log.Warn("Redis is slow; this replica counts fleet-wide rate limits by itself meanwhile") })
		return rateAnswer{}
	}
}

func (f *Counts) send(_ struct{}, changes []rateChange) (answers []rateAnswer) {
	var (
		names   []string
		indexes = make(map[ratelimit.Key]int)
		rates   = []any{keyLife.Milliseconds()}
		calls   []any
	)
	for _, change := range changes {
		calls = append(calls, change.calls, len(change.charges))
		for _, c := range change.charges {
			if indexes[c.Key] == 0 {
				names = append(names, limitKey(c.Key))
				indexes[c.Key] = len(names)
				rates = append(rates, float64(c.Calls)/c.Period.Seconds(), c.Burst, c.WarmUp.Seconds())
			}
			calls = append(calls, indexes[c.Key])
		}
	}
	_ = f.redis.Call(context.Background(), func(ctx context.Context, r redis.Cmdable) error {
		reply, err := takeScript.Run(ctx, r, names, append(rates, calls...)...).Int64Slice()
		for ; len(reply) >= 2; reply = reply[2:] {
			answers = append(answers, rateAnswer{counted: true, refuser: int(reply[0]), wait: time.Duration(reply[1]) * time.Microsecond})
		}
		return err
	})
	return answers
}

// limitKey hashes the service and the user, so that a caller's text sets neither a key's slot nor
// its size.
func limitKey(k ratelimit.Key) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(k.Service), k.Service, k.User))
	return limitsPrefix + k.Limit + ":" + base64.RawURLEncoding.EncodeToString(sum[:15])
}
