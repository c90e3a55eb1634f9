package client_test

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A checkout holds the tickets, takes the payment, and confirms.
func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	held, err := c.Reserve(ctx, &stockshardv1.ReserveRequest{
		EventId:       "concert",
		ReservationId: "order-1001",
		UserId:        "user-7",
		Items:         []*stockshardv1.Item{{TicketId: "general", Quantity: 2}},
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(held.GetReservation().GetState())

	// Take the payment here, before the reservation's ExpireTime.

	sold, err := c.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: "concert", ReservationId: "order-1001"})
	if err != nil {
		panic(err)
	}
	fmt.Println(sold.GetReservation().GetState())
	// Output:
	// RESERVATION_STATE_HELD
	// RESERVATION_STATE_CONFIRMED
}

// A refusal says why, and gives the facts to tell the buyer.
func ExampleError() {
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	_, err = c.Reserve(context.Background(), &stockshardv1.ReserveRequest{
		EventId:       "recital",
		ReservationId: "order-1002",
		UserId:        "user-7",
		Items:         []*stockshardv1.Item{{TicketId: "general", Quantity: 2}},
	})
	var refusal *client.Error
	if errors.Is(err, client.ErrSoldOut) && errors.As(err, &refusal) {
		fmt.Printf("only %s left of %s\n", refusal.Metadata["available"], refusal.Metadata["ticket_id"])
	}
	// Output: only 1 left of general
}

// After [client.ErrOutcomeUnknown], cancelling with AllowMissing settles an order
// one way or the other, even if its lost attempt is still on the way.
func ExampleClient_Cancel() {
	ctx := context.Background()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	_, err = c.Cancel(ctx, &stockshardv1.CancelRequest{EventId: "concert", ReservationId: "order-1003", AllowMissing: true})
	switch {
	case err == nil:
		fmt.Println("it will never sell")
	case errors.Is(err, client.ErrAlreadyConfirmed):
		fmt.Println("it sold")
	default:
		fmt.Println("still unknown: cancel again later")
	}

	// The lost attempt arrives after all.
	_, err = c.Reserve(ctx, &stockshardv1.ReserveRequest{
		EventId:       "concert",
		ReservationId: "order-1003",
		UserId:        "user-8",
		Items:         []*stockshardv1.Item{{TicketId: "general", Quantity: 1}},
	})
	fmt.Println("turned away:", errors.Is(err, client.ErrAlreadyCancelled))
	// Output:
	// it will never sell
	// turned away: true
}

// A sale from its creation to its settlement.
func ExampleAdmin() {
	ctx := context.Background()
	c, err := client.New(client.Config{Addrs: []string{addr}, Actor: "box office"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	_, err = c.Admin().ApplyEvent(ctx, &stockshardv1.ApplyEventRequest{Event: &stockshardv1.Event{
		EventId: "matinee",
		Tickets: []*stockshardv1.Ticket{{TicketId: "stalls", Capacity: proto.Int64(300)}},
	}})
	if err != nil {
		panic(err)
	}
	_, err = c.Reserve(ctx, &stockshardv1.ReserveRequest{
		EventId:       "matinee",
		ReservationId: "order-1004",
		UserId:        "user-9",
		Items:         []*stockshardv1.Item{{TicketId: "stalls", Quantity: 4}},
		Confirm:       true,
	})
	if err != nil {
		panic(err)
	}

	audit, err := c.Admin().Audit(ctx, &stockshardv1.AuditRequest{EventId: "matinee"})
	if err != nil {
		panic(err)
	}
	fmt.Println("ok:", audit.GetOk(), "available:", audit.GetTickets()[0].GetAvailable())

	for reservation, err := range c.Admin().ExportReservations(ctx, &stockshardv1.ExportReservationsRequest{EventId: "matinee"}) {
		if err != nil {
			panic(err)
		}
		fmt.Println(reservation.GetReservationId(), reservation.GetUserId())
	}
	// Output:
	// ok: true available: 296
	// order-1004 user-9
}
