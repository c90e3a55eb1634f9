package hot

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// beaconKey holds the name of the last replica to say that its database takes writes.
const beaconKey = "stockshard:{~replicas}:healthy"

// SayHealthy tells the other replicas that this one's database takes writes. That stands for ttl.
func (l *Layer) SayHealthy(ctx context.Context, replica string, ttl time.Duration) {
	// If this fails, an unhealthy replica may get calls that this one could have had.
	_ = l.redis.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error { return r.Set(ctx, beaconKey, replica, ttl).Err() })
}

// IsLastResort reports whether Redis answers, and knows of no other replica whose database takes
// writes. When all replicas lose the database, it is true at once for the last to say otherwise.
func (l *Layer) IsLastResort(ctx context.Context, replica string) bool {
	var healthy string
	err := l.redis.client.Call(ctx, func(ctx context.Context, r redis.Cmdable) (err error) {
		healthy, err = r.Get(ctx, beaconKey).Result()
		return err
	})
	return err == nil && (healthy == "" || healthy == replica)
}
