package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type listFlags struct {
	State     []state `env:"STOCKSHARD_LIST_STATE" placeholder:"STATE" help:"List only these states, such as held,confirmed."`
	Ticket    string  `env:"STOCKSHARD_LIST_TICKET" placeholder:"ID" help:"List only orders of this ticket."`
	PageSize  number  `placeholder:"N" help:"How many to list, up to 1000. Default: 100."`
	PageToken string  `placeholder:"TOKEN" help:"Go on from where an earlier list ended."`
}

type state struct{ stockshardv1.ReservationState }

func (s *state) UnmarshalText(text []byte) error {
	number := stockshardv1.ReservationState_value["RESERVATION_STATE_"+strings.ToUpper(string(text))]
	if s.ReservationState = stockshardv1.ReservationState(number); number == 0 {
		return fmt.Errorf("%q is not queued, held, expired, confirmed, returned, cancelled or rejected", text)
	}
	return nil
}

func (f *listFlags) list(
	ctx context.Context, api *client.Client, out output, request *stockshardv1.ListReservationsRequest,
	show func(...*stockshardv1.Reservation) string,
) error {
	request.TicketId, request.PageSize, request.PageToken = f.Ticket, int64(f.PageSize), f.PageToken
	for _, s := range f.State {
		request.States = append(request.States, s.ReservationState)
	}
	response, err := api.ListReservations(ctx, request)
	if err != nil {
		return err
	}
	text := show(response.GetReservations()...)
	if token := response.GetNextPageToken(); token != "" {
		text += fmt.Sprintf("There are more: add --page-token=%s\n", shellQuote(token))
	}
	return out.print(text, response)
}

type listCmd struct {
	eventArg
	User string `arg:"" optional:"" help:"The buyer's id. Without it, everyone's are listed."`
	listFlags
}

func (c *listCmd) Run(ctx context.Context, api *client.Client, out output) error {
	return c.list(ctx, api, out, &stockshardv1.ListReservationsRequest{EventId: c.Event, UserId: c.User}, report.Reservations)
}

type ordersCmd struct {
	User string `arg:"" help:"The buyer's id."`
	listFlags
}

func (c *ordersCmd) Run(ctx context.Context, api *client.Client, out output) error {
	return c.list(ctx, api, out, &stockshardv1.ListReservationsRequest{UserId: c.User, AllEvents: true}, report.AcrossEvents)
}
