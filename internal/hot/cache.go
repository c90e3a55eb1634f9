package hot

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
)

// availabilityLife keeps figures that pass through Redis under a second old.
const availabilityLife = 250 * time.Millisecond

// Availability is what one replica read of an event's stock, for the others to use.
type Availability struct {
	Stock    map[string]int64 `json:"stock"`
	ReadTime time.Time        `json:"read_time"`
}

// credible reports whether figures may come from Redis. Only MySQL says that a ticket
// has run out.
func (a Availability) credible(e *event.Event) bool {
	gone := func(t event.Availability) bool { return t.Available <= 0 }
	return !a.ReadTime.IsZero() && !slices.ContainsFunc(e.Availability(a.Stock, a.ReadTime), gone)
}

// The fence is in the key, so a change of settings leaves older figures behind.
func availabilityKey(e *event.Event) string {
	return keyPrefix(e) + "availability:" + strconv.FormatInt(e.Fence, 36)
}

// Availability returns recent figures and their age, if Redis has some.
func (r *Redis) Availability(ctx context.Context, e *event.Event) (a Availability, age time.Duration, ok bool) {
	var text *redis.StringCmd
	var life *redis.DurationCmd
	err := r.call(ctx, func(ctx context.Context) error {
		_, err := r.client.Pipelined(ctx, func(p redis.Pipeliner) error {
			text, life = p.Get(ctx, availabilityKey(e)), p.PTTL(ctx, availabilityKey(e))
			return nil
		})
		return err
	})
	if err != nil || life.Val() <= 0 || life.Val() > availabilityLife || json.Unmarshal([]byte(text.Val()), &a) != nil || !a.credible(e) {
		return a, 0, false
	}
	return a, availabilityLife - life.Val(), true
}

// ShareAvailability offers figures to the other replicas, if Redis is up.
func (r *Redis) ShareAvailability(ctx context.Context, e *event.Event, a Availability) {
	text, _ := json.Marshal(a) // numbers and a time of the database's can't fail
	_ = r.call(ctx, func(ctx context.Context) error {
		return r.client.Set(ctx, availabilityKey(e), text, availabilityLife).Err()
	})
}
