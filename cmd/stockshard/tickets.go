package main

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type amendCmd struct {
	orderArgs
	Amendment string `arg:"" help:"The amendment's id. Repeating it changes nothing more."`
	Add       []item `env:"STOCKSHARD_AMEND_ADD" sep:"none" placeholder:"ITEM" help:"What to add: sun=2, sun@HOLDER or stalls:A-12."`
	Remove    []item `env:"STOCKSHARD_AMEND_REMOVE" sep:"none" placeholder:"ITEM" help:"What to remove: sat=2, sat/SERIAL or stalls:A-12."`
	Override  bool   `env:"STOCKSHARD_AMEND_OVERRIDE" help:"As an admin, ignore hours, a pause and limits."`
	splitFlag
}

// Validate is called by kong.
func (c *amendCmd) Validate() error {
	if c.Amendment != "" && len(c.Add)+len(c.Remove) == 0 {
		return errors.New("give --add, --remove or both, once for each item")
	}
	return nil
}

func (c *amendCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Amend(ctx, &stockshardv1.AmendRequest{
		EventId: c.Event, ReservationId: c.Reservation, AmendId: c.Amendment, Add: c.basket(c.Add), Remove: basket(c.Remove),
		Override: c.Override,
	})
	if err != nil {
		return err
	}
	return out.print(report.Amended(response), response)
}

type transferCmd struct {
	orderArgs
	ToReservation string `arg:"" help:"The id of the new order. Repeating it moves nothing more."`
	ToUser        string `arg:"" help:"The receiver's id."`
	Items         []item `arg:"" name:"ticket[=qty]" help:"What to move, such as general=2, or day/SERIAL@HOLDER with the new holder."`
	Override      bool   `env:"STOCKSHARD_TRANSFER_OVERRIDE" help:"As an admin, ignore the limits of the receiver and the new holders."`
}

func (c *transferCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Transfer(ctx, &stockshardv1.TransferRequest{
		EventId: c.Event, ReservationId: c.Reservation, ToReservationId: c.ToReservation, ToUserId: c.ToUser,
		Items: basket(c.Items), Override: c.Override,
	})
	if err != nil {
		return err
	}
	return out.print(report.Transferred(response), response)
}

type checkInCmd struct {
	eventArg
	Serial string `arg:"" help:"The ticket's serial."`
	Scan   string `arg:"" help:"A new id for this scan. Repeating it admits again, so do that only if you got no answer."`
	Pool   string `env:"STOCKSHARD_CHECK_IN_POOL" placeholder:"ID" help:"Admit to this pool only, such as one day of a pass."`
}

func (c *checkInCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.CheckIn(ctx, &stockshardv1.CheckInRequest{EventId: c.Event, Serial: c.Serial, CheckInId: c.Scan, PoolId: c.Pool})
	if err != nil {
		return err
	}
	return out.print(report.CheckedIn(response), response)
}
