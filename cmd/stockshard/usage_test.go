package main

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// deadAddr hangs up on everyone. A closed port could become another test's.
func deadAddr(t *testing.T) string {
	t.Helper()
	listener := listen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestVariables(t *testing.T) {
	t.Parallel()
	// These can't be undone, or mean something else in each command.
	ofOneCommand := []string{
		"yes", "repair", "confirm", "reacquire", "allow-missing", "all",
		"override", "write-off", "unlock", "add", "remove", "pool", "user", "holder", "allocation", "reason", "state", "ticket",
	}
	meanings := map[string]string{}
	variable := func(name string) string { return "STOCKSHARD_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	var command string
	require.NoError(t, kong.Visit(newParser(new(cli)).Model, func(node kong.Visitable, next kong.Next) error {
		if n, ok := node.(*kong.Node); ok {
			command = strings.Replace(n.Name, "orders", "list", 1) // Its flags are visited next. These two share theirs.
		}
		flag, ok := node.(*kong.Flag)
		switch {
		case !ok || flag.Name == "help":
		case flag.Name == "output", command == "void" && flag.Name != "reason" && flag.Name != "dry-run":
			assert.Empty(t, flag.Envs, "what a command overwrites or voids is never taken from a variable")
		case slices.Contains(ofOneCommand, flag.Name):
			assert.Equal(t, []string{variable(command + "-" + flag.Name)}, flag.Envs)
		case flag.Name == "redis" && flag.IsBool():
			assert.Equal(t, []string{"STOCKSHARD_DEV_REDIS"}, flag.Envs)
		default:
			assert.Equal(t, []string{variable(flag.Name)}, flag.Envs)
			if earlier, seen := meanings[flag.Name]; seen {
				assert.Equal(t, earlier, flag.Help, "one variable, two meanings")
			}
			meanings[flag.Name] = flag.Help
		}
		return next(nil)
	}))
	assert.Contains(t, meanings, "http-listen")
}

func TestServerFlag(t *testing.T) {
	t.Parallel()
	_, addr := newService(t, dbtest.New(t))
	dead := deadAddr(t)
	sh := newShell(t).with("STOCKSHARD_SERVER=" + dead)

	sh.ok("--server " + addr + " status")
	sh.ok("status --server " + addr)
	sh.ok("status --server " + dead + "," + addr)

	complaint := sh.fails(exitFailure, "reserve concert o1 u1 general")
	assert.Contains(t, complaint, "no replica at "+dead)
	assert.Contains(t, complaint, `"stockshard dev"`)
}

func TestUsageErrors(t *testing.T) {
	t.Parallel()
	sh := newShell(t).with("STOCKSHARD_SERVER="+deadAddr(t), "STOCKSHARD_LISTEN=127.0.0.1:0", "STOCKSHARD_HTTP_LISTEN=")
	for line, want := range map[string]string{
		"stats":                            `did you mean one of "status"`,
		"reserve concert o1 u1":            "ticket[=qty]",
		"reserve concert o1 u1 general=x":  `"general=x" is not TICKET or TICKET=QUANTITY`,
		"extend concert o1 --hold-ttl 600": "--hold-ttl",
		"reshard concert general many":     `"many" is not a whole number`,
		"return concert o1 r1":             "either tickets or --all",
		"return concert o1 r1 a --all":     "either tickets or --all",
		"serve --log-format xml":           "--log-format",
		"serve --max-connection-age 5ms":   "at least 1s, or 0",
		"serve --feed-retention 0s":        "at least 1s",
		"serve --listen=":                  "--listen is empty",
	} {
		assert.Contains(t, sh.fails(exitUsage, line), want)
	}
	assert.Contains(t, sh.fails(exitFailure, "serve"), "STOCKSHARD_DSN")
	assert.Contains(t, sh.fails(exitFailure, "migrate"), "STOCKSHARD_DSN")
	assert.Contains(t, sh.ok(""), "Usage: stockshard")
}

func TestPasswordIsNeverPrinted(t *testing.T) {
	t.Parallel()
	dead := deadAddr(t)
	cfg, err := mysql.ParseDSN(dbtest.New(t))
	require.NoError(t, err)
	cfg.User, cfg.Passwd = "nobody", "s3cret"
	sh := newShell(t).with("STOCKSHARD_SERVER="+dead, "STOCKSHARD_LISTEN=127.0.0.1:0", "STOCKSHARD_HTTP_LISTEN=")

	for _, dsn := range []string{
		cfg.FormatDSN(),
		`user:s3cret"@,s3cret@tcp(` + dead + ")/db",
		"user:s3cret@" + dead + "/db",
		"mysql://user:s3cret%zz@" + dead + "/db",
	} {
		for _, r := range []result{
			sh.run("serve --dsn", dsn), sh.run("migrate --dsn", dsn), sh.run("doctor --json --dsn", dsn),
			sh.run("serve", dsn), sh.run("migrate", "-dsn="+dsn), sh.run("serve --log-level", dsn),
			sh.run("status --server", dsn), sh.run("apply", dsn), sh.run("", dsn),
			sh.with("STOCKSHARD_DSN=" + dsn).run("serve --help"), sh.with("STOCKSHARD_JSON=" + dsn).run("migrate"),
		} {
			require.NotEmpty(t, r.stdout+r.stderr)
			assert.NotContains(t, r.stdout+r.stderr, "s3cret")
		}
	}
}

// failingServer sends one page of an export and then fails. Every other call fails at once.
func failingServer(t *testing.T) shell {
	t.Helper()
	listener := listen(t)
	s := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		switch method, _ := grpc.MethodFromServerStream(stream); method {
		case stockshardv1.AdminService_ExportReservations_FullMethodName:
			if err := stream.SendMsg(&stockshardv1.ExportReservationsResponse{Reservations: []*stockshardv1.Reservation{{}}}); err != nil {
				return err
			}
		case "/grpc.health.v1.Health/Watch":
			return status.Error(codes.Unimplemented, "so it counts as healthy")
		}
		return status.Error(codes.Unavailable, "connection lost")
	}))
	go s.Serve(listener) //nolint:errcheck // ends with Stop
	t.Cleanup(s.Stop)
	return newShell(t).with("STOCKSHARD_SERVER=" + listener.Addr().String())
}

func TestLostAnswers(t *testing.T) {
	t.Parallel()
	sh := failingServer(t)
	assert.Contains(t, sh.fails(exitOutcomeUnknown, "reserve concert o1 u1 general"), "may still commit")
	assert.Contains(t, sh.fails(exitFailure, "get concert o1"), "connection lost")
	assert.Contains(t, sh.fails(exitFailure, "export concert"), "the export is incomplete")
	assert.Contains(t, sh.fails(exitFailure, "export concert --json"), "the export is incomplete")
}
