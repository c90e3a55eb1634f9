// Command bench measures the real stockshard binary on a private MySQL. Run it
// through "make bench", which builds what it needs.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/stockshard/stockshard/benchmarks/internal/cases"
)

type cli struct {
	Run   runCmd   `cmd:"" default:"withargs" help:"Run benchmarks. This is the default; see \"run --help\" for its flags."`
	Rival rivalCmd `cmd:"" hidden:""`
}

func main() {
	command := kong.Parse(new(cli), kong.Name("bench"), kong.Description(description()))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// Ctrl-C also ends whatever reads the output, which must not cut the clean-up short.
	signal.Ignore(syscall.SIGPIPE)
	command.BindTo(ctx, (*context.Context)(nil))
	command.FatalIfErrorf(command.Run())
}

func description() string {
	var text strings.Builder
	text.WriteString("Measures stockshard on a private MySQL. The cases, with the defaults starred:\n\n")
	for _, c := range cases.All() {
		name := c.Name
		if c.Default {
			name += "*"
		}
		fmt.Fprintf(&text, "    %-9s %s\n", name, c.Summary)
	}
	return text.String()
}
