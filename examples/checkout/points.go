package main

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const pointsPerSeat = 10

// awardPoints keeps the ledger up to date, until ctx ends or the ledger fails. The client
// reconnects by itself after a restart or an outage of the service.
func awardPoints(ctx context.Context, stock *client.Client, points *ledger) error {
	for cursor := points.cursor(); ; cursor = "" {
		if cursor == "" {
			if err := catchUp(ctx, stock, points); err != nil {
				return err
			}
		}
		if err := follow(ctx, stock, points, cursor); !errors.Is(err, client.ErrCursorExpired) {
			return err
		}
	}
}

func follow(ctx context.Context, stock *client.Client, points *ledger, cursor string) error {
	for change, err := range stock.WatchChanges(ctx, &stockshardv1.WatchChangesRequest{EventId: eventID, Cursor: cursor}) {
		if err != nil {
			return err
		}
		if err := points.record(change.GetCursor(), change.GetReservation()); err != nil {
			return err
		}
	}
	return nil
}

// catchUp records every reservation as it stands, to make up for changes that the feed no longer
// has. Whatever changes meanwhile is in the feed.
func catchUp(ctx context.Context, stock *client.Client, points *ledger) error {
	for request := (&stockshardv1.ListReservationsRequest{EventId: eventID, PageSize: 1000}); ; {
		page, err := stock.ListReservations(ctx, request)
		if err != nil {
			return err
		}
		if err := points.record("", page.GetReservations()...); err != nil {
			return err
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return nil
		}
	}
}

// worth returns the points that a reservation earns as it stands.
func worth(r *stockshardv1.Reservation) (points int64) {
	for _, item := range r.GetItems() {
		if item.GetTicketId() == seatTicket && r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED {
			points += pointsPerSeat * (item.GetQuantity() - item.GetReturned())
		}
	}
	return points
}
