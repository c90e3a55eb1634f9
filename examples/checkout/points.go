package main

import (
	"context"
	"errors"
	"iter"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const pointsPerSeat = 10

// A feed is the part of the client that follows orders.
type feed interface {
	WatchChanges(context.Context, *stockshardv1.WatchChangesRequest) iter.Seq2[*stockshardv1.WatchChangesResponse, error]
	ListReservations(context.Context, *stockshardv1.ListReservationsRequest) (*stockshardv1.ListReservationsResponse, error)
}

// awardPoints keeps the ledger up to date, until ctx ends or the ledger fails. The client
// reconnects by itself after a restart or an outage of the service.
func awardPoints(ctx context.Context, stock feed, points *ledger) error {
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

func follow(ctx context.Context, stock feed, points *ledger, cursor string) error {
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

// catchUp counts the points afresh from every reservation as it stands. Whatever changes meanwhile
// is in the feed. Nothing of the old count is kept, because the database may have lost orders
// that are in it, and may have given their versions to other changes.
func catchUp(ctx context.Context, stock feed, points *ledger) error {
	// If the process ends before the last page, the next one must catch up too.
	if err := points.forgetCursor(); err != nil {
		return err
	}
	listed := newBook()
	for request := (&stockshardv1.ListReservationsRequest{EventId: eventID, PageSize: 1000}); ; {
		page, err := stock.ListReservations(ctx, request)
		if err != nil {
			return err
		}
		for _, r := range page.GetReservations() {
			listed.add(r)
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return points.replace(listed)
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
