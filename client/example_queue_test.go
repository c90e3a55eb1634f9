package client_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// An order gets its result in its turn. The recital has one seat.
func ExampleClient_SubmitAndWait() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	for _, event := range []string{"concert", "recital"} {
		reservation, err := c.SubmitAndWait(ctx, &stockshardv1.SubmitRequest{
			EventId:       event,
			ReservationId: "order-2001",
			UserId:        "user-7",
			Items:         []*stockshardv1.Item{{TicketId: "general", Quantity: 2}},
		}, nil)
		switch {
		case err == nil:
			fmt.Println(event, reservation.GetState())
		case errors.Is(err, client.ErrOutcomeUnknown):
			fmt.Println(event, "may still be in line: call again, or cancel")
		case errors.Is(err, client.ErrSoldOut):
			fmt.Println(event, "is sold out")
		default:
			panic(err)
		}
	}
	// Output:
	// concert RESERVATION_STATE_HELD
	// recital is sold out
}

// A buyer joins the waiting list, and gets a seat when more are released.
func ExampleClient_WatchReservation() {
	ctx := context.Background()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	if err := createEvent(ctx, c, "premiere", 0); err != nil {
		panic(err)
	}

	_, err = c.Submit(ctx, &stockshardv1.SubmitRequest{
		EventId:       "premiere",
		ReservationId: "order-2002",
		UserId:        "user-7",
		Items:         []*stockshardv1.Item{{TicketId: "general", Quantity: 1}},
		WaitTtl:       durationpb.New(24 * time.Hour),
	})
	if err != nil {
		panic(err)
	}

	order := &stockshardv1.WatchReservationRequest{EventId: "premiere", ReservationId: "order-2002"}
	for update, err := range c.WatchReservation(ctx, order) {
		if err != nil {
			panic(err)
		}
		if update.GetPlaceInLine() == 0 {
			fmt.Println(update.GetReservation().GetState())
			break
		}
		fmt.Println("place in line:", update.GetPlaceInLine())

		// Meanwhile, the organiser adds a seat.
		if err := createEvent(ctx, c, "premiere", 1); err != nil {
			panic(err)
		}
	}
	// Output:
	// place in line: 1
	// RESERVATION_STATE_HELD
}

// A reader that stops goes on later from its cursor, on any replica.
func ExampleClient_WatchChanges() {
	ctx := context.Background()
	c, err := client.New(client.Config{Addrs: []string{addr}})
	if err != nil {
		panic(err)
	}
	defer c.Close()
	if err := createEvent(ctx, c, "gala", 100); err != nil {
		panic(err)
	}
	_, err = c.Reserve(ctx, &stockshardv1.ReserveRequest{
		EventId:       "gala",
		ReservationId: "order-2003",
		UserId:        "user-7",
		Items:         []*stockshardv1.Item{{TicketId: "general", Quantity: 1}},
	})
	if err != nil {
		panic(err)
	}
	if _, err := c.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: "gala", ReservationId: "order-2003"}); err != nil {
		panic(err)
	}

	var cursor string // store it in the same transaction as your own work
	for range 2 {
		for change, err := range c.WatchChanges(ctx, &stockshardv1.WatchChangesRequest{EventId: "gala", Cursor: cursor}) {
			if err != nil {
				panic(err)
			}
			fmt.Println(change.GetReservation().GetVersion(), change.GetReservation().GetState())
			cursor = change.GetCursor()
			break
		}
	}
	// Output:
	// 1 RESERVATION_STATE_HELD
	// 2 RESERVATION_STATE_CONFIRMED
}
