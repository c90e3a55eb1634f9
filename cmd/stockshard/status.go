package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// totalsPatience bounds the wait for totals, which may be behind a long audit.
const totalsPatience = 15 * time.Second

type statusCmd struct {
	Event      string   `arg:"" optional:"" help:"The event's id. Without it, the events are listed."`
	Ticket     []string `env:"STOCKSHARD_STATUS_TICKET" placeholder:"ID" help:"Show only these tickets."`
	AllTickets bool     `help:"Show every ticket, even when they don't fit on a screen."`
	Rows       bool     `help:"Also show the rows that hold the stock, and the advised shard counts."`
	AllRows    bool     `help:"As --rows, with a line for each row even when there are more than 64."`
}

func (c *statusCmd) Run(ctx context.Context, api *client.Client, out output) error {
	if c.Event == "" {
		return listEvents(ctx, api, out)
	}
	event, err := api.Admin().GetEvent(ctx, &stockshardv1.GetEventRequest{EventId: c.Event})
	if err != nil {
		return err
	}
	availability, err := api.GetAvailability(ctx, &stockshardv1.GetAvailabilityRequest{EventId: c.Event, TicketIds: c.Ticket})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, totalsPatience)
	defer cancel()
	// The rest is worth showing without totals, which a server of the first release doesn't have.
	totals, totalsErr := api.Admin().GetTotals(ctx, &stockshardv1.GetTotalsRequest{EventId: c.Event})

	text := report.Status(event, availability, totals, c.AllTickets || len(c.Ticket) > 0)
	if totalsErr != nil {
		text += fmt.Sprintf("The totals could not be counted: %v\n", totalsErr)
	}
	if c.Rows || c.AllRows {
		text += report.StockRows(event.GetStock(), c.AllRows)
	}
	return out.printValue(text, struct {
		Event        asJSON   `json:"event"`
		Availability asJSON   `json:"availability"`
		Stock        []asJSON `json:"stock"`
		Totals       []asJSON `json:"totals"`
	}{asJSON{event.GetEvent()}, asJSON{availability}, listAsJSON(event.GetStock()), listAsJSON(totals.GetTickets())})
}

func listEvents(ctx context.Context, api *client.Client, out output) error {
	var all stockshardv1.ListEventsResponse
	for request := (&stockshardv1.ListEventsRequest{PageSize: maxPageSize}); ; {
		page, err := api.Admin().ListEvents(ctx, request)
		if err != nil {
			return err
		}
		all.Events = append(all.Events, page.GetEvents()...)
		all.DamagedEvents = append(all.DamagedEvents, page.GetDamagedEvents()...)
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return out.print(report.EventList(&all), &all)
		}
	}
}

type availabilityCmd struct {
	Events []string `arg:"" name:"event" help:"The ids of up to 200 events."`
	Ticket []string `env:"STOCKSHARD_AVAILABILITY_TICKET" placeholder:"ID" help:"Show only these tickets."`
}

func (c *availabilityCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.BatchGetAvailability(ctx, &stockshardv1.BatchGetAvailabilityRequest{EventIds: c.Events, TicketIds: c.Ticket})
	if err != nil {
		return err
	}
	errs := []error{out.print(report.Availability(response.GetEvents()), response)}
	for _, e := range response.GetEvents() {
		if e.GetError() != nil {
			errs = append(errs, fmt.Errorf("%s: %s", e.GetEventId(), e.GetError().GetMessage()))
		}
	}
	return errors.Join(errs...)
}
