package connect

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBothFormsOfDSNAreRead(t *testing.T) {
	t.Parallel()
	type target struct{ user, password, net, addr, database string }
	for dsn, want := range map[string]target{
		"ann:secret@tcp(db:3307)/sales":               {"ann", "secret", "tcp", "db:3307", "sales"},
		"ann:p@ss:/?#(w)@tcp(db)/sales?timeout=1s":    {"ann", "p@ss:/?#(w)", "tcp", "db:3306", "sales"},
		"ann@unix(/run/mysql.sock)/sales":             {"ann", "", "unix", "/run/mysql.sock", "sales"},
		"mysql://ann:secret@db/sales":                 {"ann", "secret", "tcp", "db:3306", "sales"},
		"mysql://ann:p%40%2F%3F%23@[::1]:3307/a%2Fb":  {"ann", "p@/?#", "tcp", "[::1]:3307", "a/b"},
		"mysql://ann:secret@[::1]/sales":              {"ann", "secret", "tcp", "[::1]:3306", "sales"},
		"mysql://ann:p@ss@db/sales?loc=Asia/Shanghai": {"ann", "p@ss", "tcp", "db:3306", "sales"},
	} {
		cfg, err := parseDSN(dsn)
		require.NoError(t, err, dsn)
		assert.Equal(t, want, target{cfg.User, cfg.Passwd, cfg.Net, cfg.Addr, cfg.DBName}, dsn)
	}
}

func TestABadDSNIsExplainedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	for advice, dsns := range map[string][]string{
		"no DSN":            {""},
		"names no database": {"ann:secret@tcp(db)/", "mysql://ann:secret@db"},
		"USER:PASSWORD@tcp(HOST:PORT)/DATABASE": {
			"ann:secret@tcp(db)", "ann:secret@db:3306/sales", "ann:secret@tcp(db/sales", "postgres://ann:secret@db/sales",
			"ann:p@/secret@tcp(db)", "ann:x@tcp(db)/sales?strict=secret", "ann:x@tcp(db)/sales?timeout=secret",
			"mysql://ann:secret%@db/sales", "mysql://ann:1/secret@db/sales",
			"mysql://ann:1#secret@db/sales", "mysql://ann:1?secret@db/sales",
		},
	} {
		for _, dsn := range dsns {
			_, err := parseDSN(dsn)
			require.ErrorContains(t, err, advice, dsn)
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

// FuzzDSNKeepsThePassword puts a password, unescaped, in DSNs with and without a
// database. Errors quote the address and the database, so no part of it may end up there.
func FuzzDSNKeepsThePassword(f *testing.F) {
	for _, seed := range []string{
		"secret", "p@ss", "p/ss", "p@/ss", "1/ss", "1?ss", "1#ss", "%zz", "p@tcp(ss)/s?", "p@ss/s?a=", "\xff\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, password string) {
		for _, dsn := range []string{"ann:" + password + "@tcp(db)", "mysql://ann:" + password + "@db"} {
			for _, database := range []string{"", "/", "/sales", "/sales?timeout=1s"} {
				cfg, err := parseDSN(dsn + database)
				if err != nil {
					require.Contains(t, []string{errBadDSN.Error(), "the DSN names no database: end it with /DATABASE"}, err.Error())
					continue
				}
				require.Equal(t, []string{"db:3306", "sales"}, []string{cfg.Addr, cfg.DBName}, dsn+database)
			}
		}

		escaped := url.URL{Scheme: "mysql", User: url.UserPassword("ann", password), Host: "db", Path: "/sales"}
		for _, dsn := range []string{"ann:" + password + "@tcp(db)/sales", escaped.String()} {
			cfg, err := parseDSN(dsn)
			require.NoError(t, err)
			require.Equal(t, password, cfg.Passwd)
		}
	})
}
