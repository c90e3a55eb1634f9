package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	"github.com/stockshard/stockshard/internal/cli/sheet"
	"github.com/stockshard/stockshard/internal/sale"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	codesPerCall      = 10_000
	maxGeneratedCodes = 1_000_000
)

type codesCmd struct {
	Generate generateCodesCmd `cmd:"" help:"Make random codes, write them out, and add them to an allocation."`
	Add      addCodesCmd      `cmd:"" help:"Add the codes in a file to an allocation."`
	Revoke   revokeCodesCmd   `cmd:"" help:"Stop the codes in a file, for good."`
}

type allocationArgs struct {
	eventArg
	Allocation string `arg:"" help:"The allocation's id."`
	MaxUses    number `default:"1" placeholder:"N" help:"How many held or sold orders each code may have. Default: ${default}."`
}

// A codeList is codes without duplicates. They are in the order of their hashes, in which the database stores them fastest.
type codeList []listedCode

type listedCode struct {
	text string
	hash sale.Code
	line int
}

func newCodeList(eventID string, rows []sheet.Row) (list codeList, line int, _ error) {
	for _, row := range rows {
		hash, err := sale.NewCode("the code", eventID, row.Cells[0])
		if err != nil {
			return nil, row.Line, err
		}
		list = append(list, listedCode{row.Cells[0], hash, row.Line})
	}
	slices.SortFunc(list, func(a, b listedCode) int { return cmp.Or(cmp.Compare(a.hash, b.hash), a.line-b.line) })
	return slices.CompactFunc(list, func(a, b listedCode) bool { return a.hash == b.hash }), 0, nil
}

// readCodes also returns how many lines repeat an earlier code.
func readCodes(ctx context.Context, eventID, path string) (_ codeList, repeats int, _ error) {
	file, err := openSheet(ctx, path)
	if err != nil {
		return nil, 0, err
	}
	rows, err := file.List("code", "codes", "access_code", "access_codes")
	if err != nil {
		return nil, 0, err
	}
	list, line, err := newCodeList(eventID, rows)
	if err != nil {
		return nil, 0, file.Errorf(line, "%v", err)
	}
	return list, len(rows) - len(list), nil
}

// send passes the codes to call, as many at a time as a request takes.
func (l codeList) send(out output, call func(codes []string) error) error {
	progress, done := out.progress("codes", len(l)), 0
	for some := range slices.Chunk(l, codesPerCall) {
		texts := make([]string, len(some))
		for i, code := range some {
			texts[i] = code.text
		}
		if err := call(texts); err != nil {
			var i int
			if e, ok := errors.AsType[*client.Error](err); ok {
				if _, scanErr := fmt.Sscanf(e.Field, "codes[%d]", &i); scanErr == nil {
					err = fmt.Errorf("line %d: %w", some[i].line, err)
				}
			}
			return fmt.Errorf("%d of %d codes are done, and repeating them is harmless: %w", done, len(l), err)
		}
		done += len(some)
		progress(done)
	}
	return nil
}

func (a *allocationArgs) add(ctx context.Context, api *client.Client, out output, list codeList) (*stockshardv1.AddCodesResponse, error) {
	var sum stockshardv1.AddCodesResponse
	err := list.send(out, func(codes []string) error {
		response, err := api.Admin().AddCodes(ctx, &stockshardv1.AddCodesRequest{
			EventId: a.Event, AllocationId: a.Allocation, Codes: codes, MaxUses: int64(a.MaxUses),
		})
		sum.Added, sum.Existing = sum.GetAdded()+response.GetAdded(), sum.GetExisting()+response.GetExisting()
		return err
	})
	return &sum, err
}

// Validate is called by kong.
func (a *allocationArgs) Validate() error {
	if a.MaxUses < 1 {
		return errors.New("--max-uses must be at least 1")
	}
	return nil
}

type addCodesCmd struct {
	allocationArgs
	File string `arg:"" help:"A list of codes, a CSV or xlsx file with the column code, or - for standard input."`
}

func (c *addCodesCmd) Run(ctx context.Context, api *client.Client, out output) error {
	list, repeats, err := readCodes(ctx, c.Event, c.File)
	if err != nil {
		return err
	}
	sum, err := c.add(ctx, api, out, list)
	if err != nil {
		return err
	}
	return out.print(fmt.Sprintf("Added %s to %s. It had %d of the file's already, and the file repeated %d.\n",
		report.Count(sum.GetAdded(), "code"), c.Allocation, sum.GetExisting(), repeats), sum)
}

type generateCodesCmd struct {
	allocationArgs
	Count number `arg:"" help:"How many codes to make, up to 1000000."`
	fileFlags
}

// Run writes the codes before it adds them, because the service keeps only their hashes.
func (c *generateCodesCmd) Run(ctx context.Context, api *client.Client, out output) error {
	if c.Count < 1 || c.Count > maxGeneratedCodes {
		return fmt.Errorf("give a count from 1 to %d", maxGeneratedCodes)
	}
	event, err := api.Admin().GetEvent(ctx, &stockshardv1.GetEventRequest{EventId: c.Event})
	if err != nil {
		return err
	}
	isWanted := func(a *stockshardv1.Allocation) bool { return a.GetAllocationId() == c.Allocation }
	if !slices.ContainsFunc(event.GetEvent().GetAllocations(), isWanted) {
		return fmt.Errorf("event %q has no allocation %q: apply it first", c.Event, c.Allocation)
	}
	rows := make([]sheet.Row, c.Count)
	for i := range rows {
		// These are 80 bits. The dashes keep a spreadsheet from taking a code for a number.
		text := rand.Text()
		rows[i] = sheet.Row{Line: i + 2, Cells: []string{text[:4] + "-" + text[4:8] + "-" + text[8:12] + "-" + text[12:16]}}
	}
	list, _, err := newCodeList(c.Event, rows)
	if err != nil {
		return err
	}
	err = c.writeTable(sheet.Table{Header: []string{"code"}, Rows: func(yield func([]string, error) bool) {
		for _, row := range rows {
			if !yield(row.Cells, nil) {
				return
			}
		}
	}})
	if err != nil {
		return err
	}
	if _, err := c.add(ctx, api, out, list); err != nil {
		return fmt.Errorf("the codes were written, but not all work yet; pass them to \"stockshard codes add\": %w", err)
	}
	out.note("Added %s to %s. Keep them: they can't be shown again.", report.Count(int64(len(list)), "code"), c.Allocation)
	return nil
}

type revokeCodesCmd struct {
	eventArg
	File string `arg:"" help:"A file as for codes add."`
}

func (c *revokeCodesCmd) Run(ctx context.Context, api *client.Client, out output) error {
	list, _, err := readCodes(ctx, c.Event, c.File)
	if err != nil {
		return err
	}
	var sum stockshardv1.RevokeCodesResponse
	err = list.send(out, func(codes []string) error {
		response, err := api.Admin().RevokeCodes(ctx, &stockshardv1.RevokeCodesRequest{EventId: c.Event, Codes: codes})
		sum.Revoked, sum.NotFound = sum.GetRevoked()+response.GetRevoked(), sum.GetNotFound()+response.GetNotFound()
		return err
	})
	if err != nil {
		return err
	}
	return out.print(fmt.Sprintf("Revoked %s, and didn't find %d.\n", report.Count(sum.GetRevoked(), "code"), sum.GetNotFound()), &sum)
}
