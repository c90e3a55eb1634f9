package server

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Each handler here turns its request into one command of package sale.

// do runs a command, unless its request has a fault.
func (s *stockService) do(
	ctx context.Context, req reservationRequest, command sale.Command, faults ...error,
) (*pb.Reservation, sale.Result, error) {
	if err := cmp.Or(checkIDs(req), cmp.Or(faults...)); err != nil {
		return nil, sale.Result{}, err
	}
	result, err := s.commands.Do(ctx, req.GetEventId(), command)
	if err != nil {
		return nil, result, err
	}
	return newConverter(ctx, req.GetEventId()).reservation(result.Reservation), result, nil
}

func (s *stockService) Reserve(ctx context.Context, req *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	if err := checkOverride(ctx, req); err != nil {
		return nil, err
	}
	command, fault := orderFromProto(req)
	command.Override, command.Allocation = req.GetOverride(), req.GetAllocationId()
	if command.Allocation != "" && (!command.Override || command.Code != "") {
		fault = cmp.Or[error](fault, reason.Invalid("allocation_id", "needs override, and can't be given beside access_code"))
	}
	r, result, err := s.do(ctx, req, command, fault, checkOptionalName("allocation_id", command.Allocation))
	return &pb.ReserveResponse{Reservation: r, Replayed: result.Replayed}, err
}

func (s *stockService) Submit(ctx context.Context, req *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	order, orderErr := orderFromProto(req)
	wait, waitErr := ttlFromProto("wait_ttl", req.GetWaitTtl())
	command := &sale.Submit{Reserve: *order, WaitTTL: wait}
	r, result, err := s.do(ctx, req, command, orderErr, waitErr, sale.CheckWaitTTL(wait, order.SellAtOnce, order.Items))
	return &pb.SubmitResponse{Reservation: r, Replayed: result.Replayed}, err
}

func (s *stockService) Confirm(ctx context.Context, req *pb.ConfirmRequest) (*pb.ConfirmResponse, error) {
	r, _, err := s.do(ctx, req, sale.Confirm{ID: req.GetReservationId(), Reacquire: req.GetReacquire()})
	return &pb.ConfirmResponse{Reservation: r}, err
}

func (s *stockService) Cancel(ctx context.Context, req *pb.CancelRequest) (*pb.CancelResponse, error) {
	r, _, err := s.do(ctx, req, sale.Cancel{ID: req.GetReservationId(), AllowMissing: req.GetAllowMissing()})
	return &pb.CancelResponse{Reservation: r}, err
}

func (s *stockService) Extend(ctx context.Context, req *pb.ExtendRequest) (*pb.ExtendResponse, error) {
	ttl, ttlErr := ttlFromProto("hold_ttl", req.GetHoldTtl())
	r, result, err := s.do(ctx, req, sale.Extend{ID: req.GetReservationId(), HoldTTL: ttl}, ttlErr)
	return &pb.ExtendResponse{Reservation: r, CutShort: result.CutShort}, err
}

func (s *stockService) ReturnTickets(ctx context.Context, req *pb.ReturnTicketsRequest) (*pb.ReturnTicketsResponse, error) {
	command := sale.ReturnTickets{
		RequestKey: sale.RequestKey{Reservation: req.GetReservationId(), ID: req.GetReturnId()}, WriteOff: req.GetWriteOff(),
	}
	var itemsErr error
	switch named := len(req.GetItems()) > 0; {
	case named && req.GetAll():
		itemsErr = reason.Invalid("items", "must be empty when all is set")
	case named:
		command.Items, itemsErr = basketFromProto("items", req.GetItems(), sale.BySerial|sale.BySeat)
	case !req.GetAll():
		itemsErr = reason.Invalid("items", "is empty; name what to return, or set all")
	}
	r, result, err := s.do(ctx, req, command, reason.CheckKey("return_id", command.ID), itemsErr)
	returned := newConverter(ctx, req.GetEventId()).items(result.Returned)
	return &pb.ReturnTicketsResponse{Reservation: r, ReturnedItems: returned, Replayed: result.Replayed}, err
}

