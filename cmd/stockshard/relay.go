package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/relay"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// secretVariable has no flag, for the same reason as tokenVariable.
const secretVariable = "STOCKSHARD_WEBHOOK_SECRET"

type relayCmd struct {
	URL        string `arg:"" help:"The webhook."`
	Consumer   string `required:"" placeholder:"NAME" help:"The name under which the service keeps this relay's place."`
	SecretFile string `placeholder:"FILE" help:"A file that holds the signing secret. Default: the value of STOCKSHARD_WEBHOOK_SECRET."`
}

func (c *relayCmd) Run(ctx context.Context, api *client.Client) error {
	secret := []byte(os.Getenv(secretVariable))
	if c.SecretFile != "" {
		var err error
		if secret, err = readSecret("--secret-file", c.SecretFile); err != nil {
			return err
		}
	}
	if len(secret) == 0 {
		return errors.New("give the signing secret in " + secretVariable + ", or name a file that holds it with --secret-file")
	}
	webhook, err := relay.NewWebhook(c.URL, strings.TrimSpace(string(secret)))
	if err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	log.InfoContext(ctx, "relaying changes", "consumer", c.Consumer)
	if err := (&relay.Relay{Client: api, Consumer: c.Consumer, Webhook: webhook, Log: log}).Run(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

type consumersCmd struct {
	Show   showConsumersCmd  `cmd:"" default:"withargs" help:"List the consumers, and how far behind each is."`
	Remove removeConsumerCmd `cmd:"" help:"Forget a consumer's place."`
}

type showConsumersCmd struct{}

func (showConsumersCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().ListConsumers(ctx, &stockshardv1.ListConsumersRequest{})
	if err != nil {
		return err
	}
	return out.print(report.Consumers(response.GetConsumers()), response)
}

type removeConsumerCmd struct {
	Consumer string `arg:"" help:"The consumer's name."`
}

func (c *removeConsumerCmd) Run(ctx context.Context, api *client.Client, out output) error {
	response, err := api.Admin().DeleteConsumer(ctx, &stockshardv1.DeleteConsumerRequest{Consumer: c.Consumer})
	if err != nil {
		return err
	}
	return out.print(fmt.Sprintf("The service keeps no place for %q.\n", c.Consumer), response)
}
