package client

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// An rpc makes one attempt at a unary call.
type rpc[Request, Response any] = func(context.Context, Request, ...grpc.CallOption) (*Response, error)

// packedStock is the stock service, with its commands sent in packs whenever there are many at once.
type packedStock struct {
	stockshardv1.StockServiceClient
	packer *packer
}

type (
	command = stockshardv1.BatchCommand
	result  = stockshardv1.BatchResult
)

func (s packedStock) Reserve(
	ctx context.Context, request *stockshardv1.ReserveRequest, opts ...grpc.CallOption,
) (*stockshardv1.ReserveResponse, error) {
	return sendCommand(ctx, s.packer, "Reserve", s.StockServiceClient.Reserve, request, opts, (*result).GetReserve, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Reserve{Reserve: proto.CloneOf(request)}}
	})
}

func (s packedStock) Confirm(
	ctx context.Context, request *stockshardv1.ConfirmRequest, opts ...grpc.CallOption,
) (*stockshardv1.ConfirmResponse, error) {
	return sendCommand(ctx, s.packer, "Confirm", s.StockServiceClient.Confirm, request, opts, (*result).GetConfirm, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Confirm{Confirm: proto.CloneOf(request)}}
	})
}

func (s packedStock) Cancel(
	ctx context.Context, request *stockshardv1.CancelRequest, opts ...grpc.CallOption,
) (*stockshardv1.CancelResponse, error) {
	return sendCommand(ctx, s.packer, "Cancel", s.StockServiceClient.Cancel, request, opts, (*result).GetCancel, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Cancel{Cancel: proto.CloneOf(request)}}
	})
}

func (s packedStock) Extend(
	ctx context.Context, request *stockshardv1.ExtendRequest, opts ...grpc.CallOption,
) (*stockshardv1.ExtendResponse, error) {
	return sendCommand(ctx, s.packer, "Extend", s.StockServiceClient.Extend, request, opts, (*result).GetExtend, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Extend{Extend: proto.CloneOf(request)}}
	})
}

func (s packedStock) ReturnTickets(
	ctx context.Context, request *stockshardv1.ReturnTicketsRequest, opts ...grpc.CallOption,
) (*stockshardv1.ReturnTicketsResponse, error) {
	return sendCommand(ctx, s.packer, "ReturnTickets", s.StockServiceClient.ReturnTickets, request, opts, (*result).GetReturnTickets,
		func() *command {
			return &command{Command: &stockshardv1.BatchCommand_ReturnTickets{ReturnTickets: proto.CloneOf(request)}}
		})
}

func (s packedStock) Submit(
	ctx context.Context, request *stockshardv1.SubmitRequest, opts ...grpc.CallOption,
) (*stockshardv1.SubmitResponse, error) {
	return sendCommand(ctx, s.packer, "Submit", s.StockServiceClient.Submit, request, opts, (*result).GetSubmit, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Submit{Submit: proto.CloneOf(request)}}
	})
}

func (s packedStock) Amend(
	ctx context.Context, request *stockshardv1.AmendRequest, opts ...grpc.CallOption,
) (*stockshardv1.AmendResponse, error) {
	return sendCommand(ctx, s.packer, "Amend", s.StockServiceClient.Amend, request, opts, (*result).GetAmend, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Amend{Amend: proto.CloneOf(request)}}
	})
}

func (s packedStock) Transfer(
	ctx context.Context, request *stockshardv1.TransferRequest, opts ...grpc.CallOption,
) (*stockshardv1.TransferResponse, error) {
	return sendCommand(ctx, s.packer, "Transfer", s.StockServiceClient.Transfer, request, opts, (*result).GetTransfer, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_Transfer{Transfer: proto.CloneOf(request)}}
	})
}

func (s packedStock) CheckIn(
	ctx context.Context, request *stockshardv1.CheckInRequest, opts ...grpc.CallOption,
) (*stockshardv1.CheckInResponse, error) {
	return sendCommand(ctx, s.packer, "CheckIn", s.StockServiceClient.CheckIn, request, opts, (*result).GetCheckIn, func() *command {
		return &command{Command: &stockshardv1.BatchCommand_CheckIn{CheckIn: proto.CloneOf(request)}}
	})
}

func sendCommand[Request interface{ GetEventId() string }, Response any](
	ctx context.Context, p *packer, method string, single rpc[Request, Response], request Request, opts []grpc.CallOption,
	unwrap func(*result) *Response, wrap func() *command,
) (response *Response, err error) {
	packed, err := p.do(ctx, method, request.GetEventId(), wrap, func() (err error) {
		response, err = single(ctx, request, opts...)
		return err
	})
	if packed == nil {
		return response, err
	}
	if response = unwrap(packed); response == nil {
		return nil, status.Errorf(codes.Internal, "the result of a %s in a Batch is of another kind", method)
	}
	return response, nil
}
