package connect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// errBadDSN replaces the parsers' own errors, which quote their input and so its password.
var errBadDSN = errors.New("the DSN is malformed: write USER:PASSWORD@tcp(HOST:PORT)/DATABASE, " +
	"or mysql://USER:PASSWORD@HOST:PORT/DATABASE with special characters percent-encoded, and check its ?options")

// unsafeVariable matches the variables that a DSN must not set, apart from those that each session
// overrides. A row limit, for example, would hide stock and so cause a false SOLD_OUT.
var unsafeVariable = regexp.MustCompile(`(?i)\b(sql_select_limit|timestamp|completion_type|unique_checks|check_constraint_checks)\b`)

// connectTimeout bounds a login, unless the DSN has a timeout of its own.
const connectTimeout = 10 * time.Second

// parseDSN reads a go-sql-driver DSN or a mysql:// URL, and overrides every option
// that the store's correctness depends on.
func parseDSN(dsn string) (*mysql.Config, error) {
	if dsn == "" {
		return nil, errors.New("no DSN was given")
	}
	cfg, err := readDSN(dsn)
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, cfg.Net) {
		return nil, errBadDSN
	}
	if cfg.DBName == "" {
		return nil, errors.New("the DSN names no database: end it with /DATABASE")
	}
	cfg.InterpolateParams, cfg.MultiStatements, cfg.RejectReadOnly = true, true, true
	cfg.ClientFoundRows, cfg.ColumnsWithAlias = false, false
	cfg.ParseTime, cfg.Loc = true, time.UTC
	cfg.CheckConnLiveness = true
	maps.DeleteFunc(cfg.Params, func(name, _ string) bool { return unsafeVariable.MatchString(name) })
	cfg.Timeout = cmp.Or(cfg.Timeout, connectTimeout)
	cfg.Logger = &mysql.NopLogger{} // Every error that it would log is also returned.
	if cfg.Apply(mysql.Charset("utf8mb4", ""), mysql.TimeTruncate(0), mysql.TinyInt1IsBool(false)) != nil {
		return nil, errBadDSN
	}
	return cfg, nil
}

func readDSN(dsn string) (cfg *mysql.Config, err error) {
	defer func() {
		if recover() != nil { // The driver panics on options that it has retired.
			cfg, err = nil, errBadDSN
		}
	}()
	if !strings.HasPrefix(dsn, "mysql://") {
		if strings.LastIndex(dsn, "@") > strings.LastIndex(dsn, "/") {
			return nil, errBadDSN // The end of a password would be read as the database's name.
		}
		return mysql.ParseDSN(dsn)
	}
	u, err := url.Parse(dsn)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errBadDSN // An unescaped password would be read as something else.
	}
	if strings.HasSuffix(u.Host, "]") {
		u.Host += ":3306" // Without a port, the driver would put an IPv6 address in brackets again.
	}
	options := strings.ReplaceAll(u.RawQuery, "/", "%2F")
	cfg, err = mysql.ParseDSN(fmt.Sprintf("tcp(%s)/%s?%s", u.Host, url.PathEscape(strings.TrimPrefix(u.Path, "/")), options))
	if err != nil {
		return nil, err
	}
	cfg.User = u.User.Username()
	cfg.Passwd, _ = u.User.Password()
	return cfg, nil
}
