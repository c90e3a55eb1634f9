package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// A Voiding names orders that an admin wants ended.
type Voiding struct {
	Users, Reservations []string
	Reason              string
	DryRun              bool
}

// Voided is the result of a [Voiding].
type Voided struct {
	// Orders are those that had not ended yet, as they were then.
	Orders                            []*sale.Reservation
	UnknownUsers, UnknownReservations []string
}

// A Runner carries out commands of one lane, as the purchase path does.
type Runner func(ctx context.Context, eventID string, commands ...sale.Command) []sale.Outcome

// Void ends orders, each by itself. The history is written first, so that it also shows a call that was interrupted.
func (s *Service) Void(ctx context.Context, eventID string, v Voiding, actor string, run Runner) (result Voided, err error) {
	if _, err := s.catalog.Get(ctx, eventID); err != nil {
		return result, err
	}
	found, err := s.store.OrdersByID(ctx, eventID, v.Reservations, v.Users)
	if err != nil {
		return result, err
	}
	result = v.match(found)
	if v.DryRun || len(result.Orders) == 0 {
		return result, nil
	}
	ids, commands := make([]string, len(result.Orders)), make([]sale.Command, len(result.Orders))
	for i, r := range result.Orders {
		ids[i], commands[i] = r.ID, sale.Void{ID: r.ID}
	}
	note := fmt.Sprintf("void %s: %s", event.CountAndName("order", ids), v.Reason) // It names no user, who may later be erased.
	if err := s.withCurrent(ctx, eventID, func(e *event.Event) error { return s.store.NoteVoid(ctx, e, actor, note) }); err != nil {
		return result, err
	}
	const atOnce = 1000
	for some := range slices.Chunk(commands, atOnce) {
		for _, outcome := range run(ctx, eventID, some...) {
			err = cmp.Or(err, outcome.Err)
		}
	}
	return result, err
}

func (v Voiding) match(found []*sale.Reservation) Voided {
	users, ids := make(map[string]bool), make(map[string]bool)
	for _, r := range found {
		users[r.User], ids[r.ID] = true, true
	}
	return Voided{
		Orders:              slices.DeleteFunc(found, (*sale.Reservation).Final),
		UnknownUsers:        slices.DeleteFunc(slices.Clone(v.Users), func(id string) bool { return users[id] }),
		UnknownReservations: slices.DeleteFunc(slices.Clone(v.Reservations), func(id string) bool { return ids[id] }),
	}
}
