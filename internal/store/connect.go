package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// The parsers' own errors quote their input, which holds a password.
var errBadDSN = errors.New("the DSN is malformed: write USER:PASSWORD@tcp(HOST:PORT)/DATABASE, " +
	"or mysql://USER:PASSWORD@HOST:PORT/DATABASE with special characters percent-encoded, and check its ?options")

// unsafeVariable matches what a DSN must not set, beside what each session overrides.
// A row limit, for one, would hide stock and so cause a false SOLD_OUT.
var unsafeVariable = regexp.MustCompile(`(?i)\b(sql_select_limit|timestamp|completion_type|unique_checks|check_constraint_checks)\b`)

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
	cfg.Timeout = cmp.Or(cfg.Timeout, 10*time.Second)
	cfg.Logger = &mysql.NopLogger{} // every error is also returned
	if cfg.Apply(mysql.Charset("utf8mb4", ""), mysql.TimeTruncate(0), mysql.TinyInt1IsBool(false)) != nil {
		return nil, errBadDSN
	}
	return cfg, nil
}

func readDSN(dsn string) (cfg *mysql.Config, err error) {
	defer func() {
		if recover() != nil { // the driver panics on options that it has retired
			cfg, err = nil, errBadDSN
		}
	}()
	if !strings.HasPrefix(dsn, "mysql://") {
		if strings.LastIndex(dsn, "@") > strings.LastIndex(dsn, "/") {
			return nil, errBadDSN // the end of a password would be read as the database
		}
		return mysql.ParseDSN(dsn)
	}
	u, err := url.Parse(dsn)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return nil, errBadDSN // an unescaped password would be read as something else
	}
	if strings.HasSuffix(u.Host, "]") {
		u.Host += ":3306" // the driver would put an IPv6 address in brackets again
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

// Sessions are set up once per connection, which saves a round trip per transaction.
const (
	baseSession = "SET NAMES utf8mb4; SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; "

	// A writer that meets a lock gives its connection back within seconds. One that
	// vanishes in mid-transaction loses its locks after wait_timeout.
	shortSession = baseSession + "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; " +
		"SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = 30"

	// A scan reads one snapshot, locks nothing, and may wait for a slow reader.
	scanSession = baseSession + "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET wait_timeout = 600"

	maxIdleTime = 10 * time.Second // well inside wait_timeout
	// ioTimeout bounds what contexts can't, such as database/sql's COMMIT.
	ioTimeout = time.Minute
)

// A database is what a DSN names.
type database struct {
	cfg    *mysql.Config
	vitess bool
}

// identify finds out what kind of server a DSN names. The database need not exist yet.
func identify(ctx context.Context, dsn string) (d database, err error) {
	if d.cfg, err = parseDSN(dsn); err != nil {
		return d, err
	}
	db, err := d.named("").open(baseSession)
	if err != nil {
		return d, err
	}
	defer db.Close()
	if d.vitess, err = isVitess(ctx, db); err != nil {
		return d, connectError(d.cfg, err)
	}
	if d.vitess {
		_, err = d.shards(ctx, db) // only an operator can create a keyspace
	}
	return d, err
}

// named returns another database of the same server. An empty name selects none.
func (d database) named(name string) database {
	d.cfg = d.cfg.Clone()
	d.cfg.DBName = name
	return d
}

func (d database) openPool(name string, size int, session string) (pool, error) {
	d.cfg = d.cfg.Clone()
	d.cfg.ReadTimeout, d.cfg.WriteTimeout = cmp.Or(d.cfg.ReadTimeout, ioTimeout), cmp.Or(d.cfg.WriteTimeout, ioTimeout)
	db, err := d.open(session)
	if err != nil {
		return pool{}, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(maxIdleTime)
	orm, err := gorm.Open(
		gormmysql.New(gormmysql.Config{Conn: db, SkipInitializeWithVersion: true}),
		&gorm.Config{SkipDefaultTransaction: true, DisableAutomaticPing: true, Logger: logger.Discard},
	)
	if err != nil {
		return pool{}, errors.Join(err, db.Close())
	}
	return pool{name: name, orm: orm, db: db}, nil
}

func (d database) open(session string) (*sql.DB, error) {
	connector, err := mysql.NewConnector(d.cfg)
	if err != nil {
		return nil, errBadDSN
	}
	if d.vitess {
		connector, session = vitessConnector{connector}, vitessSession+session
	}
	return sql.OpenDB(sessionConnector{connector, session, d.cfg.Timeout}), nil
}

// A sessionConnector runs SQL on each new connection.
type sessionConnector struct {
	driver.Connector
	session string
	timeout time.Duration
}

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's timeout covers the dial, but a frozen server stalls the handshake.
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, c.session, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// connectError explains a failure to reach the database to an operator.
func connectError(cfg *mysql.Config, err error) error {
	if errorNumber(err) == erBadDB {
		return fmt.Errorf("database %q does not exist at %s: run `stockshard migrate` with the same DSN", cfg.DBName, cfg.Addr)
	}
	return fmt.Errorf("connect to the database at %s: %w", cfg.Addr, err)
}
