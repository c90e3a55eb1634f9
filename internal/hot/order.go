package hot

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// An order is one that Redis has accepted, and that may not have reached MySQL. Its JSON is what
// the log holds.
type order struct {
	ID         string        `json:"-"`
	User       string        `json:"user"`
	Ticket     string        `json:"ticket"`
	Quantity   int64         `json:"quantity"`
	SellAtOnce bool          `json:"confirm,omitempty"`
	HoldTTL    time.Duration `json:"hold_ttl_ns,omitempty"`
	WaitTTL    time.Duration `json:"wait_ttl_ns,omitempty"`
	Time       time.Time     `json:"time"`
}

// newOrder returns the order for a Submit of one ticket.
func newOrder(c *sale.Submit, now time.Time) *order {
	return &order{
		ID: c.ID, User: c.User, Ticket: c.Items[0].Ticket, Quantity: c.Items[0].Quantity,
		SellAtOnce: c.SellAtOnce, HoldTTL: c.HoldTTL, WaitTTL: c.WaitTTL, Time: now,
	}
}

// reserve returns the order as the rules know it.
func (o *order) reserve() sale.Reserve {
	items := sale.Basket{{Ticket: o.Ticket, Quantity: o.Quantity}}
	return sale.Reserve{ID: o.ID, User: o.User, Items: items, SellAtOnce: o.SellAtOnce, HoldTTL: o.HoldTTL}
}

// storeCommand returns the command that writes the order to MySQL.
func (o *order) storeCommand(e *event.Event) sale.Command {
	return &sale.StoreAccepted{Reserve: o.reserve(), WaitTTL: o.WaitTTL, Epoch: e.Epoch}
}

// reservation returns the order as callers see it.
func (o *order) reservation() *sale.Reservation {
	return &sale.Reservation{
		ID: o.ID, User: o.User, Items: o.reserve().Items, SellAtOnce: o.SellAtOnce,
		State: sale.Accepted, CreateTime: o.Time, UpdateTime: o.Time,
	}
}

// parseOrder returns nil for an entry that is empty or damaged. Redis is not trusted
// to hold only what we wrote, so an entry gets the same checks as a caller's request.
func parseOrder(id, text string) *order {
	o := &order{ID: id}
	if json.Unmarshal([]byte(text), o) != nil || o.check() != nil {
		return nil
	}
	return o
}

func (o *order) check() error {
	_, itemsErr := sale.NewBasket("items", []sale.Line{{Ticket: o.Ticket, Quantity: o.Quantity}}, 0)
	return cmp.Or(
		reason.CheckKey("reservation_id", o.ID), reason.CheckKey("user_id", o.User), itemsErr,
		event.CheckTTL("hold_ttl", o.HoldTTL), event.CheckTTL("wait_ttl", o.WaitTTL), sale.CheckWaitTTL(o.WaitTTL, o.SellAtOnce, nil),
	)
}
