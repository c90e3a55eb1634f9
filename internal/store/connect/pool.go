package connect

import (
	"cmp"
	"database/sql"
	"errors"
	"time"

	gormmysql "gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

const (
	// maxIdleTime closes an idle connection well before the server's wait_timeout would.
	maxIdleTime = 10 * time.Second
	// ioTimeout bounds the calls that take no context, such as database/sql's COMMIT.
	ioTimeout = time.Minute
)

// DefaultConnections is the total of a replica's pools. It lets four replicas share a server that
// has MySQL's default limit.
const DefaultConnections = 32

// A Pool is one set of connections, which can be used through gorm or directly.
type Pool struct {
	Name string
	ORM  *gorm.DB
	DB   *sql.DB
}

// OpenPool returns a pool of up to size connections.
func (d Database) OpenPool(name string, size int, session Session) (Pool, error) {
	d.cfg = d.cfg.Clone()
	d.cfg.ReadTimeout, d.cfg.WriteTimeout = cmp.Or(d.cfg.ReadTimeout, ioTimeout), cmp.Or(d.cfg.WriteTimeout, ioTimeout)
	db, err := d.Open(session)
	if err != nil {
		return Pool{}, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(maxIdleTime)
	orm, err := gorm.Open(
		gormmysql.New(gormmysql.Config{Conn: db, SkipInitializeWithVersion: true}),
		&gorm.Config{SkipDefaultTransaction: true, DisableAutomaticPing: true, Logger: logger.Discard},
	)
	if err != nil {
		return Pool{}, errors.Join(err, db.Close())
	}
	return Pool{Name: name, ORM: orm, DB: db}, nil
}

// Size returns how many connections the pool may open.
func (p Pool) Size() int { return p.DB.Stats().MaxOpenConnections }
