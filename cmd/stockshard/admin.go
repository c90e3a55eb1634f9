package main

import (
	"context"
	"fmt"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const maxPageSize = 1000

type eventArg struct {
	Event string `arg:"" help:"The event's id."`
}

type pauseArgs struct {
	eventArg
	Ticket string `arg:"" optional:"" help:"A ticket's id. Without it, the whole event is meant."`
}

type pauseCmd struct{ pauseArgs }

func (c *pauseCmd) Run(ctx context.Context, api *client.Client, out output) error {
	return setPaused(ctx, api, out, &stockshardv1.SetPausedRequest{EventId: c.Event, TicketId: c.Ticket, Paused: true})
}

type resumeCmd struct{ pauseArgs }

func (c *resumeCmd) Run(ctx context.Context, api *client.Client, out output) error {
	return setPaused(ctx, api, out, &stockshardv1.SetPausedRequest{EventId: c.Event, TicketId: c.Ticket, Paused: false})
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
