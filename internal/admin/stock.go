package admin

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// withCurrent calls change with the cached event. If that proves to be out of date, it is brought up to date, and
// change is called again.
func (s *Service) withCurrent(ctx context.Context, eventID string, change func(*event.Event) error) error {
	const attempts = 10
	for range attempts {
		e, err := s.catalog.Get(ctx, eventID)
		if err != nil {
			return err
		}
		switch err = change(e); {
		case errors.Is(err, store.ErrChanged):
			_, err = s.catalog.Reload(ctx, eventID)
		case errors.Is(err, store.ErrReleaseDue):
			err = s.release(ctx, eventID)
		case errors.Is(err, sale.ErrOldFormat):
			var d *event.Draft
			if d, err = s.store.Upgrade(ctx, eventID); err == nil {
				s.catalog.Publish(d)
			}
		default:
			return err
		}
		if err != nil {
			return err
		}
	}
	return reason.Errorf(reason.Overloaded, "the event's settings keep changing, and this call did nothing; try again")
}

// Adjust adds or removes stock. It returns the event, and the changes for people, of which a repeat has none.
func (s *Service) Adjust(
	ctx context.Context, eventID string, a *event.Adjustment, actor string,
) (e *event.Event, changes []string, err error) {
	err = s.withCurrent(ctx, eventID, func(current *event.Event) (err error) {
		e = current
		changes, err = s.store.Adjust(ctx, e, a, actor)
		return err
	})
	if err == nil {
		s.catalog.Announce(eventID)
	}
	return e, changes, err
}

// AddCodes gives an allocation more codes, and returns how many of them were new.
func (s *Service) AddCodes(
	ctx context.Context, eventID string, codes []sale.Code, use sale.CodeRecord, actor string,
) (added int, err error) {
	err = s.withCurrent(ctx, eventID, func(e *event.Event) (err error) {
		added, err = s.store.AddCodes(ctx, e, codes, use, actor)
		return err
	})
	return added, err
}

// RevokeCodes returns how many of the codes the allocation had. An empty allocation stands for any.
func (s *Service) RevokeCodes(ctx context.Context, eventID, allocation string, codes []sale.Code, actor string) (int, error) {
	d, found, err := s.store.RevokeCodes(ctx, eventID, allocation, codes, actor)
	if err == nil {
		s.catalog.Publish(d)
	}
	return found, err
}
