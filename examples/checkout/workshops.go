package main

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// holderID stands for an ID document, so that the service never stores its number. The hash is keyed, because
// document numbers are few enough to try them all.
func (s *shop) holderID(document string) string {
	mac := hmac.New(sha256.New, s.secret)
	mac.Write([]byte(strings.ToUpper(strings.TrimSpace(document))))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// A place is the workshop ticket that an order has now.
type place struct{ session, holder, serial string }

var errNoPlace = status.Error(codes.NotFound, "the order has no workshop place")

func placeOf(r *stockshardv1.Reservation) (place, error) {
	for _, t := range r.GetIssued() {
		if !t.GetRevoked() && t.GetSerial() != "" {
			return place{t.GetTicketId(), t.GetHolderId(), t.GetSerial()}, nil
		}
	}
	return place{}, errNoPlace
}

// place returns the workshop place of an order that is sold. Its serial goes in the buyer's QR code.
func (s *shop) place(ctx context.Context, id string) (place, error) {
	found, err := s.stock.GetReservation(ctx, &stockshardv1.GetReservationRequest{EventId: eventID, ReservationId: id})
	if err != nil {
		return place{}, err
	}
	return placeOf(found.GetReservation())
}

// swap moves an order's place to another session. If that is full, the buyer keeps the place that she has.
func (s *shop) swap(ctx context.Context, id, session string) (place, error) {
	old, err := s.place(ctx, id)
	if err != nil || old.session == session {
		return old, err
	}
	swapped, err := s.stock.Amend(ctx, &stockshardv1.AmendRequest{
		EventId: eventID, ReservationId: id,
		AmendId: "swap-" + old.serial, // A serial is swapped only once, so a double click is a replay.
		Remove:  []*stockshardv1.Item{{TicketId: old.session, Serials: []string{old.serial}}},
		Add:     []*stockshardv1.Item{{TicketId: session, HolderIds: []string{old.holder}}},
	})
	if err != nil {
		return place{}, err
	}
	return placeOf(swapped.GetReservation())
}

// scan admits a serial, and returns its session. The client repeats a lost call with the same id, so the scan
// isn't refused because of its own first attempt.
func (s *shop) scan(ctx context.Context, serial string) (session string, _ error) {
	admitted, err := s.stock.CheckIn(ctx, &stockshardv1.CheckInRequest{EventId: eventID, Serial: serial, CheckInId: rand.Text()})
	return admitted.GetTicket().GetTicketId(), err
}
