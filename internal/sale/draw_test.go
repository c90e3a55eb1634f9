package sale_test

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// This file draws the settings and commands of a trial.

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func rarely(t *rapid.T, label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 5 }

// issuedTickets draw on the pools sat and sun. The others are never issued.
var issuedTickets = []string{"day", "pass"}

func drawSettings(t *rapid.T) event.Settings {
	limit := func(label string) int64 { return pick[int64](t, label, 0, 0, 0, 4, 2) }
	capacity := func(label string) *int64 { return new(pick[int64](t, label, 12, 6, 3, 0)) }
	s := event.Settings{
		Pools: []event.Pool{
			{ID: "pool", Capacity: 2 * *capacity("pool"), PerUserLimit: 2 * limit("pool limit")},
			{ID: "sat", Capacity: 2 * *capacity("sat"), PerUserLimit: 2 * limit("sat limit"), PerHolderLimit: limit("sat holders")},
			{ID: "sun", Capacity: 20},
		},
		PerUserLimit: 2 * limit("event limit"), Paused: rarely(t, "paused"),
		HoldTTL: 10 * time.Minute, MaxHoldTTL: pick(t, "max hold", 30*time.Hour, 15*time.Minute),
	}
	if rarely(t, "ends") {
		s.SaleEnd = firstRelease.AddDate(0, 0, 2)
	}
	for _, ticket := range []event.Ticket{
		{ID: "own", Capacity: capacity("own")},
		{ID: "single", Draws: []event.Draw{{Pool: "pool", Units: 1}}},
		{ID: "double", Draws: []event.Draw{{Pool: "pool", Units: 2}}, Capacity: pick(t, "capped", capacity("double"), nil)},
		{ID: dailyID, Draws: []event.Draw{{Pool: "pool", Units: 1}}, Daily: &event.DailyRelease{
			FirstDay: 20270301, Days: releaseDays, Time: 10 * 3600, Zone: event.Zone{Location: time.UTC},
			Quantity: pick[int64](t, "quantity", 5, 2), CarryOver: rapid.Bool().Draw(t, "carry"), PerUserLimit: limit("daily limit"),
		}},
		{ID: "day", Issued: true, Draws: []event.Draw{{Pool: "sat", Units: 1}}, PerHolderLimit: limit("day holders")},
		{ID: "pass", Issued: true, Draws: []event.Draw{{Pool: "sat", Units: 1}, {Pool: "sun", Units: 1}}},
	} {
		ticket.PerUserLimit, ticket.MaxPerOrder, ticket.Exempt = limit("limit"), limit("per order"), rarely(t, "exempt")
		if ticket.ID == "single" || !rarely(t, "dropped") {
			s.Tickets = append(s.Tickets, ticket)
		}
	}
	return s
}

func drawUser(t *rapid.T) string   { return pick(t, "user", "ann", "bob", "cy") }
func drawHolder(t *rapid.T) string { return pick(t, "holder", "x", "y", "z") }

func drawBasket(t *rapid.T) (basket sale.Basket) {
	tickets := rapid.SampledFrom([]string{dailyID, "day", "pass", "own", "double", "single"})
	for _, id := range rapid.SliceOfNDistinct(tickets, 1, 2, rapid.ID).Draw(t, "tickets") {
		item := sale.Item{Ticket: id, Quantity: rapid.Int64Range(1, 3).Draw(t, "quantity")}
		for named := slices.Contains(issuedTickets, id) != (rarely(t, "odd") && rarely(t, "very odd")); named; {
			item.Issued = append(item.Issued, sale.IssuedTicket{Holder: drawHolder(t)})
			named = int64(len(item.Issued)) < item.Quantity
		}
		basket = append(basket, item)
	}
	return basket
}

