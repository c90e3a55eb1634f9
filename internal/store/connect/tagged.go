package connect

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/stockshard/stockshard/internal/store/tag"
)

// A taggedConn puts the context's tag in front of each statement. Doing that here also
// covers the statements that gorm and database/sql write.
type taggedConn struct{ driverConn }

func (c taggedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	return c.driverConn.ExecContext(ctx, tag.From(ctx).Prefix(query), args)
}

func (c taggedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.driverConn.QueryContext(ctx, tag.From(ctx).Prefix(query), args)
}

func (c taggedConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	return c.driverConn.PrepareContext(ctx, tag.From(ctx).Prefix(query))
}

func (c taggedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if options != (driver.TxOptions{}) {
		return nil, errors.New("a transaction takes its options from its connection's session")
	}
	tx := taggedTx{conn: c, tag: tag.From(ctx)}
	if _, err := c.ExecContext(tx.tag.Begin().On(ctx), "START TRANSACTION", nil); err != nil {
		return nil, err
	}
	return tx, nil
}

// A taggedTx replaces the driver's transaction, whose COMMIT and ROLLBACK can't carry a tag.
type taggedTx struct {
	conn taggedConn
	tag  tag.Tag
}

func (tx taggedTx) Commit() error   { return tx.end(tx.tag.Commit(), "COMMIT") }
func (tx taggedTx) Rollback() error { return tx.end(tx.tag.Rollback(), "ROLLBACK") }

func (tx taggedTx) end(t tag.Tag, statement string) error {
	_, err := tx.conn.ExecContext(t.On(context.Background()), statement, nil)
	return err
}
