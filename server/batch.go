package server

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/reason"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	maxBatchCommands = 1000
	// maxReplyBytes leaves room, within the 4 MiB that clients accept by default, for an error in place of each result.
	maxReplyBytes = 4<<20 - 300*maxBatchCommands
	// A Batch gives up on its undecided commands before its deadline, so that the results of the others reach
	// the caller. It does so when a tenth of its time is left, or maxReplyTime if that is less.
	maxReplyTime = 250 * time.Millisecond
)

var (
	errNotRun = reason.Errorf(reason.NotRun,
		"this command did nothing, because an earlier one on its reservation or serial must be repeated; repeat both, in order")
	errResultTooLarge = reason.Errorf(reason.ResultTooLarge,
		"this command has run, but its result didn't fit in the reply; repeat it with the same id to learn the result")
)

// batchService adds the calls that have many results to the stock service.
// It does for each command what the interceptors do for a call.
type batchService struct {
	*stockService
	server *Server
}

// A batchCommand is one command of a Batch, ready to run.
type batchCommand struct {
	fullMethod string
	request    eventRequest
	handle     func(context.Context) (*pb.BatchResult, error)
	timeout    time.Duration // 0 for none of its own
	fault      error         // why it can't be run
	result     **pb.BatchResult
}

func (s batchService) Batch(ctx context.Context, req *pb.BatchRequest) (*pb.BatchResponse, error) {
	n := len(req.GetCommands())
	if n < 1 || n > maxBatchCommands {
		return nil, reason.Invalid("commands", "has %d commands; give 1 to %d", n, maxBatchCommands)
	}
	arrived := time.Now()
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-min(deadline.Sub(arrived)/10, maxReplyTime)))
		defer cancel()
	}

	resp := &pb.BatchResponse{Results: make([]*pb.BatchResult, n)}
	commands := make([]batchCommand, n)
	for i, c := range req.GetCommands() {
		commands[i] = s.prepare(i, c)
		commands[i].result = &resp.Results[i]
	}
	chains := chainsOf(commands)
	batch.Together(ctx, len(chains), func(ctx context.Context, i int) { s.runInOrder(ctx, arrived, chains[i]) })
	dropOversized(resp.GetResults())
	return resp, nil
}

// dropOversized replaces the results that would make a reply too large for a client to take.
func dropOversized(results []*pb.BatchResult) {
	room := maxReplyBytes
	for i, result := range results {
		if size := proto.Size(result); size <= room {
			room -= size
		} else {
			results[i] = &pb.BatchResult{Result: &pb.BatchResult_Error{Error: newFailure(errResultTooLarge).status.Proto()}}
		}
	}
}

func (s batchService) runInOrder(ctx context.Context, arrived time.Time, chain []batchCommand) {
	var stopped error
	for _, c := range chain {
		if stopped != nil {
			c.fault = stopped
		}
		f := s.run(ctx, arrived, c)
		if f.status != nil {
			*c.result = &pb.BatchResult{Result: &pb.BatchResult_Error{Error: f.status.Proto()}}
		}
		switch f.status.Code() {
		case codes.ResourceExhausted, codes.Unavailable, codes.Internal, codes.DeadlineExceeded, codes.Canceled:
			stopped = errNotRun
		default:
		}
	}
}

// run carries out one command, and counts it as a call of its method.
func (s batchService) run(ctx context.Context, arrived time.Time, c batchCommand) failure {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, arrived.Add(c.timeout))
		defer cancel()
	}
	if parent := trace.SpanFromContext(ctx); parent.IsRecording() {
		var span trace.Span
		ctx, span = parent.TracerProvider().Tracer(tracerName).Start(ctx, c.fullMethod[1:])
		defer span.End()
	}
	err := cmp.Or(checkRole(ctx, methods[c.fullMethod].role), c.fault)
	if err == nil {
		_, err = s.server.admit(ctx, c.fullMethod, c.request, func(ctx context.Context) (err error) {
			defer func() {
				if p := recover(); p != nil {
					err = s.server.recovered(ctx, p)
				}
			}()
			*c.result, err = c.handle(ctx)
			return err
		})
	}
	return s.server.count(ctx, c.fullMethod, err)
}

