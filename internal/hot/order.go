package hot

import (
	_ "embed" // for the scripts
	"encoding/json"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// An Order is an accepted order that may not have reached MySQL. Its JSON is what
// the log holds.
type Order struct {
	ID         string        `json:"-"`
	User       string        `json:"user"`
	Ticket     string        `json:"ticket"`
	Quantity   int64         `json:"quantity"`
	SellAtOnce bool          `json:"confirm,omitempty"`
	HoldTTL    time.Duration `json:"hold_ttl_ns,omitempty"`
	WaitTTL    time.Duration `json:"wait_ttl_ns,omitempty"`
	Time       time.Time     `json:"time"`
}

// NewOrder returns the order for a Submit of one ticket.
func NewOrder(c *sale.Submit, now time.Time) *Order {
	return &Order{
		ID: c.ID, User: c.User, Ticket: c.Items[0].Ticket, Quantity: c.Items[0].Quantity,
		SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL, WaitTTL: c.WaitTTL, Time: now,
	}
}

// Submit returns the order as it was submitted.
func (o *Order) Submit() sale.Submit {
	items := sale.Basket{{Ticket: o.Ticket, Quantity: o.Quantity}}
	return sale.Submit{Reserve: sale.Reserve{ID: o.ID, User: o.User, Items: items, SellAtOnce: o.SellAtOnce, HoldTTL: o.HoldTTL}, WaitTTL: o.WaitTTL}
}

// Reservation returns the order as callers see it.
func (o *Order) Reservation() *sale.Reservation {
	return &sale.Reservation{
		ID: o.ID, User: o.User, Items: o.Submit().Items, SellAtOnce: o.SellAtOnce,
		State: sale.Accepted, CreateTime: o.Time, UpdateTime: o.Time,
	}
}

// parseOrder returns nil for an entry that is empty or damaged. Redis is not trusted
// to hold only what we wrote, so it passes a caller's checks again.
func parseOrder(id, text string) *Order {
	o := &Order{ID: id}
	if json.Unmarshal([]byte(text), o) != nil {
		return nil
	}
	if c := o.Submit(); c.Validate() != nil {
		return nil
	}
	return o
}

// keys returns the keys that every script takes, in the order that they name them.
// The hash tag puts them on one node of a cluster, and no caller's text is in it but
// the event's id, which has no braces. The epoch keeps a deleted event's orders from
// landing in a new one with its id.
func keys(e *event.Event) []string {
	prefix := keyPrefix(e)
	return []string{prefix + "counts", prefix + "log", prefix + "orders", prefix + "users", prefix + "lease"}
}

const countsKey = 0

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
	//go:embed lua/claim.lua
	claimLua string
	//go:embed lua/ack.lua
	ackLua string
	//go:embed lua/calibrate.lua
	calibrateLua string

	acceptScript    = redis.NewScript(preludeLua + acceptLua)
	findScript      = redis.NewScript(preludeLua + findLua)
	claimScript     = redis.NewScript(preludeLua + claimLua)
	ackScript       = redis.NewScript(preludeLua + ackLua)
	calibrateScript = redis.NewScript(preludeLua + calibrateLua)
)
