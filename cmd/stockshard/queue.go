package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type submitCmd struct {
	newOrderArgs
	Confirm bool           `env:"STOCKSHARD_SUBMIT_CONFIRM" help:"Sell as soon as the order is served, with no hold."`
	WaitTTL *time.Duration `placeholder:"DURATION" help:"How long to stay queued if there is no stock, or the sale has not opened. Not with --confirm."` //nolint:lll // A struct tag can't be split.
	Wait    bool           `help:"Wait for the result, and show the place in the queue meanwhile."`
}

func (c *submitCmd) Run(ctx context.Context, api *client.Client, out output) error {
	request := &stockshardv1.SubmitRequest{
		EventId: c.Event, ReservationId: c.Reservation, UserId: c.User,
		Items: c.basket(c.Items), Confirm: c.Confirm, HoldTtl: c.holdTTL(), Metadata: c.Metadata, AccessCode: c.AccessCode,
	}
	if c.WaitTTL != nil {
		request.WaitTtl = durationpb.New(*c.WaitTTL)
	}
	if !c.Wait {
		response, err := api.Submit(ctx, request)
		if err != nil {
			return err
		}
		return out.print(report.Submitted(response), response)
	}

	reservation, err := api.SubmitAndWait(ctx, request, func(place int64) { out.note("Place in line: %d", place) })
	if err != nil {
		return err
	}
	return out.print(report.Reservation(reservation), &stockshardv1.GetReservationResponse{Reservation: reservation})
}

type watchCmd struct{ orderArgs }

func (c *watchCmd) Run(ctx context.Context, api *client.Client, out output) error {
	request := &stockshardv1.WatchReservationRequest{EventId: c.Event, ReservationId: c.Reservation}
	return printLines(ctx, out, api.WatchReservation(ctx, request), report.Update)
}

type changesCmd struct {
	eventArg
	Cursor string `placeholder:"CURSOR" help:"Go on after the change that ends with this. Default: the oldest change that is kept."`
}

func (c *changesCmd) Run(ctx context.Context, api *client.Client, out output) error {
	request := &stockshardv1.WatchChangesRequest{EventId: c.Event, Cursor: c.Cursor}
	return printLines(ctx, out, api.WatchChanges(ctx, request), report.Change)
}

// printLines prints a line for each message as it comes. A signal is the usual way to end a stream,
// so it doesn't count as a failure.
func printLines[M proto.Message](ctx context.Context, out output, messages iter.Seq2[M, error], line func(M) string) error {
	encoder := newEncoder(os.Stdout)
	for message, err := range messages {
		switch {
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			return nil
		case err != nil:
		case out.json:
			err = encoder.Encode(asJSON{message})
		default:
			_, err = fmt.Print(line(message))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
