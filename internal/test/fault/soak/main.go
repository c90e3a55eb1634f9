//go:build unix

// Command soak runs the fault suite, which docs/concepts/faults.md describes.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/stockshard/stockshard/internal/gcpace"
	"github.com/stockshard/stockshard/internal/test/fault/faults"
)

type options struct {
	Short      bool          `help:"Run for about three minutes, with each kind of fault once and a fixed seed."`
	Seed       uint64        `placeholder:"N" help:"Decides the traffic and the order of faults. Default: random, or 1 with --short."`
	Operations int64         `placeholder:"N" help:"Go on for at least so many operations. Default: 5000000, or 30000 with --short."`
	Faults     int           `placeholder:"N" help:"Inject so many faults. Default: 500, or each kind once with --short."`
	Timeout    time.Duration `placeholder:"DURATION" help:"Fail if the run takes longer. Default: 4h, or 10m with --short."`
	Binary     string        `default:"bin/stockshard" type:"existingfile" placeholder:"FILE" help:"The server. Default: ${default}."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	usual := options{Seed: 1 + rand.Uint64N(1e9), Operations: 5_000_000, Faults: 500, Timeout: 4 * time.Hour}
	if o.Short {
		usual = options{Seed: 1, Operations: 30_000, Faults: len(faults.Kinds), Timeout: 10 * time.Minute}
	}
	o.Seed, o.Operations = cmp.Or(o.Seed, usual.Seed), cmp.Or(o.Operations, usual.Operations)
	o.Faults, o.Timeout = cmp.Or(o.Faults, usual.Faults), cmp.Or(o.Timeout, usual.Timeout)
	switch {
	case o.Faults < len(faults.Kinds):
		return fmt.Errorf("--faults must be at least %d, for one of each kind", len(faults.Kinds))
	case o.Operations < 0 || o.Timeout < 0:
		return errors.New("--operations and --timeout can't be negative")
	default:
		return nil
	}
}

func main() {
	var o options
	const description = "Sells tickets through three replicas under faults, and checks what the callers were told."
	command := kong.Parse(&o, kong.Description(description))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	gcpace.Start(ctx)
	err := soak(ctx, o, os.Stdout)
	stop()
	command.FatalIfErrorf(err)
}
