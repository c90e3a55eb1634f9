package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type eraseCmd struct {
	User   string `env:"STOCKSHARD_ERASE_USER" required:"" xor:"who" placeholder:"ID" help:"The user to erase."`
	Holder string `env:"STOCKSHARD_ERASE_HOLDER" required:"" xor:"who" placeholder:"ID" help:"The holder to erase."`
	Yes    bool   `env:"STOCKSHARD_ERASE_YES" help:"Don't ask for confirmation."`
}

func (c *eraseCmd) Run(ctx context.Context, api *client.Client, r *remote, out output) error {
	id := cmp.Or(c.User, c.Holder)
	if !c.Yes {
		const question = "This replaces %q with a random id in every event on %s, for good.\nType the id to confirm: "
		if err := confirm(ctx, fmt.Sprintf(question, id, r.Server), id); err != nil {
			return fmt.Errorf("nothing was erased: %w", err)
		}
	}
	response, err := api.Admin().EraseUser(ctx, &stockshardv1.EraseUserRequest{UserId: c.User, HolderId: c.Holder})
	if err != nil {
		return err
	}
	return out.print(fmt.Sprintf("Erased the id from %s.\n", report.Count(response.GetErasedReservations(), "reservation")), response)
}
