package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type adjustCmd struct {
	eventArg
	Adjustment string  `arg:"" help:"The adjustment's id. Repeating it changes nothing more."`
	Deltas     []delta `arg:"" name:"id=qty" help:"What to add to a ticket or pool, such as mug=+50, or to remove, such as mug=-5."`
	Reason     string  `env:"STOCKSHARD_ADJUST_REASON" placeholder:"TEXT" help:"Why, for the history."`
}

// delta is ID=QUANTITY.
type delta struct {
	id       string
	quantity number
}

func (d *delta) UnmarshalText(text []byte) error {
	id, quantity, _ := strings.Cut(string(text), "=")
	if d.id = id; d.quantity.UnmarshalText([]byte(quantity)) != nil {
		return fmt.Errorf("%q is not ID=QUANTITY, such as mug=+50 or mug=-5", text)
	}
	return nil
}

func (c *adjustCmd) Run(ctx context.Context, api *client.Client, out output) error {
	request := &stockshardv1.AdjustStockRequest{EventId: c.Event, AdjustmentId: c.Adjustment, Reason: c.Reason}
	for _, d := range c.Deltas {
		request.Deltas = append(request.Deltas, &stockshardv1.StockDelta{Id: d.id, Quantity: int64(d.quantity)})
	}
	response, err := api.Admin().AdjustStock(ctx, request)
	if err != nil {
		return err
	}
	return out.print(report.Adjusted(response), response)
}
