package main

import (
	"context"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type seatsCmd struct {
	eventArg
	ID string `arg:"" help:"The id of a ticket or pool."`
}

func (c *seatsCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.GetSeats(ctx, &stockshardv1.GetSeatsRequest{EventId: c.Event, Id: c.ID, ShowHeld: true})
	if err != nil {
		return err
	}
	return out.print(report.Seats(response.GetRows()), response)
}
