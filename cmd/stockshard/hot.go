package main

import (
	"context"
	"regexp"

	"github.com/stockshard/stockshard/client"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// hotQueryPassword finds the master's password in a Sentinel URL.
var hotQueryPassword = regexp.MustCompile(`([?&]password=)[^&\s]+`)

// hotMark sets the hot mark on the sample's first ticket that has stock of its own.
func hotMark(ctx context.Context, c *client.Client, sample *stockshardv1.Event) error {
	for _, ticket := range sample.GetTickets() {
		if ticket.Capacity != nil || ticket.GetDailyRelease() != nil {
			ticket.Hot = new(true)
			_, err := c.Admin().ApplyEvent(ctx, &stockshardv1.ApplyEventRequest{Event: sample})
			return err
		}
	}
	return nil
}
