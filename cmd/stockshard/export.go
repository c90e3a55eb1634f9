package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	"github.com/stockshard/stockshard/internal/cli/sheet"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A format is a kind of file.
type format string

const xlsxFormat format = "xlsx"

// fileFlags say where a table goes.
type fileFlags struct {
	Format format `enum:",csv,xlsx" default:"" placeholder:"FORMAT" help:"csv or xlsx. Default: what --output ends in."`
	Output string `short:"o" env:"-" placeholder:"FILE" help:"Write to this new file, instead of standard output."`
}

func (f fileFlags) writeTable(t sheet.Table) error {
	if f.Format == xlsxFormat || f.Format == "" && strings.EqualFold(filepath.Ext(f.Output), ".xlsx") {
		if f.Output == "" && term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("a terminal can't show xlsx: give --output FILE")
		}
		return f.write(func(w io.Writer) error { return sheet.WriteXLSX(w, t) })
	}
	return f.write(func(w io.Writer) error { return sheet.WriteCSV(w, t) })
}

// write never replaces a file, which may have the only copy of some codes. It leaves no file that is incomplete.
func (f fileFlags) write(content func(io.Writer) error) error {
	if f.Output == "" {
		return content(os.Stdout)
	}
	file, err := os.OpenFile(f.Output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(content(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Output))
	}
	return nil
}

type exportCmd struct {
	eventArg
	fileFlags
	Details bool `xor:"layout" help:"Add columns for transfers, write-offs, overrides, metadata and allocations."`
	Issued  bool `xor:"layout" help:"Write a line for each issued ticket, with its serial and holder, instead of each item."`
}

func (c *exportCmd) Run(ctx context.Context, api *client.Client, out output) (err error) {
	reservations := api.Admin().ExportReservations(ctx, &stockshardv1.ExportReservationsRequest{EventId: c.Event})
	switch {
	case out.json && c.Format == "":
		err = c.write(func(w io.Writer) error { return writeJSONLines(w, reservations) })
	case c.Details:
		err = c.writeTable(report.DetailedItems(reservations))
	case c.Issued:
		err = c.writeTable(report.IssuedTickets(reservations))
	default:
		err = c.writeTable(report.Items(reservations))
	}
	if err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	return nil
}

type settlementCmd struct {
	eventArg
	fileFlags
	TimeZone string `required:"" placeholder:"ZONE" help:"The zone whose days to use, such as America/Chicago or UTC."`
	FirstDay string `placeholder:"YYYY-MM-DD" help:"Leave out the days before this."`
	LastDay  string `placeholder:"YYYY-MM-DD" help:"Leave out the days after this."`
}

func (c *settlementCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().GetSettlement(ctx, &stockshardv1.GetSettlementRequest{
		EventId: c.Event, TimeZone: c.TimeZone, FirstDay: c.FirstDay, LastDay: c.LastDay,
	})
	if err != nil {
		return err
	}
	table := report.Settlement(response.GetLines())
	if c.fileFlags == (fileFlags{}) {
		return out.print(report.Aligned(table), response)
	}
	return c.writeTable(table)
}
