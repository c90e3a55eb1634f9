// Command stockshard serves flash sales from MySQL, and administers them.
package main

import (
	"context"
	"os"
	"os/signal"
	"reflect"
	"syscall"
	"time"
	_ "time/tzdata" // daily releases name zones, which a container may not have

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// cli is the grammar of the command line. Each flag gets a STOCKSHARD_* variable from its name. If
// a flag's effect can't be undone, its variable names the command too, so that it is never set by
// accident.
type cli struct {
	remote `group:"Flags of the commands that call a server:"`
	JSON   bool `help:"Print JSON instead of tables."`

	Dev     devCmd     `cmd:"" group:"Running the service:" help:"Serve a sample sale on a private MySQL."`
	Migrate migrateCmd `cmd:"" group:"Running the service:" help:"Create or upgrade the database's schema."`
	Serve   serveCmd   `cmd:"" group:"Running the service:" help:"Serve sales from a database."`
	Doctor  doctorCmd  `cmd:"" group:"Running the service:" help:"Check the database's settings and grants."`
	Version versionCmd `cmd:"" group:"Running the service:" help:"Show this program's version."`

	Rehearse   rehearseCmd   `cmd:"" group:"Running the service:" help:"Sell out a scratch copy of an event, and report how it went."`
	Completion completionCmd `cmd:"" group:"Running the service:" help:"Print the script that completes commands in a shell."`

	Apply   applyCmd   `cmd:"" group:"Looking after a sale:" help:"Create or update events from YAML or JSON files."`
	Status  statusCmd  `cmd:"" group:"Looking after a sale:" help:"List the events, or show how one is selling."`
	Pause   pauseCmd   `cmd:"" group:"Looking after a sale:" help:"Stop new orders."`
	Resume  resumeCmd  `cmd:"" group:"Looking after a sale:" help:"Take new orders again."`
	Adjust  adjustCmd  `cmd:"" group:"Looking after a sale:" help:"Add or remove stock."`
	Codes   codesCmd   `cmd:"" group:"Looking after a sale:" help:"Make, add and revoke access codes."`
	Reshard reshardCmd `cmd:"" group:"Looking after a sale:" help:"Re-split the stock of a ticket or pool."`
	Audit   auditCmd   `cmd:"" group:"Looking after a sale:" help:"Recount an event from its reservations."`
	History historyCmd `cmd:"" group:"Looking after a sale:" help:"Show who changed what, and when."`
	Delete  deleteCmd  `cmd:"" group:"Looking after a sale:" help:"Purge a paused or ended event."`
	Limits  limitsCmd  `cmd:"" group:"Looking after a sale:" help:"Show, set and remove rate limits."`

	Export     exportCmd     `cmd:"" group:"The back office:" help:"Write an event's reservations as CSV or xlsx."`
	Settlement settlementCmd `cmd:"" group:"The back office:" help:"Sum sales and returns by day and ticket."`
	Import     importCmd     `cmd:"" group:"The back office:" help:"Bring over the orders of a sale that began elsewhere."`
	Void       voidCmd       `cmd:"" group:"The back office:" help:"End the orders of some users, or with some ids."`
	Erase      eraseCmd      `cmd:"" group:"The back office:" help:"Erase a user's or a holder's id from every event."`

	Reserve  reserveCmd  `cmd:"" group:"A caller's steps:" help:"Hold tickets, or buy them at once."`
	Confirm  confirmCmd  `cmd:"" group:"A caller's steps:" help:"Sell a hold."`
	Cancel   cancelCmd   `cmd:"" group:"A caller's steps:" help:"End an order for good."`
	Extend   extendCmd   `cmd:"" group:"A caller's steps:" help:"Move a hold's deadline later."`
	Return   returnCmd   `cmd:"" group:"A caller's steps:" help:"Put sold tickets back on sale."`
	Amend    amendCmd    `cmd:"" group:"A caller's steps:" help:"Add tickets to an order and remove others, as one change."`
	Transfer transferCmd `cmd:"" group:"A caller's steps:" help:"Move sold tickets to another user."`
	CheckIn  checkInCmd  `cmd:"" group:"A caller's steps:" help:"Admit an issued ticket."`
	Get      getCmd      `cmd:"" group:"A caller's steps:" help:"Show a reservation."`
	List     listCmd     `cmd:"" group:"A caller's steps:" help:"List an event's reservations, or a user's."`
	Orders   ordersCmd   `cmd:"" group:"A caller's steps:" help:"List a user's reservations in all events."`

	Availability availabilityCmd `cmd:"" group:"A caller's steps:" help:"Show what is left in some events."`
	Seats        seatsCmd        `cmd:"" group:"A caller's steps:" help:"Show which seats are free, held and sold."`

	Submit  submitCmd  `cmd:"" group:"The queue and the feed:" help:"Put an order in the queue."`
	Watch   watchCmd   `cmd:"" group:"The queue and the feed:" help:"Follow a reservation, and its place in the queue."`
	Changes changesCmd `cmd:"" group:"The queue and the feed:" help:"Follow every change to an event's reservations."`

	Relay     relayCmd     `cmd:"" group:"The queue and the feed:" help:"Deliver the changes of all events to a webhook."`
	Consumers consumersCmd `cmd:"" group:"The queue and the feed:" help:"Show and remove the consumers of PullChanges."`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var grammar cli
	parser := newParser(&grammar)
	kongplete.Complete(parser) // If a shell is asking for completions, this prints them and exits.
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		return reportUsageError(err)
	}

	out := output{json: grammar.JSON}
	command.BindTo(stopContext(), (*context.Context)(nil))
	defer grammar.disconnect()
	if err := command.Run(out); err != nil {
		return out.reportError(err)
	}
	return 0
}

func newParser(grammar *cli) *kong.Kong {
	return kong.Must(grammar,
		kong.Name("stockshard"),
		kong.Description("An inventory service for flash sales, on MySQL."),
		kong.DefaultEnvars("STOCKSHARD"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"default_address": "127.0.0.1:50051"},
		kong.KindMapper(reflect.String, kong.MapperFunc(verbatim)),
		kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(duration)),
		kong.Bind(&grammar.remote),
		kong.BindToProvider(grammar.connect),
	)
}

// stopContext ends at the first signal to stop. A second Ctrl-C ends the process.
func stopContext() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, _ := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { signal.Reset(os.Interrupt) })
	return ctx
}
