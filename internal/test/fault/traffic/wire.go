package traffic

import (
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const venue, sponsors = "venue", "sponsors"

// sendOrder is the sendFunc of every request about an order.
func (s *sale) sendOrder(ctx context.Context, via *client.Client, call *history.Call) (err error) {
	var reply interface{ GetReservation() *pb.Reservation }
	switch event, id := s.id, call.Order; call.RPC {
	case history.Reserve:
		reply, err = via.Reserve(ctx, &pb.ReserveRequest{
			EventId: event, ReservationId: id, UserId: call.User, Items: s.taking(call.Items, id, call.Seats), Confirm: call.Confirm,
			HoldTtl: ttlOf(call.HoldTTL), AccessCode: s.allocation.CodeOf(id), Override: call.User == history.Staff,
		})
	case history.Submit:
		reply, err = via.Submit(ctx, &pb.SubmitRequest{
			EventId: event, ReservationId: id, UserId: call.User, Items: s.taking(call.Items, id, call.Seats), Confirm: call.Confirm,
			HoldTtl: ttlOf(call.HoldTTL), WaitTtl: ttlOf(call.WaitTTL), AccessCode: s.allocation.CodeOf(id),
		})
	case history.Confirm:
		reply, err = via.Confirm(ctx, &pb.ConfirmRequest{EventId: event, ReservationId: id, Reacquire: call.Reacquire})
	case history.Cancel:
		reply, err = via.Cancel(ctx, &pb.CancelRequest{EventId: event, ReservationId: id, AllowMissing: call.AllowMissing})
	case history.Extend:
		reply, err = via.Extend(ctx, &pb.ExtendRequest{EventId: event, ReservationId: id, HoldTtl: ttlOf(call.HoldTTL)})
	case history.ReturnTickets:
		var response *pb.ReturnTicketsResponse
		response, err = via.ReturnTickets(ctx, &pb.ReturnTicketsRequest{
			EventId: event, ReservationId: id, ReturnId: call.ChangeID, Items: s.withSeats(giving(call.Items, call.Serial), call.Seats),
			All: call.Items == history.Basket{}, WriteOff: call.WriteOff,
		})
		reply, call.PutBack = response, basketOf(response.GetReturnedItems(), (*pb.Item).GetQuantity)
	case history.Amend:
		reply, err = via.Amend(ctx, &pb.AmendRequest{
			EventId: event, ReservationId: id, AmendId: call.ChangeID,
			Add: s.taking(call.Items, id, call.MoveTo), Remove: s.withSeats(giving(call.Remove, call.Serial), call.Seats),
		})
	case history.Transfer:
		items := s.withSeats(giving(call.Items, call.Serial), call.Seats)
		s.nameHolders(items, call.ChangeID)
		reply, err = via.Transfer(ctx, &pb.TransferRequest{
			EventId: event, ReservationId: id, ToReservationId: call.ChangeID, ToUserId: call.User, Items: items,
		})
	case history.CheckIn:
		reply, err = via.CheckIn(ctx, &pb.CheckInRequest{EventId: event, Serial: call.Serial, CheckInId: call.ChangeID, PoolId: venue})
	case history.VoidOrders:
		_, err = via.Admin().VoidOrders(ctx, &pb.VoidOrdersRequest{EventId: event, ReservationIds: []string{id}, Reason: "a bot"})
		return err
	default:
		reply, err = via.GetReservation(ctx, &pb.GetReservationRequest{EventId: event, ReservationId: id})
	}
	if err != nil {
		return err
	}
	call.Reply = versionOf(reply.GetReservation())
	if repeatable, ok := reply.(interface{ GetReplayed() bool }); ok {
		call.Replayed = repeatable.GetReplayed()
	}
	return nil
}

// eventOf leaves the shard counts and the pause as they are.
func (o *operator) eventOf(s history.Settings) *pb.Event {
	due := time.UnixMicro(o.release.Due).UTC()
	daily := &pb.DailyRelease{
		FirstDay: due.AddDate(0, 0, -1).Format(time.DateOnly), Days: 2, Time: due.Format(time.TimeOnly), TimeZone: "UTC",
		Quantity: o.release.Quantity, CarryOver: o.release.CarryOver,
	}
	shirts := s.Shirts + o.allocation.Shirts - o.adjusted
	event := &pb.Event{
		EventId: o.id, PerUserLimit: s.TicketsPerUser, MaxQueuedPerUser: 1000,
		Pools: []*pb.Pool{{PoolId: venue, Capacity: &s.Venue}},
		Tickets: []*pb.Ticket{
			{
				TicketId: history.Seat.String(), Capacity: &s.Seats, PerUserLimit: s.SeatsPerUser, Hot: &o.marked,
				Draws: []*pb.Draw{{PoolId: venue, Units: 1}},
			},
			{
				TicketId: history.Box.String(), Issued: o.holders > 0, PerHolderLimit: o.holders.Limit(s),
				Draws: []*pb.Draw{{PoolId: venue, Units: history.BoxPlaces}},
			},
			{TicketId: history.Shirt.String(), Capacity: &shirts, Releases: o.waves, ExemptFromEventLimit: true, Hot: &o.marked},
			{TicketId: history.Pass.String(), DailyRelease: daily, ExemptFromEventLimit: true, Hot: &o.marked},
		},
	}
	if o.seated {
		event.Tickets[history.Seat].Capacity, event.Tickets[history.Seat].SeatRows = nil, seatRows(s.Seats)
	}
	if o.allocation.Codes > 0 {
		aside := []*pb.SetAside{{Id: history.Shirt.String(), Quantity: o.allocation.Shirts}}
		event.Allocations = []*pb.Allocation{{AllocationId: sponsors, SetAside: aside}}
	}
	return event
}

func ttlOf(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// taking returns the items that an order asks for.
func (s *sale) taking(b history.Basket, order string, chosen history.SeatList) []*pb.Item {
	items := s.withSeats(giving(b, ""), chosen)
	s.nameHolders(items, order)
	return items
}

func (s *sale) nameHolders(items []*pb.Item, order string) {
	for _, item := range items {
		if s.holders > 0 && item.GetTicketId() == history.Box.String() {
			item.HolderIds = slices.Repeat([]string{s.holders.Of(order)}, int(item.GetQuantity()))
		}
	}
}

// giving returns the items that leave an order. serial is that of its box, or empty.
func giving(b history.Basket, serial string) (items []*pb.Item) {
	for t, n := range b {
		if n > 0 {
			items = append(items, &pb.Item{TicketId: history.Ticket(t).String(), Quantity: n})
		}
		if n > 0 && history.Ticket(t) == history.Box {
			items[len(items)-1].Serials = strings.Fields(serial)
		}
	}
	return items
}

func basketOf[Item interface{ GetTicketId() string }](items []Item, count func(Item) int64) (b history.Basket) {
	for _, item := range items {
		for t := range b {
			if item.GetTicketId() == history.Ticket(t).String() {
				b[t] += count(item)
			}
		}
	}
	return b
}

func versionOf(r *pb.Reservation) history.Version {
	v := history.Version{
		Order: r.GetReservationId(), Number: r.GetVersion(), User: r.GetUserId(),
		State:       history.State(strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")),
		Items:       basketOf(r.GetItems(), (*pb.ReservationItem).GetQuantity),
		Returned:    basketOf(r.GetItems(), (*pb.ReservationItem).GetReturned),
		Transferred: basketOf(r.GetItems(), (*pb.ReservationItem).GetTransferred),
		WrittenOff:  basketOf(r.GetItems(), (*pb.ReservationItem).GetWrittenOff),
		From:        r.GetFromReservationId(),
		Updated:     r.GetUpdateTime().AsTime().UnixMicro(),
		Expires:     r.GetExpireTime().AsTime().UnixMicro(),
	}
	var boxes []history.IssuedBox
	var seats []string
	for _, t := range r.GetIssued() {
		if t.GetTicketId() == history.Box.String() {
			boxes = append(boxes, history.IssuedBox{
				Serial: t.GetSerial(), Holder: t.GetHolderId(), Revoked: t.GetRevoked(), Uses: len(t.GetCheckIns()),
			})
		} else if !t.GetRevoked() {
			seats = append(seats, t.GetSeat())
		}
	}
	v.Boxes, v.Seats = history.NewBoxes(boxes...), history.NewSeatList(seats...)
	if v.State == history.Rejected {
		v.Reason = history.Outcome(r.GetReason().String())
	}
	return v
}
