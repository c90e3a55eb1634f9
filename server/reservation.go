package server

import (
	"context"
	"slices"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var reservationStates = map[sale.State]pb.ReservationState{
	sale.Accepted:  pb.ReservationState_RESERVATION_STATE_ACCEPTED,
	sale.Queued:    pb.ReservationState_RESERVATION_STATE_QUEUED,
	sale.Held:      pb.ReservationState_RESERVATION_STATE_HELD,
	sale.Expired:   pb.ReservationState_RESERVATION_STATE_EXPIRED,
	sale.Confirmed: pb.ReservationState_RESERVATION_STATE_CONFIRMED,
	sale.Returned:  pb.ReservationState_RESERVATION_STATE_RETURNED,
	sale.Cancelled: pb.ReservationState_RESERVATION_STATE_CANCELLED,
	sale.Rejected:  pb.ReservationState_RESERVATION_STATE_REJECTED,
}

// A converter turns an event's reservations into what one caller may see of them.
type converter struct {
	eventID string
	// seesSerials is false for the reader role, because a serial admits whoever has it.
	seesSerials bool
}

func newConverter(ctx context.Context, eventID string) converter {
	return converter{eventID, hasRole(ctx, access.Caller)}
}

func (c converter) reservation(r *sale.Reservation) *pb.Reservation {
	items := r.Items.Merged()
	p := &pb.Reservation{
		EventId: c.eventID, ReservationId: r.ID, UserId: r.User, State: reservationStates[r.State], Version: r.Version,
		Items: convertAll(items, func(i sale.Item) *pb.ReservationItem {
			return &pb.ReservationItem{
				TicketId: i.Ticket, Quantity: i.Quantity, Returned: i.Returned, Transferred: i.Transferred, WrittenOff: i.WrittenOff,
			}
		}),
		CreateTime: timeToProto(r.CreateTime), UpdateTime: timeToProto(r.UpdateTime), ConfirmTime: timeToProto(r.ConfirmTime),
		Reason:   pb.ErrorReason(pb.ErrorReason_value[string(r.Reason)]),
		Override: r.Override, Metadata: r.Metadata, FromReservationId: r.From, AllocationId: r.Allocation,
	}
	if r.State == sale.Held || r.State == sale.Expired || r.Waits() {
		p.ExpireTime = timeToProto(r.Deadline)
	}
	for ticket, t := range items.Issued() {
		p.Issued = append(p.Issued, c.issued(ticket, t))
	}
	return p
}

func (c converter) issued(ticket string, t *sale.IssuedTicket) *pb.IssuedTicket {
	p := &pb.IssuedTicket{TicketId: ticket, HolderId: t.Holder, Seat: t.Seat, Revoked: t.Revoked}
	if c.seesSerials {
		p.Serial = string(t.Serial)
	}
	for _, use := range t.CheckIns {
		p.CheckIns = append(p.CheckIns, &pb.TicketCheckIn{PoolId: use.Pool, Time: timeToProto(use.Time)})
	}
	return p
}

// items lists holders, serials and seats so that the same index is the same ticket. A ticket with no holder among
// others that have one gets an empty id.
func (c converter) items(b sale.Basket) []*pb.Item {
	return convertAll(b.Merged(), func(item sale.Item) *pb.Item {
		p := &pb.Item{TicketId: item.Ticket, Quantity: item.Quantity}
		if slices.ContainsFunc(item.Issued, func(t sale.IssuedTicket) bool { return t.Holder != "" }) {
			p.HolderIds = convertAll(item.Issued, func(t sale.IssuedTicket) string { return t.Holder })
		}
		if len(item.Issued) > 0 && item.Issued[0].Seat != "" {
			p.Seats = convertAll(item.Issued, func(t sale.IssuedTicket) string { return t.Seat })
		}
		if c.seesSerials && len(item.Issued) > 0 && item.Issued[0].Serial != "" {
			p.Serials = convertAll(item.Issued, func(t sale.IssuedTicket) string { return string(t.Serial) })
		}
		return p
	})
}

// change converts a reservation that comes from the feed.
func (c converter) change(r *sale.Reservation) *pb.WatchChangesResponse {
	return &pb.WatchChangesResponse{
		Reservation: c.reservation(r), Kind: pb.ChangeKind(pb.ChangeKind_value["CHANGE_KIND_"+string(r.Change.Kind)]),
		Added: c.items(r.Added()), Removed: c.items(r.Removed()),
	}
}