// prepare converts command i of a Batch. If that is invalid, the result has a fault.
func (s batchService) prepare(i int, c *pb.BatchCommand) batchCommand {
	command := s.handlerOf(c)
	if command.handle == nil {
		fault := reason.Invalid(fmt.Sprintf("commands[%d]", i), "is empty, or of a kind that this server doesn't know")
		return batchCommand{fullMethod: pb.StockService_Batch_FullMethodName, request: &pb.ConfirmRequest{}, fault: fault}
	}
	if timeout := c.GetTimeout(); timeout != nil {
		command.timeout = timeout.AsDuration()
		if !timeout.IsValid() || command.timeout <= 0 {
			command.fault = reason.Invalid(fmt.Sprintf("commands[%d].timeout", i), "is not a positive duration")
		}
	}
	return command
}

// handlerOf binds c to the handler of its method. It returns the zero value if c is empty, or of an unknown kind.
func (s batchService) handlerOf(c *pb.BatchCommand) batchCommand {
	switch c := c.GetCommand().(type) {
	case *pb.BatchCommand_Reserve:
		return bind(pb.StockService_Reserve_FullMethodName, s.Reserve, c.Reserve, func(r *pb.ReserveResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Reserve{Reserve: r}}
		})
	case *pb.BatchCommand_Confirm:
		return bind(pb.StockService_Confirm_FullMethodName, s.Confirm, c.Confirm, func(r *pb.ConfirmResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Confirm{Confirm: r}}
		})
	case *pb.BatchCommand_Cancel:
		return bind(pb.StockService_Cancel_FullMethodName, s.Cancel, c.Cancel, func(r *pb.CancelResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Cancel{Cancel: r}}
		})
	case *pb.BatchCommand_Extend:
		return bind(pb.StockService_Extend_FullMethodName, s.Extend, c.Extend, func(r *pb.ExtendResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Extend{Extend: r}}
		})
	case *pb.BatchCommand_ReturnTickets:
		return bind(pb.StockService_ReturnTickets_FullMethodName, s.ReturnTickets, c.ReturnTickets,
			func(r *pb.ReturnTicketsResponse) *pb.BatchResult {
				return &pb.BatchResult{Result: &pb.BatchResult_ReturnTickets{ReturnTickets: r}}
			})
	case *pb.BatchCommand_Submit:
		return bind(pb.StockService_Submit_FullMethodName, s.Submit, c.Submit, func(r *pb.SubmitResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Submit{Submit: r}}
		})
	case *pb.BatchCommand_Amend:
		return bind(pb.StockService_Amend_FullMethodName, s.Amend, c.Amend, func(r *pb.AmendResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Amend{Amend: r}}
		})
	case *pb.BatchCommand_Transfer:
		return bind(pb.StockService_Transfer_FullMethodName, s.Transfer, c.Transfer, func(r *pb.TransferResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_Transfer{Transfer: r}}
		})
	case *pb.BatchCommand_CheckIn:
		return bind(pb.StockService_CheckIn_FullMethodName, s.CheckIn, c.CheckIn, func(r *pb.CheckInResponse) *pb.BatchResult {
			return &pb.BatchResult{Result: &pb.BatchResult_CheckIn{CheckIn: r}}
		})
	}
	return batchCommand{}
}

func bind[Request eventRequest, Response any](
	fullMethod string, handler func(context.Context, Request) (Response, error), request Request, wrap func(Response) *pb.BatchResult,
) batchCommand {
	return batchCommand{fullMethod: fullMethod, request: request, handle: func(ctx context.Context) (*pb.BatchResult, error) {
		response, err := handler(ctx, request)
		return wrap(response), err
	}}
}
