package hot

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/redisclient"
)

// stockLife is how long Redis keeps one replica's reading of the stock for the others. It is short,
// so that the availability that callers see is under a second old.
const stockLife = 250 * time.Millisecond

// sharedStock is a reading as Redis holds it.
type sharedStock struct {
	event.Counts
	ReadTime time.Time `json:"read_time"`
}

// ShareStock returns a reader that takes another replica's recent reading from Redis if there
// is one. Otherwise it asks next, and leaves the answer in Redis for the other replicas.
func ShareStock(client *redisclient.Client, next query.StockReader) query.StockReader {
	return func(ctx context.Context, page event.Page) (query.Stock, error) {
		if stock, ok := getStock(ctx, client, page); ok {
			return stock, nil
		}
		stock, err := next(ctx, page)
		if err == nil && time.Since(stock.LoadedAt) < stockLife {
			putStock(ctx, client, page, stock)
		}
		return stock, err
	}
}

func getStock(ctx context.Context, client *redisclient.Client, page event.Page) (_ query.Stock, ok bool) {
	var text *redis.StringCmd
	var life *redis.DurationCmd
	err := client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error {
		_, err := r.Pipelined(ctx, func(p redis.Pipeliner) error {
			text, life = p.Get(ctx, stockKey(page)), p.PTTL(ctx, stockKey(page))
			return nil
		})
		return err
	})
	if err != nil || life.Val() <= 0 || life.Val() > stockLife {
		return query.Stock{}, false
	}
	var s sharedStock
	if json.Unmarshal([]byte(text.Val()), &s) != nil || !s.credible(page) {
		return query.Stock{}, false
	}
	age := stockLife - life.Val()
	return query.Stock{Counts: s.Counts, ReadTime: s.ReadTime, LoadedAt: time.Now().Add(-age)}, true
}

func putStock(ctx context.Context, client *redisclient.Client, page event.Page, stock query.Stock) {
	text, _ := json.Marshal(sharedStock{stock.Counts, stock.ReadTime}) // Numbers and a database's time can't fail.
	_ = client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error {
		return r.Set(ctx, stockKey(page), text, stockLife).Err()
	})
}

// credible reports whether a reading from Redis may be used. Only MySQL may say that a ticket has
// run out.
func (s sharedStock) credible(page event.Page) bool {
	gone := func(t event.Availability) bool { return t.Available <= 0 }
	return !s.ReadTime.IsZero() && !slices.ContainsFunc(page.Availability(s.Counts, s.ReadTime), gone)
}

// stockKey has the fence in it, so that a reading from before a change of settings is never used.
func stockKey(page event.Page) string {
	return keyPrefix(page.Event) + "availability:" + strconv.FormatInt(page.Fence, 36) + ":" + strconv.Itoa(page.No)
}
