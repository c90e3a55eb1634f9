package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/importfile"
	"github.com/stockshard/stockshard/internal/cli/report"
	"github.com/stockshard/stockshard/internal/reason"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const voidIDsPerCall = 1000

type voidCmd struct {
	eventArg
	User             []string `env:"-" sep:"none" placeholder:"ID" help:"Void all orders of this user. Repeat it for each."`
	Reservation      []string `env:"-" sep:"none" placeholder:"ID" help:"Void this order. Repeat it for each."`
	UsersFile        string   `env:"-" placeholder:"FILE" help:"A list of users, or a CSV or xlsx file with the column user_id."`
	ReservationsFile string   `env:"-" placeholder:"FILE" help:"A list of orders, or such a file with the column reservation_id."`
	Reason           string   `env:"STOCKSHARD_VOID_REASON" required:"" placeholder:"TEXT" help:"Why, for the history."`
	DryRun           bool     `help:"Say what would change, but change nothing."`
}

// Validate is called by kong.
func (c *voidCmd) Validate() error {
	if c.Event != "" && len(c.User)+len(c.Reservation) == 0 && c.UsersFile+c.ReservationsFile == "" {
		return errors.New("name the orders with --user, --reservation, --users-file or --reservations-file")
	}
	return nil
}

func (c *voidCmd) Run(ctx context.Context, api *client.Client, out output) error {
	users, err := withListed(ctx, c.User, c.UsersFile, "user_id", "user", "users", "user_ids")
	if err != nil {
		return err
	}
	ids, err := withListed(ctx, c.Reservation, c.ReservationsFile, slices.Concat(importfile.OrderColumn.Names, []string{"id"})...)
	if err != nil {
		return err
	}
	all, total := &stockshardv1.VoidOrdersResponse{}, len(users)+len(ids)
	for progress := out.progress("ids", total); len(users)+len(ids) > 0; progress(total - len(users) - len(ids)) {
		request := &stockshardv1.VoidOrdersRequest{
			EventId: c.Event, Reason: c.Reason, ValidateOnly: c.DryRun,
			UserIds: users[:min(len(users), voidIDsPerCall)], ReservationIds: ids[:min(len(ids), voidIDsPerCall)],
		}
		response, err := api.Admin().VoidOrders(ctx, request)
		if err != nil {
			return err
		}
		proto.Merge(all, response)
		users, ids = users[len(request.GetUserIds()):], ids[len(request.GetReservationIds()):]
	}
	// A dry run can find one order in two calls, by its user and by its id.
	slices.SortFunc(all.Orders, func(a, b *stockshardv1.VoidedOrder) int {
		return cmp.Compare(a.GetReservationId(), b.GetReservationId())
	})
	all.Orders = slices.CompactFunc(all.Orders, func(a, b *stockshardv1.VoidedOrder) bool { return proto.Equal(a, b) })
	return out.print(report.Voided(all, c.DryRun), all)
}

// withListed adds the ids in a file, if one is named, and drops duplicates.
func withListed(ctx context.Context, ids []string, path string, headings ...string) ([]string, error) {
	if path != "" {
		file, err := openSheet(ctx, path)
		if err != nil {
			return nil, err
		}
		rows, err := file.List(headings...)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if err := reason.CheckKey(headings[0], row.Cells[0]); err != nil {
				return nil, file.Errorf(row.Line, "%v", err)
			}
			ids = append(ids, row.Cells[0])
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
