package connect

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/go-sql-driver/mysql"
	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// DefaultConnections is the size of all of a replica's pools together. It lets four replicas
// share a server with MySQL's default limit.
const DefaultConnections = 32

const (
	// maxIdleTime closes an idle connection well before the server's wait_timeout would.
	maxIdleTime = 10 * time.Second
	// maxLifetime makes even a busy connection log in again, with whatever credentials are current.
	maxLifetime = 5 * time.Minute
	// ioTimeout bounds the waits that no context can end, such as a COMMIT through database/sql.
	ioTimeout = time.Minute
)

// A Pool is one set of connections, seen through gorm and directly.
type Pool struct {
	Name string
	ORM  *gorm.DB
	DB   *sql.DB
}

// OpenPool returns a pool of up to size connections, which only ever use the primary.
func (d Database) OpenPool(name string, size int, session Session) (Pool, error) {
	db := sql.OpenDB(connector(func(ctx context.Context) (driverConn, error) {
		if d.Vitess { // vtgate follows each shard's primary itself.
			return d.connect(ctx, session, boundIO)
		}
		return d.connectToPrimary(ctx, session)
	}))
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(maxIdleTime)
	db.SetConnMaxLifetime(maxLifetime)
	orm, err := gorm.Open(
		gormmysql.New(gormmysql.Config{Conn: db, SkipInitializeWithVersion: true}),
		&gorm.Config{SkipDefaultTransaction: true, DisableAutomaticPing: true, Logger: logger.Discard},
	)
	if err != nil {
		return Pool{}, errors.Join(err, db.Close())
	}
	return Pool{Name: name, ORM: orm, DB: db}, nil
}

func boundIO(cfg *mysql.Config) {
	cfg.ReadTimeout, cfg.WriteTimeout = cmp.Or(cfg.ReadTimeout, ioTimeout), cmp.Or(cfg.WriteTimeout, ioTimeout)
}

// Size returns how many connections the pool may open.
func (p Pool) Size() int { return p.DB.Stats().MaxOpenConnections }
