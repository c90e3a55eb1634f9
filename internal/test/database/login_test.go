package database_test

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/server"
)

func testPasswordFile(c *harness.Cluster, db mysqld) {
	dsn, file := newUser(c, db, "rotating", "old p@ss/word", ""), certtest.File(c.T, "\uFEFFold p@ss/word\r\n")
	r := c.Replica(harness.WithoutLog, func(cfg *server.Config) { cfg.DSN, cfg.DatabasePasswordFile = dsn, file })
	r.Apply(harness.Plenty)
	r.MustBuy("before", "t=1")

	c.Exec("ALTER USER rotating IDENTIFIED BY 'new'")
	r.AwaitHealth("NOT_SERVING")
	certtest.Write(c.T, file, "new\n")
	r.AwaitHealth("SERVING")
	r.MustBuy("after", "t=1")
}

func testDSNFile(c *harness.Cluster, db mysqld) {
	file := certtest.File(c.T, withPassword(newUser(c, db, "blue", "one", ""), "one")+"\n")
	r := c.Replica(harness.WithoutLog, func(cfg *server.Config) { cfg.DSN, cfg.DSNFile = "", file })
	r.Apply(harness.Plenty)

	certtest.Write(c.T, file, withPassword(newUser(c, db, "green", "two", ""), "two"))
	c.Exec("DROP USER blue")
	for _, id := range c.Column("SELECT id FROM information_schema.processlist WHERE user = 'blue'") {
		_, _ = c.DB.Exec("KILL " + id) // It may have ended by itself.
	}
	harness.Await(c.T, "a sale as the new user", func() bool { return r.Buy("o", "ann", "t=1") == "OK" })
}

func testLostGrant(c *harness.Cluster, db mysqld) {
	dsn := withPassword(newUser(c, db, "demoted", "secret", ""), "secret")
	r := c.Replica(harness.WithoutLog, func(cfg *server.Config) { cfg.DSN = dsn })
	r.AwaitHealth("SERVING")
	c.Exec("REVOKE UPDATE ON " + c.Column("SELECT DATABASE()")[0] + ".* FROM demoted")
	r.AwaitHealth("NOT_SERVING")
}

func testTLS(c *harness.Cluster, db mysqld) {
	t, stranger := c.T, certtest.NewCA(c.T)
	dsn, client := withPassword(newUser(c, db, "certified", "secret", "REQUIRE SUBJECT '/CN=shop'"), "secret"), db.ca.Issue("shop")
	good := server.Config{DSN: dsn, DatabaseCA: db.ca.CertFile, DatabaseCert: client.CertFile, DatabaseKey: client.KeyFile}
	with := func(change func(*server.Config)) error {
		cfg := good
		change(&cfg)
		return start(t, cfg)
	}
	require.NoError(t, with(func(cfg *server.Config) { cfg.DatabaseServerName = "db.test" }))
	require.ErrorContains(t, with(func(cfg *server.Config) { cfg.DatabaseServerName = "other.test" }), "not other.test")
	require.ErrorContains(t, with(func(cfg *server.Config) { cfg.DatabaseCA = stranger.CertFile }), "unknown authority")
	require.ErrorContains(t, with(func(cfg *server.Config) { cfg.DatabaseCert, cfg.DatabaseKey = "", "" }), "Access denied")

	r := c.Replica(harness.WithoutLog, func(cfg *server.Config) {
		cfg.DSN, cfg.DatabaseCA, cfg.DatabaseCert, cfg.DatabaseKey = dsn, good.DatabaseCA, good.DatabaseCert, good.DatabaseKey
	})
	r.Apply(harness.Plenty)
	r.MustBuy("before", "t=1")
	c.Exec("ALTER USER certified REQUIRE SUBJECT '/CN=renewed'")
	r.AwaitHealth("NOT_SERVING")
	renewed := db.ca.Issue("renewed")
	certtest.Write(t, client.CertFile, renewed.CertPEM)
	certtest.Write(t, client.KeyFile, renewed.KeyPEM)
	r.AwaitHealth("SERVING")
}

func testWaiting(c *harness.Cluster, db mysqld) {
	t, dsn := c.T, db.DSN("later")
	proxy := dbtest.NewProxy(t, dsn)
	down := proxy.Drop(t, dbtest.Every(), dbtest.DropQuery)
	require.ErrorContains(t, start(t, server.Config{DSN: proxy.DSN(), WaitForDatabase: time.Millisecond}), "not ready within 1ms")
	require.ErrorContains(t, start(t, server.Config{DSN: "nonsense", WaitForDatabase: time.Hour}), "malformed")

	started := harness.Go(func() error { return start(t, server.Config{DSN: proxy.DSN(), WaitForDatabase: harness.Patience}) })
	down.Await(down.Count() + 1)
	c.Exec("CREATE DATABASE later")
	checks := proxy.Record(t, dbtest.Every(tag.Doctor))
	down.Release()
	checks.Await(6) // It has found that there is no schema, and has tried again.
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	require.NoError(t, harness.Receive(t, started))
}
