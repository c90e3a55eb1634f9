package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	seatPrice      cents = 5000
	couponDiscount cents = 1000

	orderTimeout = time.Minute
)

// errUnsettled means that the order may have been charged or sold, and must be sent again.
var errUnsettled = errors.New("the order is not settled: send it again")

type order struct {
	id, user string
	seats    int64
	coupon   bool
	card     card
	// session is that of a free workshop place, or empty for none. holder is who will attend.
	session, holder string
}

func (o order) basket() []*stockshardv1.Item {
	items := []*stockshardv1.Item{{TicketId: seatTicket, Quantity: o.seats}}
	if o.coupon {
		items = append(items, &stockshardv1.Item{TicketId: couponTicket, Quantity: 1})
	}
	if o.session != "" {
		items = append(items, &stockshardv1.Item{TicketId: o.session, HolderIds: []string{o.holder}})
	}
	return items
}

func (o order) price() cents {
	price := cents(o.seats) * seatPrice
	if o.coupon {
		price -= couponDiscount
	}
	return price
}

// A shop stores nothing. Each step is keyed by the order's id and is safe to repeat. So after a
// failure or a double click, sending the order again finishes whatever is left to do.
type shop struct {
	stock    *client.Client
	payments *provider
	secret   []byte // the key of holders' ids
}

// buy returns nil once the order is both paid and sold.
func (s *shop) buy(ctx context.Context, o order) error {
	// A buyer who closes the page must not stop us between the payment and the sale.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), orderTimeout)
	defer cancel()

	request := &stockshardv1.ReserveRequest{EventId: eventID, ReservationId: o.id, UserId: o.user, Items: o.basket()}
	held, err := s.stock.Reserve(ctx, request)
	switch {
	case held.GetReservation().GetState() == stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED:
		return nil
	case errors.Is(err, client.ErrHoldExpired):
		// An earlier try may have paid, so go on to a sale or a refund.
	case errors.Is(err, client.ErrAlreadyCancelled):
		return s.abandon(ctx, o.id, err) // An earlier try may have stopped before its refund.
	case err != nil:
		return err // If the order got a hold after all, that will expire by itself.
	}

	if err := s.payments.charge(ctx, o.id, o.card, o.price()); err != nil {
		return s.abandon(ctx, o.id, err)
	}
	// The payment may have outlasted the hold.
	if _, err := s.stock.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: eventID, ReservationId: o.id, Reacquire: true}); err != nil {
		return s.abandon(ctx, o.id, err)
	}
	return nil
}

// abandon ends an order that failed for cause. It cancels before it refunds, because a Confirm that
// is still on its way could otherwise sell seats that are no longer paid for.
func (s *shop) abandon(ctx context.Context, id string, cause error) error {
	_, err := s.stock.Cancel(ctx, &stockshardv1.CancelRequest{EventId: eventID, ReservationId: id})
	switch {
	case errors.Is(err, client.ErrAlreadyConfirmed):
		return nil // The order was sold after all.
	case err != nil:
		return fmt.Errorf("%w: %w", errUnsettled, err)
	case s.payments.refund(id):
		return fmt.Errorf("the payment was refunded: %w", cause)
	default:
		return cause
	}
}

// takeBack returns all of an order's tickets, and then refunds it.
func (s *shop) takeBack(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), orderTimeout)
	defer cancel()

	request := &stockshardv1.ReturnTicketsRequest{EventId: eventID, ReservationId: id, ReturnId: "whole", All: true}
	if _, err := s.stock.ReturnTickets(ctx, request); err != nil {
		return err
	}
	s.payments.refund(id)
	return nil
}
