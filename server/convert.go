package server

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var (
	reservationStates = map[sale.State]pb.ReservationState{
		sale.Accepted:  pb.ReservationState_RESERVATION_STATE_ACCEPTED,
		sale.Queued:    pb.ReservationState_RESERVATION_STATE_QUEUED,
		sale.Held:      pb.ReservationState_RESERVATION_STATE_HELD,
		sale.Expired:   pb.ReservationState_RESERVATION_STATE_EXPIRED,
		sale.Confirmed: pb.ReservationState_RESERVATION_STATE_CONFIRMED,
		sale.Returned:  pb.ReservationState_RESERVATION_STATE_RETURNED,
		sale.Cancelled: pb.ReservationState_RESERVATION_STATE_CANCELLED,
		sale.Rejected:  pb.ReservationState_RESERVATION_STATE_REJECTED,
	}
	saleStates = map[event.Status]pb.SaleState{
		event.NotStarted: pb.SaleState_SALE_STATE_NOT_STARTED,
		event.OnSale:     pb.SaleState_SALE_STATE_ON_SALE,
		event.NoneLeft:   pb.SaleState_SALE_STATE_SOLD_OUT,
		event.Paused:     pb.SaleState_SALE_STATE_PAUSED,
		event.Ended:      pb.SaleState_SALE_STATE_ENDED,
	}
)

func convertAll[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, v := range list {
		converted[i] = convert(v)
	}
	return converted
}

func reservationToProto(eventID string, r *sale.Reservation) *pb.Reservation {
	p := &pb.Reservation{
		EventId: eventID, ReservationId: r.ID, UserId: r.User, State: reservationStates[r.State], Version: r.Version,
		Items: convertAll(r.Items, func(i sale.Item) *pb.ReservationItem {
			return &pb.ReservationItem{TicketId: i.Ticket, Quantity: i.Quantity, Returned: i.Returned}
		}),
		CreateTime: timeToProto(r.CreateTime), UpdateTime: timeToProto(r.UpdateTime), ConfirmTime: timeToProto(r.ConfirmTime),
		Reason: pb.ErrorReason(pb.ErrorReason_value[string(r.Reason)]),
	}
	if r.State == sale.Held || r.State == sale.Expired || r.Waits() {
		p.ExpireTime = timeToProto(r.Deadline)
	}
	return p
}

// An orderRequest is a Reserve or a Submit.
type orderRequest interface {
	GetReservationId() string
	GetUserId() string
	GetItems() []*pb.Item
	GetConfirm() bool
	GetHoldTtl() *durationpb.Duration
}

// orderFromProto returns a non-nil order even if it also returns an error.
func orderFromProto(req orderRequest) (*sale.Reserve, error) {
	items, itemsErr := basketFromProto(req.GetItems())
	ttl, ttlErr := ttlFromProto("hold_ttl", req.GetHoldTtl())
	order := &sale.Reserve{ID: req.GetReservationId(), User: req.GetUserId(), Items: items, SellAtOnce: req.GetConfirm(), HoldTTL: ttl}
	return order, cmp.Or(reason.CheckKey("user_id", order.User), itemsErr, ttlErr)
}

func basketFromProto(items []*pb.Item) (sale.Basket, error) {
	return sale.NewBasket(convertAll(items, func(i *pb.Item) sale.Item {
		return sale.Item{Ticket: i.GetTicketId(), Quantity: i.GetQuantity()}
	}))
}

func basketToProto(b sale.Basket) []*pb.Item {
	return convertAll(b, func(i sale.Item) *pb.Item { return &pb.Item{TicketId: i.Ticket, Quantity: i.Quantity} })
}

func availabilityToProto(a event.Availability) *pb.TicketAvailability {
	return &pb.TicketAvailability{
		TicketId: a.Ticket, Available: a.Available, SaleState: saleStates[a.State], NextReleaseTime: timeToProto(a.NextRelease),
	}
}

func timeToProto(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// timeFromProto keeps microseconds, as the database's clock does.
func timeFromProto(field string, t *timestamppb.Timestamp) (time.Time, error) {
	if t == nil {
		return time.Time{}, nil
	}
	if !t.IsValid() || t.GetSeconds() < 0 {
		return time.Time{}, reason.Invalid(field, "is not a time between the years 1970 and 9999")
	}
	return t.AsTime().Truncate(time.Microsecond), nil
}

// ttlFromProto returns 0 for a duration that was omitted.
func ttlFromProto(field string, d *durationpb.Duration) (time.Duration, error) {
	if d == nil {
		return 0, nil
	}
	if !d.IsValid() {
		return 0, reason.Invalid(field, "is not a valid duration")
	}
	return d.AsDuration(), event.CheckTTL(field, d.AsDuration())
}
