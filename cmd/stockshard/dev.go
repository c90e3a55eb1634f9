package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/examples/events"
	"github.com/stockshard/stockshard/internal/cli/eventfile"
	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

type devCmd struct {
	serveFlags
	DataDir string `placeholder:"DIR" help:"Where MySQL keeps its data between runs. Default: stockshard/dev in your cache folder."`
	// This flag has a variable of its own, because STOCKSHARD_REDIS holds the URL for serve.
	Redis bool `env:"STOCKSHARD_DEV_REDIS" help:"Start a private Redis too, and mark the sample ticket hot."`
}

func (c *devCmd) Run(ctx context.Context) (err error) {
	if c.DataDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("%w: give --data-dir", err)
		}
		c.DataDir = filepath.Join(cache, "stockshard", "dev")
	}
	db, err := localdb.Start(ctx, localdb.Options{Dir: c.DataDir, Log: os.Stderr})
	if err != nil {
		return err
	}
	// If MySQL has died, Stop says so, and that is the command's error.
	defer func() { err = errors.Join(db.Stop(), err) }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-db.Done()
		cancel()
	}()

	dsn := db.DSN("stockshard")
	if _, _, err := schema.Migrate(ctx, connect.Source{DSN: dsn}); err != nil {
		return err
	}
	cfg := c.config(dsn)
	cfg.HTTPAPI = cfg.HTTPListen != ""
	if c.Redis {
		var redis *localdb.Redis
		if redis, err = localdb.StartRedis(ctx, localdb.RedisOptions{Dir: c.DataDir, Log: os.Stderr}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, redis.Stop()) }()
		cfg.Redis = redis.URL()
	}
	sample, err := loadSample(ctx, cfg)
	if err != nil {
		return fmt.Errorf("load the sample sale: %w", err)
	}
	s, err := startServer(ctx, cfg)
	if err != nil {
		return err
	}
	fmt.Print(welcome(dialable(s.Addr()), sample))
	return serveUntilStopped(ctx, s)
}

// loadSample applies the sample sale, unless an earlier run did, because the user may have edited
// it since. It starts a replica of its own, because dev may have no credential for the replica that
// it serves.
func loadSample(ctx context.Context, cfg server.Config) (_ *stockshardv1.Event, err error) {
	file, err := eventfile.Read("concert.yaml", strings.NewReader(events.Concert))
	if err != nil {
		return nil, err
	}
	s, err := server.Start(ctx, server.Config{DSN: cfg.DSN, Redis: cfg.Redis, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stopServer(s)) }()
	c, err := client.New(client.Config{Addrs: []string{s.Addr()}, Actor: "stockshard dev"})
	if err != nil {
		return nil, err
	}
	defer c.Close()

	live, err := c.Admin().GetEvent(ctx, &stockshardv1.GetEventRequest{EventId: file.Event.GetEventId()})
	switch {
	case err == nil && len(live.GetEvent().GetTickets()) > 0:
		file.Event = live.GetEvent()
	case errors.Is(err, client.ErrEventNotFound):
		_, err = c.Admin().ApplyEvent(ctx, &stockshardv1.ApplyEventRequest{Event: file.Event})
	case errors.Is(err, client.ErrEventBeingDeleted):
		return file.Event, nil // Only a running server can finish the deletion.
	}
	if err == nil && cfg.Redis != "" {
		err = hotMark(ctx, c, file.Event)
	}
	return file.Event, err
}

func welcome(addr string, sample *stockshardv1.Event) string {
	// The ids are new in each run. An earlier run's would be replayed, or meet the user's limit.
	id := strings.ToLower(rand.Text()[:6])
	return fmt.Sprintf(`
Serving the sale %[3]q on %[2]s. Buy two tickets from another terminal:

  %[1]s reserve %[3]s order-%[5]s user-%[5]s %[4]s=2 --confirm --server %[6]s
  %[1]s status %[3]s --server %[6]s

Ctrl-C stops the server and MySQL. The data stays for the next run.
`, shellQuote(ownCommand()), addr, sample.GetEventId(), sample.GetTickets()[0].GetTicketId(), id, shellQuote(addr))
}

// dialable replaces "every interface" with loopback.
func dialable(addr string) string {
	if parsed, err := netip.ParseAddrPort(addr); err == nil && parsed.Addr().IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", parsed.Port())
	}
	return addr
}

// ownCommand returns a name that runs this program from any folder.
func ownCommand() string {
	self, err := os.Executable()
	if onPath, _ := exec.LookPath("stockshard"); err != nil || onPath == self {
		return "stockshard"
	}
	return self
}

var shellSafe = regexp.MustCompile(`^[\w./:@+-]+$`)

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
