package main

import (
	"context"
	"errors"
	"time"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/rehearse"
	"github.com/stockshard/stockshard/internal/cli/report"
)

type rehearseCmd struct {
	File     string        `arg:"" help:"The event's YAML or JSON file, or - for standard input."`
	Buyers   number        `default:"200" placeholder:"N" help:"How many buyers order at once, up to 10,000. Default: ${default}."`
	Abandon  number        `default:"10" placeholder:"PERCENT" help:"The share of holds left unpaid, up to 90. Default: ${default}."`
	Orders   number        `default:"200000" placeholder:"N" help:"Stop after so many orders, up to 10,000,000. Default: ${default}."`
	Duration time.Duration `default:"2m" placeholder:"DURATION" help:"Stop ordering after so long, up to 1h. Default: ${default}."`
}

// Validate is called by kong.
func (c *rehearseCmd) Validate() error {
	switch {
	case c.Buyers < 1 || c.Buyers > 10_000:
		return errors.New("--buyers must be 1 to 10,000")
	case c.Abandon < 0 || c.Abandon > 90:
		return errors.New("--abandon must be 0 to 90")
	case c.Orders < 1 || c.Orders > 10_000_000:
		return errors.New("--orders must be 1 to 10,000,000")
	case c.Duration <= 0 || c.Duration > time.Hour:
		return errors.New("--duration must be more than 0, and at most 1h")
	}
	return nil
}

func (c *rehearseCmd) Run(ctx context.Context, api *client.Client, r *remote, out output) error {
	file, err := interruptible(ctx, func() (eventFile, error) { return readInput(c.File, readEventFile) })
	if err != nil {
		return err
	}
	scratch := rehearse.Scratch(file.Event)
	out.note("Rehearsing on %s, with the scratch event %s", r.Server, scratch.GetEventId())
	note := out.eachSecond()
	result, err := rehearse.Run(ctx, api, scratch, rehearse.Plan{
		Buyers: int(c.Buyers), AbandonPercent: int(c.Abandon), Orders: int64(c.Orders), Duration: c.Duration,
		Progress: func(counts rehearse.Counts) { note("%s", report.Crowd(counts)) },
	})
	if result == nil {
		return file.locate(err)
	}
	return errors.Join(out.printValue(report.Rehearsal(result), rehearsalJSON{
		SoldOut: result.SoldOut, Orders: result.Counts, HoldsPerSecond: result.HoldsPerSecond(),
		MedianSeconds: result.Median.Seconds(), P99Seconds: result.P99.Seconds(),
		Stock: listAsJSON(result.Stock), Audit: asJSON{result.Audit},
	}), result.Check(), err)
}

type rehearsalJSON struct {
	SoldOut        bool            `json:"sold_out"`
	Orders         rehearse.Counts `json:"orders"`
	HoldsPerSecond float64         `json:"holds_per_second"`
	MedianSeconds  float64         `json:"median_seconds"`
	P99Seconds     float64         `json:"p99_seconds"`
	Stock          []asJSON        `json:"stock"`
	Audit          asJSON          `json:"audit"`
}
