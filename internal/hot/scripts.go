package hot

import (
	_ "embed" // for the scripts
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/redisclient"
)

// scripts runs the Lua scripts that keep an event's counts and log in Redis.
type scripts struct {
	client *redisclient.Client
	offers *redisclient.Grouper[*event.Event, offer, verdict]
	finds  *redisclient.Grouper[*event.Event, string, finding]
}

func newScripts(client *redisclient.Client) *scripts {
	s := &scripts{client: client}
	s.offers, s.finds = redisclient.NewGrouper(s.sendOffers), redisclient.NewGrouper(s.sendFinds)
	return s
}

// keys returns the keys that every script takes, in the order that prelude.lua names them. The hash
// tag puts them all on one node of a cluster. The only text in it from a caller is the event's id,
// which can't contain braces. The epoch keeps a deleted event's orders from being stored in a new
// event with the same id.
func keys(e *event.Event) []string {
	prefix := keyPrefix(e)
	return []string{prefix + "counts", prefix + "log", prefix + "orders", prefix + "users", prefix + "lease"}
}

// These index the result of keys.
const countsKey, logKey, usersKey = 0, 1, 3

func keyPrefix(e *event.Event) string {
	return "stockshard:{" + e.ID + ":" + strconv.FormatInt(e.Epoch, 36) + "}:"
}

var (
	//go:embed lua/prelude.lua
	preludeLua string
	//go:embed lua/find.lua
	findLua string
	//go:embed lua/accept.lua
	acceptLua string
	//go:embed lua/read_log.lua
	readLogLua string
	//go:embed lua/ack.lua
	ackLua string
	//go:embed lua/calibrate.lua
	calibrateLua string

	acceptScript    = redis.NewScript(preludeLua + acceptLua)
	findScript      = redis.NewScript(preludeLua + findLua)
	readLogScript   = redis.NewScript(preludeLua + readLogLua)
	ackScript       = redis.NewScript(preludeLua + ackLua)
	calibrateScript = redis.NewScript(preludeLua + calibrateLua)
)
