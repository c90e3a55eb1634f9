package rival

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
)

// This design counts stock in Redis, so a crash between its two steps loses units.
var _ = register(Design{
	Name:    "redis-lua",
	Summary: "a Lua deduction in Redis, then the order in MySQL",
	Rows:    1,
	Pools:   []int{32, 64, 128},
	Redis:   true,
	open:    openRedisLua,
})

// MySQL's constraints catch repeated ids and broken limits, so the script only counts stock.
var deduct = redis.NewScript(`
if tonumber(redis.call('GET', KEYS[1])) < tonumber(ARGV[1]) then return 0 end
redis.call('DECRBY', KEYS[1], ARGV[1])
return 1`)

type redisLua struct {
	db    *DB
	redis *redis.Client
	stock map[ticket]int64 // at the start
}

func (t ticket) key() string { return t.event + "/" + t.id }

func openRedisLua(ctx context.Context, db *DB, cfg Config) (seller, error) {
	options, err := redis.ParseURL(cfg.Redis)
	if err != nil {
		return nil, err
	}
	options.PoolSize, options.MaxRetries = cfg.Connections, -1 // a script sent twice would deduct twice
	r := redisLua{db: db, redis: redis.NewClient(options)}
	if r.stock, err = db.withdraw(ctx); err != nil {
		return nil, err
	}
	for t, units := range r.stock {
		if err := r.redis.Set(ctx, t.key(), units, 0).Err(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r redisLua) sell(ctx context.Context, o *Order) error {
	key := o.ticket().key()
	switch taken, err := deduct.Run(ctx, r.redis, []string{key}, o.Units).Bool(); {
	case err != nil:
		return err
	case !taken:
		return errSoldOut
	}
	err := r.db.with(ctx, new(script).add("BEGIN").record(o).add("COMMIT").run)
	if err != nil {
		return errors.Join(err, r.redis.IncrBy(context.WithoutCancel(ctx), key, o.Units).Err())
	}
	return nil
}

func (r redisLua) close(ctx context.Context) error {
	defer r.redis.Close()
	for t := range r.stock {
		left, err := r.redis.Get(ctx, t.key()).Int64()
		if err != nil {
			return err
		}
		if err := r.db.deposit(ctx, t, left); err != nil {
			return err
		}
	}
	return nil
}
