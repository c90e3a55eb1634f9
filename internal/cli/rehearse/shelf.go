package rehearse

import (
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/stockshard/stockshard/internal/cli/derive"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// An offer is a ticket, and how the crowd may order it.
type offer struct {
	ticket  string
	holders bool  // An order must name them.
	most    int64 // in one order
}

// A shelf has the tickets that the crowd has not yet been refused. It is safe for concurrent use.
type shelf struct {
	mu     sync.Mutex
	offers []offer
}

func newShelf(e *stockshardv1.Event) *shelf {
	s, needHolders := new(shelf), derive.NeedHolders(e)
	for _, t := range e.GetTickets() {
		s.offers = append(s.offers, offer{ticket: t.GetTicketId(), holders: needHolders[t.GetTicketId()], most: 2})
	}
	return s
}

// pick returns an item for a user, or nil if the shelf is empty.
func (s *shelf) pick(user string) *stockshardv1.Item {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.offers) == 0 {
		return nil
	}
	o := s.offers[rand.IntN(len(s.offers))]
	item := &stockshardv1.Item{TicketId: o.ticket, Quantity: 1 + rand.Int64N(o.most)}
	if o.holders {
		item.HolderIds = []string{user, user + "-guest"}[:item.GetQuantity()]
	}
	return item
}

// refused stops the crowd from asking for as much of a ticket again.
func (s *shelf) refused(item *stockshardv1.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch i := slices.IndexFunc(s.offers, func(o offer) bool { return o.ticket == item.GetTicketId() }); {
	case i < 0:
	case item.GetQuantity() == 1:
		s.offers = slices.Delete(s.offers, i, i+1)
	default:
		s.offers[i].most = 1
	}
}

func (s *shelf) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.offers) == 0
}
