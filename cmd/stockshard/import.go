package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/importfile"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// importsAtOnce is enough to fill the server's batches.
const importsAtOnce = 256

type importCmd struct {
	eventArg
	File   string `arg:"" help:"A CSV or xlsx file with reservation_id, user_id, ticket_id and quantity, or - for standard input."`
	DryRun bool   `help:"Say what would change, but change nothing."`
	holdTTLFlag
}

// imported is what import prints.
type imported struct {
	Orders   int `json:"imported"`
	Existing int `json:"existing"`
	Skipped  int `json:"skipped_lines"`
}

func (c *importCmd) Run(ctx context.Context, api *client.Client, out output) error {
	table, err := openSheet(ctx, c.File)
	if err != nil {
		return err
	}
	file, err := importfile.Read(table)
	if err != nil {
		return err
	}
	orders, err := c.newOrders(ctx, api, file)
	if err != nil {
		return err
	}
	verb := "Dry run: would import"
	if !c.DryRun {
		if err := c.place(ctx, api, out, file, orders); err != nil {
			return err
		}
		verb = "Imported"
	}
	result := imported{len(orders), len(file.Orders) - len(orders), file.Skipped}
	return out.printValue(fmt.Sprintf("%s %s. The event had %d of the file's already. Skipped %s with no tickets.\n",
		verb, report.Count(int64(result.Orders), "order"), result.Existing, report.Count(int64(result.Skipped), "line")), result)
}

func (c *importCmd) newOrders(ctx context.Context, api *client.Client, file *importfile.File) ([]*importfile.Order, error) {
	users := make(map[string]string)
	for r, err := range api.Admin().ExportReservations(ctx, &stockshardv1.ExportReservationsRequest{EventId: c.Event}) {
		if err != nil {
			return nil, err
		}
		users[r.GetReservationId()] = r.GetUserId()
	}
	event, err := api.Admin().GetEvent(ctx, &stockshardv1.GetEventRequest{EventId: c.Event})
	if err != nil {
		return nil, err
	}
	seats := make(map[string][]*stockshardv1.SeatRowState)
	for _, id := range seated(event.GetEvent()) {
		response, err := api.GetSeats(ctx, &stockshardv1.GetSeatsRequest{EventId: c.Event, Id: id})
		if err != nil {
			return nil, err
		}
		seats[id] = response.GetRows()
	}
	return file.New(event, users, seats)
}

// seated returns the tickets and pools that have seat_rows.
func seated(event *stockshardv1.Event) (ids []string) {
	for _, t := range event.GetTickets() {
		if len(t.GetSeatRows()) > 0 {
			ids = append(ids, t.GetTicketId())
		}
	}
	for _, p := range event.GetPools() {
		if len(p.GetSeatRows()) > 0 {
			ids = append(ids, p.GetPoolId())
		}
	}
	return ids
}

// place stops at the first order that fails, as one can if the sale takes the stock meanwhile.
func (c *importCmd) place(ctx context.Context, api *client.Client, out output, file *importfile.File, orders []*importfile.Order) error {
	progress := out.progress("orders", len(orders))
	var placed atomic.Int64
	var failed atomic.Bool
	var calls errgroup.Group
	calls.SetLimit(importsAtOnce)
	for i := 0; i < len(orders) && !failed.Load(); i++ {
		o := orders[i]
		calls.Go(func() error {
			_, err := api.Reserve(ctx, &stockshardv1.ReserveRequest{
				EventId: c.Event, ReservationId: o.ID, UserId: o.User, Items: o.Items,
				Confirm: o.Sold, HoldTtl: c.holdTTL(), Override: true,
			})
			if err != nil {
				failed.Store(true)
				return fmt.Errorf("%s:%d: %w", file.Name, o.Line, err)
			}
			placed.Add(1)
			return nil
		})
		progress(int(placed.Load()))
	}
	if err := calls.Wait(); err != nil {
		return fmt.Errorf("%w\n%d of %d orders were imported, and it is safe to import the file again", err, placed.Load(), len(orders))
	}
	return nil
}