func (s *stockService) Amend(ctx context.Context, req *pb.AmendRequest) (*pb.AmendResponse, error) {
	if err := checkOverride(ctx, req); err != nil {
		return nil, err
	}
	command := sale.Amend{
		RequestKey: sale.RequestKey{Reservation: req.GetReservationId(), ID: req.GetAmendId()}, Override: req.GetOverride(),
	}
	var addErr, removeErr error
	if len(req.GetAdd()) > 0 {
		command.Add, addErr = basketFromProto("add", req.GetAdd(), sale.ByHolder|sale.BySeat)
	}
	if len(req.GetRemove()) > 0 {
		command.Remove, removeErr = basketFromProto("remove", req.GetRemove(), sale.ByAny)
	} else if len(req.GetAdd()) == 0 {
		addErr = reason.Invalid("add", "and remove are both empty; name what to add, to remove, or both")
	}
	r, result, err := s.do(ctx, req, command, reason.CheckKey("amend_id", command.ID), addErr, removeErr)
	return &pb.AmendResponse{Reservation: r, Replayed: result.Replayed}, err
}

func (s *stockService) Transfer(ctx context.Context, req *pb.TransferRequest) (*pb.TransferResponse, error) {
	if err := checkOverride(ctx, req); err != nil {
		return nil, err
	}
	items, itemsErr := basketFromProto("items", req.GetItems(), sale.ByAny)
	command := sale.Transfer{
		From: req.GetReservationId(), To: req.GetToReservationId(), ToUser: req.GetToUserId(), Items: items, Override: req.GetOverride(),
	}
	toErr := reason.CheckKey("to_reservation_id", command.To)
	if command.To == command.From {
		toErr = reason.Invalid("to_reservation_id", "is the same as reservation_id; a transfer makes a new order")
	}
	from, result, err := s.do(ctx, req, command, toErr, reason.CheckKey("to_user_id", command.ToUser), itemsErr)
	if err != nil {
		return nil, err
	}
	to := newConverter(ctx, req.GetEventId()).reservation(result.To)
	return &pb.TransferResponse{Reservation: from, ToReservation: to, Replayed: result.Replayed}, nil
}

func (s *stockService) CheckIn(ctx context.Context, req *pb.CheckInRequest) (*pb.CheckInResponse, error) {
	command := sale.CheckIn{ID: req.GetCheckInId(), Serial: sale.Serial(req.GetSerial()), Pool: req.GetPoolId()}
	if err := cmp.Or(
		checkEventID(req), reason.CheckKey("serial", req.GetSerial()), reason.CheckKey("check_in_id", command.ID),
		checkOptionalName("pool_id", command.Pool),
	); err != nil {
		return nil, err
	}
	result, err := s.commands.Do(ctx, req.GetEventId(), command)
	if err != nil {
		return nil, err
	}
	convert := newConverter(ctx, req.GetEventId())
	return &pb.CheckInResponse{
		Reservation: convert.reservation(result.Reservation), Ticket: convert.issued(result.Reservation.Items.FindSerial(command.Serial)),
		Replayed: result.Replayed,
	}, nil
}

// An orderRequest is a Reserve or a Submit.
type orderRequest interface {
	reservationRequest
	GetAccessCode() string
	GetUserId() string
	GetItems() []*pb.Item
	GetConfirm() bool
	GetHoldTtl() *durationpb.Duration
	GetMetadata() map[string]string
}

// orderFromProto returns a non-nil order even if it also returns an error.
func orderFromProto(req orderRequest) (*sale.Reserve, error) {
	items, itemsErr := basketFromProto("items", req.GetItems(), sale.ByHolder|sale.BySeat)
	ttl, ttlErr := ttlFromProto("hold_ttl", req.GetHoldTtl())
	order := &sale.Reserve{
		ID: req.GetReservationId(), User: req.GetUserId(), Items: items, SellAtOnce: req.GetConfirm(),
		HoldTTL: ttl, Metadata: req.GetMetadata(),
	}
	var codeErr error
	if req.GetAccessCode() != "" {
		order.Code, codeErr = sale.NewCode("access_code", req.GetEventId(), req.GetAccessCode())
	}
	return order, cmp.Or(reason.CheckKey("user_id", order.User), itemsErr, ttlErr, order.Metadata.Check(), codeErr)
}

func basketFromProto(field string, items []*pb.Item, naming sale.Naming) (sale.Basket, error) {
	return sale.NewBasket(field, convertAll(items, func(i *pb.Item) sale.Line {
		return sale.Line{
			Ticket: i.GetTicketId(), Quantity: i.GetQuantity(), Holders: i.GetHolderIds(), Serials: i.GetSerials(),
			Seats: i.GetSeats(), AllowSplit: i.GetAllowSplit(),
		}
	}), naming)
}
