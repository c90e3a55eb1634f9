//go:build upgrade

package upgrade

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/fault/cluster"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A fleet is a replica of the old release and one of the checkout, on one MySQL and one Redis.
type fleet struct{ old, new *replica }

func (f fleet) replicas() []*replica { return []*replica{f.old, f.new} }

// bothWays runs a test twice, with the replicas' roles swapped.
func (f fleet) bothWays(t *testing.T, name string, test func(t *testing.T, a, b *replica)) {
	t.Run(name+", old then new", func(t *testing.T) { test(t, f.old, f.new) })
	t.Run(name+", new then old", func(t *testing.T) { test(t, f.new, f.old) })
}

// A replica is a running "stockshard serve".
type replica struct {
	*cluster.Replica
	binary string
	// mysql carries only this replica's connections to the database.
	mysql *dbtest.Proxy
	// stock makes one attempt at each call, where the command line would retry.
	stock pb.StockServiceClient
}

func startReplica(t *testing.T, name, binary, dsn, redisURL string) *replica {
	t.Helper()
	log := filepath.Join(t.TempDir(), name+".log")
	r := &replica{binary: binary, mysql: dbtest.NewProxy(t, dsn)}
	r.Replica = cluster.NewReplica(name, binary, r.mysql.DSN(), log, "--redis="+redisURL)
	t.Cleanup(func() {
		assert.NoError(t, r.Close())
		if t.Failed() {
			text, _ := os.ReadFile(log) // Close has reported any failure to read it
			t.Logf("The %s replica's log:\n%s", name, text)
		}
	})
	r.start(t)

	conn, err := grpc.NewClient("passthrough:///"+r.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	r.stock = pb.NewStockServiceClient(conn)
	return r
}

func (r *replica) start(t *testing.T) {
	t.Helper()
	require.NoError(t, r.Start(bounded(t)))
}

// cli returns the command line of the replica's own release, aimed at the replica.
func (r *replica) cli(t *testing.T) cli { return r.cliAgainst(t, r) }

// cliAgainst returns the command line of the replica's release, aimed at any server.
func (r *replica) cliAgainst(t *testing.T, server *replica) cli {
	return cli{t: t, binary: r.binary, addr: server.Addr(), name: r.Name + " command line, " + server.Name + " replica"}
}

// bounded returns a context for one step, so that a hang fails with that step's name.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}