// drawPart mostly names some of an order's tickets, whether it still has them or not.
func drawPart(t *rapid.T, r *sale.Reservation, naming sale.Naming) sale.Basket {
	if r == nil || len(r.Items) == 0 || rarely(t, "any") {
		return sale.Basket{{Ticket: drawBasket(t)[0].Ticket, Quantity: 1}}
	}
	from := pick(t, "item", r.Items.Merged()...)
	item := sale.Item{Ticket: from.Ticket, Quantity: rapid.Int64Range(1, from.Quantity).Draw(t, "part")}
	if len(from.Issued) > 0 && !rarely(t, "unnamed") {
		item.Quantity = 1
		switch one := pick(t, "issued", from.Issued...); {
		case one.Holder != "" && naming&sale.ByHolder != 0 && (one.Serial == "" || rapid.Bool().Draw(t, "by holder")):
			item.Issued = []sale.IssuedTicket{{Holder: one.Holder}}
		case rarely(t, "unknown serial"):
			item.Issued = []sale.IssuedTicket{{Serial: "S0"}}
		case one.Serial != "":
			item.Issued = []sale.IssuedTicket{{Serial: one.Serial}}
		}
	}
	return sale.Basket{item}
}

func (tr trial) drawCommand(t *rapid.T) sale.Command {
	// Most commands are about the latest orders, which are the likeliest to be live.
	id := strconv.Itoa(len(tr.model.orders) - rapid.IntRange(0, 5).Draw(t, "age"))
	newID := strconv.Itoa(len(tr.model.orders) + rapid.IntRange(0, 3).Draw(t, "ahead"))
	flag, ttl := rapid.Bool().Draw(t, "flag"), pick(t, "ttl", 0, 48*time.Hour, time.Minute)
	switch pick(t, "kind", "new", "change", "confirm", "change", "new", "again", "cancel", "extend", "expire", "repeat", "forget") {
	case "change":
		return tr.drawChange(t, id, newID)
	case "again":
		if len(*tr.made) > 0 {
			return pick(t, "made", *tr.made...)
		}
	case "confirm":
		return sale.Confirm{ID: id, Reacquire: flag}
	case "cancel":
		return sale.Cancel{ID: id, AllowMissing: flag}
	case "extend":
		return sale.Extend{ID: id, HoldTTL: ttl}
	case "expire":
		return sale.Expire{ID: id}
	case "forget":
		if flag {
			return sale.PurgeOrder{ID: id, Since: firstRelease.AddDate(1, 0, 0)}
		}
		return sale.Erase{ID: id, Erasure: sale.Erasure{Subject: pick(t, "subject", sale.User("ann"), sale.Holder("x")), Alias: "erased"}}
	case "new":
		id = newID
	}
	return &sale.Reserve{ID: id, User: drawUser(t), Items: drawBasket(t), SellAtOnce: flag, HoldTTL: ttl, Override: rarely(t, "override")}
}

func (tr trial) drawChange(t *rapid.T, id, newID string) sale.Command {
	r, key := tr.world.reservations[id], sale.RequestKey{Reservation: id, ID: pick(t, "request", "x", "y", "z")}
	switch pick(t, "change", "amend", "check in", "transfer", "return") {
	case "amend":
		c, shape := sale.Amend{RequestKey: key, Override: rarely(t, "override")}, pick(t, "shape", "swap", "add", "remove")
		if shape != "add" {
			c.Remove = drawPart(t, r, sale.ByHolder|sale.BySerial)
		}
		if shape != "remove" {
			c.Add = drawBasket(t)[:1]
		}
		return c
	case "check in":
		serials := append(slices.Sorted(maps.Keys(tr.world.serials)), "S0")
		return sale.CheckIn{ID: key.ID + newID, Serial: pick(t, "serial", serials...), Pool: pick(t, "pool", "sat", "sun", "")}
	case "transfer":
		c := sale.Transfer{From: id, To: newID, ToUser: drawUser(t), Items: drawPart(t, r, sale.BySerial), Override: rarely(t, "override")}
		if len(c.Items[0].Issued) > 0 && !rarely(t, "no holder") {
			c.Items[0].Issued[0].Holder = drawHolder(t)
		}
		if c.To == c.From {
			c.To += "'"
		}
		return c
	}
	c := sale.ReturnTickets{RequestKey: key, WriteOff: rarely(t, "write off")}
	if rapid.Bool().Draw(t, "some") {
		c.Items = drawPart(t, r, sale.BySerial)
	}
	return c
}
