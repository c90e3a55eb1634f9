package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/eventfile"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const maxPageSize = 1000

type eventArg struct {
	Event string `arg:"" help:"The event's id."`
}

type applyCmd struct {
	File   string `arg:"" help:"The event file, or - for standard input."`
	DryRun bool   `help:"Check the file and list the changes, but make none."`
}

func (c *applyCmd) Run(ctx context.Context, api *client.Client, out output) error {
	file, err := interruptible(ctx, c.read)
	if err != nil {
		return err
	}
	response, err := api.Admin().ApplyEvent(ctx, &stockshardv1.ApplyEventRequest{Event: file.Event, ValidateOnly: c.DryRun})
	if e, ok := errors.AsType[*client.Error](err); ok && e.Field != "" {
		return fmt.Errorf("%s:%d: %w", c.name(), file.Line(e.Field), err)
	} else if err != nil {
		return err
	}
	return out.print(report.Changes(file.Event.GetEventId(), response.GetChanges(), c.DryRun), response)
}

func (c *applyCmd) name() string {
	if c.File == "-" {
		return "stdin"
	}
	return c.File
}

func (c *applyCmd) read() (*eventfile.File, error) {
	if c.File == "-" {
		return eventfile.Read(c.name(), os.Stdin)
	}
	f, err := os.Open(c.File)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return eventfile.Read(c.name(), f)
}

type statusCmd struct {
	Event   string `arg:"" optional:"" help:"The event's id. Without it, the events are listed."`
	AllRows bool   `help:"Give each stock row a line, even when there are more than 64."`
}

func (c *statusCmd) Run(ctx context.Context, api *client.Client, out output) error {
	if c.Event == "" {
		return listEvents(ctx, api, out)
	}
	event, err := api.Admin().GetEvent(ctx, &stockshardv1.GetEventRequest{EventId: c.Event})
	if err != nil {
		return err
	}
	availability, err := api.GetAvailability(ctx, &stockshardv1.GetAvailabilityRequest{EventId: c.Event})
	if err != nil {
		return err
	}
	stock := make([]asJSON, len(event.GetStock()))
	for i, s := range event.GetStock() {
		stock[i] = asJSON{s}
	}
	return out.printValue(report.Status(event, availability, c.AllRows), struct {
		Event        asJSON   `json:"event"`
		Availability asJSON   `json:"availability"`
		Stock        []asJSON `json:"stock"`
	}{asJSON{event.GetEvent()}, asJSON{availability}, stock})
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

type pauseCmd struct{ eventArg }

func (c *pauseCmd) Run(ctx context.Context, api *client.Client, out output) error {
	return setPaused(ctx, api, out, &stockshardv1.SetPausedRequest{EventId: c.Event, Paused: true})
}

type resumeCmd struct{ eventArg }

func (c *resumeCmd) Run(ctx context.Context, api *client.Client, out output) error {
	return setPaused(ctx, api, out, &stockshardv1.SetPausedRequest{EventId: c.Event, Paused: false})
}

func setPaused(ctx context.Context, api *client.Client, out output, request *stockshardv1.SetPausedRequest) error {
	response, err := api.Admin().SetPaused(ctx, request)
	if err != nil {
		return err
	}
	return out.print(report.Changes(request.GetEventId(), response.GetChanges(), false), response)
}

type reshardCmd struct {
	eventArg
	Ticket string `arg:"" help:"A ticket's or a pool's id."`
	N      number `arg:"" help:"How many rows to split its stock over, 1-1024."`
}

func (c *reshardCmd) Run(ctx context.Context, api *client.Client, out output) error {
	request := &stockshardv1.SetShardCountRequest{EventId: c.Event, TicketId: c.Ticket, ShardCount: int64(c.N)}
	response, err := api.Admin().SetShardCount(ctx, request)
	if err != nil {
		return err
	}
	return out.print(report.Changes(c.Event, response.GetChanges(), false), response)
}

type auditCmd struct {
	eventArg
	Repair bool `env:"STOCKSHARD_AUDIT_REPAIR" help:"Recompute the counters that have drifted."`
}

func (c *auditCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().Audit(ctx, &stockshardv1.AuditRequest{EventId: c.Event, Repair: c.Repair})
	if err != nil {
		return err
	}
	switch err := out.print(report.Audit(response), response); {
	case err != nil || response.GetOk():
		return err
	case c.Repair:
		return fmt.Errorf("%s has problems that --repair can't fix", c.Event)
	default:
		return fmt.Errorf("%s fails its audit; --repair recomputes its counters from the reservations", c.Event)
	}
}

type historyCmd struct{ eventArg }

func (c *historyCmd) Run(ctx context.Context, api *client.Client, out output) error {
	var all stockshardv1.ListHistoryResponse
	for request := (&stockshardv1.ListHistoryRequest{EventId: c.Event, PageSize: maxPageSize}); ; {
		page, err := api.Admin().ListHistory(ctx, request)
		if err != nil {
			return err
		}
		all.Entries = append(all.Entries, page.GetEntries()...)
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return out.print(report.History(all.GetEntries()), &all)
		}
	}
}

type exportCmd struct {
	eventArg
	Details bool `xor:"layout" help:"Add columns for transfers, write-offs, overrides and metadata."`
	Issued  bool `xor:"layout" help:"Write a line for each issued ticket, with its serial and holder, instead of each item."`
}

func (c *exportCmd) Run(ctx context.Context, api *client.Client, out output) error {
	write := report.CSV
	switch {
	case out.json:
		write = writeJSONLines
	case c.Details:
		write = report.DetailedCSV
	case c.Issued:
		write = report.IssuedCSV
	}
	if err := write(os.Stdout, api.Admin().ExportReservations(ctx, &stockshardv1.ExportReservationsRequest{EventId: c.Event})); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

type deleteCmd struct {
	eventArg
	Yes bool `env:"STOCKSHARD_DELETE_YES" help:"Don't ask for confirmation."`
}

func (c *deleteCmd) Run(ctx context.Context, api *client.Client, r *remote, out output) error {
	if !c.Yes {
		const question = "This deletes %q on %s, with all its reservations, for good.\nType the event's id to confirm: "
		if err := confirm(ctx, fmt.Sprintf(question, c.Event, r.Server), c.Event); err != nil {
			return fmt.Errorf("nothing was deleted: %w", err)
		}
	}
	response, err := api.Admin().DeleteEvent(ctx, &stockshardv1.DeleteEventRequest{EventId: c.Event})
	if err != nil {
		return err
	}
	return out.print(report.Deleted(c.Event, response), response)
}
