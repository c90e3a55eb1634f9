package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/admin"
	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxCodes    = 10_000 // in one call
	maxCodeUses = 2_000_000_000
	maxVoidIDs  = 1000
)

func (s *adminService) AdjustStock(ctx context.Context, req *pb.AdjustStockRequest) (*pb.AdjustStockResponse, error) {
	a := &event.Adjustment{
		ID: req.GetAdjustmentId(), Reason: req.GetReason(),
		Deltas: convertAll(req.GetDeltas(), func(d *pb.StockDelta) event.Delta {
			return event.Delta{Resource: d.GetId(), Units: d.GetQuantity()}
		}),
	}
	if err := cmp.Or(checkEventID(req), a.Validate()); err != nil {
		return nil, err
	}
	e, changes, err := s.admin.Adjust(ctx, req.GetEventId(), a, actorOf(ctx))
	if err != nil {
		return nil, err
	}
	s.availability.Forget(e, a.Resources())
	return &pb.AdjustStockResponse{Changes: changes, Replayed: len(changes) == 0}, nil
}

func (s *adminService) AddCodes(ctx context.Context, req *pb.AddCodesRequest) (*pb.AddCodesResponse, error) {
	use := sale.CodeRecord{Allocation: req.GetAllocationId(), MaxUses: cmp.Or(req.GetMaxUses(), 1)}
	hashes, codesErr := codesFromProto(req.GetEventId(), req.GetCodes())
	if err := cmp.Or(checkEventID(req), reason.CheckName("allocation_id", use.Allocation), codesErr); err != nil {
		return nil, err
	}
	if use.MaxUses < 1 || use.MaxUses > maxCodeUses {
		return nil, reason.Invalid("max_uses", "is %d; give 1 to %d", use.MaxUses, maxCodeUses)
	}
	added, err := s.admin.AddCodes(ctx, req.GetEventId(), hashes, use, actorOf(ctx))
	return &pb.AddCodesResponse{Added: int64(added), Existing: int64(len(hashes) - added)}, err
}

func (s *adminService) RevokeCodes(ctx context.Context, req *pb.RevokeCodesRequest) (*pb.RevokeCodesResponse, error) {
	hashes, codesErr := codesFromProto(req.GetEventId(), req.GetCodes())
	if err := cmp.Or(checkEventID(req), checkOptionalName("allocation_id", req.GetAllocationId()), codesErr); err != nil {
		return nil, err
	}
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	found, err := s.admin.RevokeCodes(ctx, req.GetEventId(), req.GetAllocationId(), hashes, actorOf(ctx))
	return &pb.RevokeCodesResponse{Revoked: int64(found), NotFound: int64(len(hashes) - found)}, err
}

func codesFromProto(eventID string, typed []string) ([]sale.Code, error) {
	if len(typed) < 1 || len(typed) > maxCodes {
		return nil, reason.Invalid("codes", "has %d; give 1 to %d", len(typed), maxCodes)
	}
	hashes := make([]sale.Code, len(typed))
	for i, text := range typed {
		var err error
		if hashes[i], err = sale.NewCode(fmt.Sprintf("codes[%d]", i), eventID, text); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

func (s *adminService) VoidOrders(ctx context.Context, req *pb.VoidOrdersRequest) (*pb.VoidOrdersResponse, error) {
	v := admin.Voiding{
		Users: req.GetUserIds(), Reservations: req.GetReservationIds(), Reason: req.GetReason(), DryRun: req.GetValidateOnly(),
	}
	switch err := cmp.Or(
		checkEventID(req), checkList("user_ids", v.Users, maxVoidIDs, reason.CheckKey),
		checkList("reservation_ids", v.Reservations, maxVoidIDs, reason.CheckKey), event.CheckReason(v.Reason),
	); {
	case err != nil:
		return nil, err
	case len(v.Users)+len(v.Reservations) == 0:
		return nil, reason.Invalid("user_ids", "and reservation_ids are both empty; name the orders to void")
	case strings.TrimSpace(v.Reason) == "":
		return nil, reason.Invalid("reason", "is required, for the history")
	}
	result, err := s.admin.Void(ctx, req.GetEventId(), v, actorOf(ctx), s.run)
	return &pb.VoidOrdersResponse{
		UnknownUserIds: result.UnknownUsers, UnknownReservationIds: result.UnknownReservations,
		Orders: convertAll(result.Orders, func(r *sale.Reservation) *pb.VoidedOrder {
			return &pb.VoidedOrder{ReservationId: r.ID, UserId: r.User, State: reservationStates[r.State], Tickets: r.Items.Kept().Total()}
		}),
	}, err
}

// checkList checks a list of ids, which may be empty.
func checkList(field string, ids []string, most int, check func(field, id string) error) error {
	if len(ids) > most {
		return reason.Invalid(field, "has %d; the most is %d", len(ids), most)
	}
	for i, id := range ids {
		if check("", id) != nil {
			return check(fmt.Sprintf("%s[%d]", field, i), id)
		}
	}
	return nil
}

func (s *adminService) GetTotals(ctx context.Context, req *pb.GetTotalsRequest) (*pb.GetTotalsResponse, error) {
	if err := checkEventID(req); err != nil {
		return nil, err
	}
	totals, err := s.admin.Totals(ctx, req.GetEventId())
	return &pb.GetTotalsResponse{Tickets: convertAll(totals, func(t store.Totals) *pb.TicketTotals {
		return &pb.TicketTotals{TicketId: t.Ticket, Released: t.Released, Held: t.Held, Sold: t.Sold, Waiting: t.Waiting}
	})}, err
}

func (s *adminService) GetSettlement(ctx context.Context, req *pb.GetSettlementRequest) (*pb.GetSettlementResponse, error) {
	var sum audit.Settlement
	var zoneErr, firstErr, lastErr error
	sum.Zone, zoneErr = zoneFromProto("time_zone", req.GetTimeZone())
	if req.GetFirstDay() != "" {
		sum.First, firstErr = dayFromProto("first_day", req.GetFirstDay())
	}
	if req.GetLastDay() != "" {
		sum.Last, lastErr = dayFromProto("last_day", req.GetLastDay())
	}
	if err := cmp.Or(checkEventID(req), zoneErr, firstErr, lastErr); err != nil {
		return nil, err
	}
	if sum.Last != 0 && sum.Last < sum.First {
		return nil, reason.Invalid("last_day", "%s is before first_day %s", sum.Last, sum.First)
	}
	lines, err := s.admin.Settle(ctx, req.GetEventId(), &sum)
	return &pb.GetSettlementResponse{Lines: convertAll(lines, func(l audit.SettlementLine) *pb.SettlementLine {
		return &pb.SettlementLine{
			Day: l.Day.String(), TicketId: l.Ticket, Sold: l.Sold, Returned: l.Returned, WrittenOff: l.WrittenOff, Final: l.Final,
		}
	})}, err
}
