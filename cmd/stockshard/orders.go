package main

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type orderArgs struct {
	eventArg
	Reservation string `arg:"" help:"The order's id, which its caller chooses."`
}

type holdTTLFlag struct {
	HoldTTL *time.Duration `placeholder:"DURATION" help:"How long the hold lasts from now, or from when a queued order is served, such as 10m. Default: the event's hold_ttl."` //nolint:lll // A struct tag can't be split.
}

func (f holdTTLFlag) holdTTL() *durationpb.Duration {
	if f.HoldTTL == nil {
		return nil
	}
	return durationpb.New(*f.HoldTTL)
}

// newOrderArgs are what reserve and submit share.
type newOrderArgs struct {
	orderArgs
	User       string            `arg:"" help:"The buyer's id."`
	Items      []item            `arg:"" name:"ticket[=qty]" help:"What to take, such as general=2, day@HOLDER or stalls:A-12."`
	AccessCode string            `placeholder:"CODE" help:"A code of one of the event's allocations."`
	Metadata   map[string]string `mapsep:"none" placeholder:"KEY=VALUE" help:"Text to keep with the order. Repeat it for each pair."`
	splitFlag
	holdTTLFlag
}

type reserveCmd struct {
	newOrderArgs
	Confirm  bool `env:"STOCKSHARD_RESERVE_CONFIRM" help:"Sell at once, with no hold."`
	Override bool `env:"STOCKSHARD_RESERVE_OVERRIDE" help:"As an admin, ignore hours, a pause and limits."`

	Allocation string `env:"STOCKSHARD_RESERVE_ALLOCATION" placeholder:"ID" help:"With --override, order under this allocation."`
}

func (c *reserveCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Reserve(ctx, &stockshardv1.ReserveRequest{
		EventId: c.Event, ReservationId: c.Reservation, UserId: c.User,
		Items: c.basket(c.Items), Confirm: c.Confirm, HoldTtl: c.holdTTL(), Override: c.Override, Metadata: c.Metadata,
		AccessCode: c.AccessCode, AllocationId: c.Allocation,
	})
	if err != nil {
		return err
	}
	return out.print(report.Reserved(response), response)
}

type confirmCmd struct {
	orderArgs
	Reacquire bool `env:"STOCKSHARD_CONFIRM_REACQUIRE" help:"If the hold has expired, take its tickets again where stock and limits allow."`
}

func (c *confirmCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Confirm(ctx, &stockshardv1.ConfirmRequest{EventId: c.Event, ReservationId: c.Reservation, Reacquire: c.Reacquire})
	if err != nil {
		return err
	}
	return out.print(report.Reservation(response.GetReservation()), response)
}

type cancelCmd struct {
	orderArgs
	AllowMissing bool `env:"STOCKSHARD_CANCEL_ALLOW_MISSING" help:"Also cancel an unknown id, in case its order is still on the way."`
}

func (c *cancelCmd) Run(ctx context.Context, api *client.Client, out output) error {
	request := &stockshardv1.CancelRequest{EventId: c.Event, ReservationId: c.Reservation, AllowMissing: c.AllowMissing}
	response, err := api.Cancel(ctx, request)
	if err != nil {
		return err
	}
	return out.print(report.Reservation(response.GetReservation()), response)
}

type extendCmd struct {
	orderArgs
	holdTTLFlag
}

func (c *extendCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Extend(ctx, &stockshardv1.ExtendRequest{EventId: c.Event, ReservationId: c.Reservation, HoldTtl: c.holdTTL()})
	if err != nil {
		return err
	}
	return out.print(report.Extended(response), response)
}

type returnCmd struct {
	orderArgs
	Return string `arg:"" help:"The return's id, such as a refund number. Repeating it returns nothing more."`
	Items  []item `arg:"" optional:"" name:"ticket[=qty]" help:"What to put back, such as general=2, day/SERIAL or stalls:A-12."`
	All    bool   `env:"STOCKSHARD_RETURN_ALL" help:"Put back whatever the buyer still has."`

	WriteOff bool `env:"STOCKSHARD_RETURN_WRITE_OFF" help:"Let the tickets lapse, instead of going back on sale."`
}

// Validate is called by kong.
func (c *returnCmd) Validate() error {
	if c.Return != "" && c.All == (len(c.Items) > 0) {
		return errors.New("after the return's id, give either tickets or --all")
	}
	return nil
}

func (c *returnCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.ReturnTickets(ctx, &stockshardv1.ReturnTicketsRequest{
		EventId: c.Event, ReservationId: c.Reservation, ReturnId: c.Return, Items: basket(c.Items), All: c.All, WriteOff: c.WriteOff,
	})
	if err != nil {
		return err
	}
	return out.print(report.Returned(response), response)
}

type getCmd struct{ orderArgs }

func (c *getCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.GetReservation(ctx, &stockshardv1.GetReservationRequest{EventId: c.Event, ReservationId: c.Reservation})
	if err != nil {
		return err
	}
	return out.print(report.Found(response), response)
}
