package importfile

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/cli/derive"
	"github.com/stockshard/stockshard/internal/sale"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// New returns the orders that an event doesn't have yet, if they are valid and its stock has room for all of them.
// users has the user of each reservation that the event has, and seats the rows of each ticket and pool that has any.
func (f *File) New(
	event *stockshardv1.GetEventResponse, users map[string]string, seats map[string][]*stockshardv1.SeatRowState,
) (orders []*Order, _ error) {
	c := newChecker(event)
	c.freeSeats = freeSeats(seats)
	for _, o := range f.Orders {
		switch user, exists := users[o.ID]; {
		case exists && user != o.User:
			return nil, f.Errorf(o.Line, "the event has an order %q of another user", o.ID)
		case !exists:
			if err := c.take(o); err != nil {
				return nil, f.Errorf(o.Line, "order %q: %v", o.ID, err)
			}
			orders = append(orders, o)
		}
	}
	return orders, nil
}

type checker struct {
	tickets        map[string]*stockshardv1.Ticket
	needHolders    map[string]bool // by ticket
	public, wanted map[string]int64
	freeSeats      map[string]map[string]bool // by ticket or pool
}

func newChecker(event *stockshardv1.GetEventResponse) *checker {
	c := &checker{
		tickets: make(map[string]*stockshardv1.Ticket), needHolders: derive.NeedHolders(event.GetEvent()),
		public: make(map[string]int64), wanted: make(map[string]int64),
	}
	for _, t := range event.GetEvent().GetTickets() {
		c.tickets[t.GetTicketId()] = t
	}
	for _, stock := range event.GetStock() {
		c.public[stock.GetResourceId()] = derive.Remaining(stock) + stock.GetHotShare().GetRemaining()
	}
	return c
}

func (c *checker) take(o *Order) error {
	lines := make([]sale.Line, len(o.Items))
	for i, item := range o.Items {
		lines[i] = sale.Line{Ticket: item.GetTicketId(), Quantity: item.GetQuantity(), Holders: item.GetHolderIds(), Seats: item.GetSeats()}
	}
	if _, err := sale.NewBasket("items", lines, sale.ByHolder|sale.BySeat); err != nil {
		return err
	}
	for _, item := range o.Items {
		t := c.tickets[item.GetTicketId()]
		if t == nil {
			return fmt.Errorf("the event has no ticket %q", item.GetTicketId())
		}
		if err := cmp.Or(c.takeSeats(t, item), c.checkHolders(t, item)); err != nil {
			return err
		}
		for _, draw := range slices.Concat(t.GetDraws(), []*stockshardv1.Draw{{PoolId: t.GetTicketId(), Units: 1}}) {
			id := draw.GetPoolId()
			c.wanted[id] += draw.GetUnits() * item.GetQuantity()
			if left, hasStock := c.public[id]; hasStock && c.wanted[id] > left {
				return fmt.Errorf("the file needs %d of %q by here, but only %d are on sale", c.wanted[id], id, left)
			}
		}
	}
	return nil
}

func (c *checker) checkHolders(t *stockshardv1.Ticket, item *stockshardv1.Item) error {
	needed := c.needHolders[t.GetTicketId()]
	switch named := len(item.GetHolderIds()) > 0; {
	case needed && !named:
		return fmt.Errorf("ticket %q is limited per holder, so it needs a holder_id", t.GetTicketId())
	case named && !needed && !t.GetIssued() && len(item.GetSeats()) == 0:
		return fmt.Errorf("ticket %q is not issued, so it can't have a holder_id", t.GetTicketId())
	}
	return nil
}
