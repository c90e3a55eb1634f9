// Package database_test runs replicas on a MySQL whose settings, users and certificates the tests change.
package database_test

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A mysqld is a private server that offers TLS, with a certificate for the name "db.test".
type mysqld struct {
	*localdb.Server
	ca *certtest.Cert
}

// TestDatabase shares one server, which takes seconds to start, so its parts run in turn.
func TestDatabase(t *testing.T) {
	ca := certtest.NewCA(t)
	cert := ca.Issue("db.test", "db.test")
	flags := []string{"--innodb-file-per-table=OFF", "--ssl-ca=" + ca.CertFile, "--ssl-cert=" + cert.CertFile, "--ssl-key=" + cert.KeyFile}
	s, err := localdb.Start(t.Context(), localdb.Options{Dir: t.TempDir(), Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() {
		s.Kill()
		assert.NoError(t, s.Stop())
	})

	for i, part := range []struct {
		name string
		run  func(*harness.Cluster, mysqld)
	}{
		{"server-wide settings change no answer", testServerWideSettings},
		{"a read-only server answers nothing", testReadOnly},
		{"a privileged user commits nothing on a read-only server", testPrivilegedCommit},
		{"a replica starts during a switchover", testStartWhileReadOnly},
		{"a password rotates", testPasswordFile},
		{"a DSN rotates", testDSNFile},
		{"a lost grant", testLostGrant},
		{"TLS", testTLS},
		{"waiting for the database", testWaiting},
	} {
		t.Run(part.name, func(t *testing.T) { part.run(harness.NewOn(t, s.DSN(fmt.Sprint("sale", i))), mysqld{s, ca}) })
	}
}

// setGlobal sets a server-wide variable until undo is called, or the test ends.
func setGlobal(c *harness.Cluster, name, value string) (undo func()) {
	c.T.Helper()
	c.Exec("SET GLOBAL " + name + " = " + value)
	undo = sync.OnceFunc(func() {
		_, err := c.DB.Exec("SET GLOBAL " + name + " = DEFAULT")
		assert.NoError(c.T, err)
	})
	c.T.Cleanup(undo)
	return undo
}

// newUser creates a user with the least grants, and returns a DSN for it that lacks the password.
func newUser(c *harness.Cluster, db mysqld, name, password, options string) (dsn string) {
	c.T.Helper()
	database := c.Column("SELECT DATABASE()")[0]
	c.Exec(fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s' %s", name, password, options))
	c.Exec(fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE ON %s.* TO %s", database, name))
	return fmt.Sprintf("%s@tcp(%s)/%s", name, db.Addr(), database)
}

func withPassword(dsn, password string) string { return strings.Replace(dsn, "@", ":"+password+"@", 1) }

// start returns the error of a replica's start, and stops the replica if there is none.
func start(t *testing.T, cfg server.Config) error {
	t.Helper()
	cfg.Listen, cfg.Logger = "127.0.0.1:0", slog.New(slog.DiscardHandler)
	s, err := server.Start(t.Context(), cfg)
	if err == nil {
		assert.NoError(t, s.Stop(t.Context()))
	}
	return err
}
