package connect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/go-sql-driver/mysql"
)

// A Number identifies an error of MySQL or MariaDB.
type Number uint16

// The errors that the store acts on.
const (
	BadDatabase      Number = 1049
	DuplicateColumn  Number = 1060
	DuplicateKey     Number = 1062
	TableDenied      Number = 1142
	NoSuchTable      Number = 1146
	UnknownVariable  Number = 1193
	LockWaitTimeout  Number = 1205
	Deadlock         Number = 1213
	UnsignedOverflow Number = 1690
	CheckMySQL       Number = 3819
	CheckMariaDB     Number = 4025
)

// transient holds the errors by which a server says that it can't serve just now.
var transient = map[Number]bool{
	1040: true, // too many connections
	1045: true, // access denied, as during a change of password
	1053: true, // shutting down
	1105: true, // Vitess has no healthy tablet
	1203: true, // too many connections for this user; Vitess is overloaded
	1226: true, // the user's resource limit
	1290: true, // read-only
	1317: true, // query killed; Vitess aborted the transaction
	1792: true, // read-only transaction
	1836: true, // read-only mode
	1927: true, // connection killed (MariaDB)
	2002: true, // a Vitess tablet can't reach MySQL by its socket
	2003: true, // or over TCP
	2006: true, // or found it gone
	2013: true, // or lost it in mid-query
	3024: true, // statement timeout
	4031: true, // closed for inactivity
}

// ErrorNumber returns the number of the server's error in err's chain, or 0 if there is none.
func ErrorNumber(err error) Number {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return Number(e.Number)
	}
	return 0
}

// TooManyConnections reports whether the server, or the user's quota, has no room for another connection.
func (n Number) TooManyConnections() bool { return n == 1040 || n == 1203 || n == 1226 }

// An unreachableError is any failure to open a connection.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// Unavailable reports whether err says that the database can't be reached, or can't serve just
// now. Any other error is the fault of a statement, or of the code that sent it.
func Unavailable(err error) bool {
	if _, ok := errors.AsType[unreachableError](err); ok {
		return true
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	return transient[ErrorNumber(err)] || slices.ContainsFunc(brokenConnection, func(target error) bool { return errors.Is(err, target) })
}

// brokenConnection holds the errors by which the driver and database/sql say that a connection has ended.
// ErrTxDone is among them, because database/sql rolls a transaction back when its context ends.
var brokenConnection = []error{
	ErrReadOnly, driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, context.Canceled, context.DeadlineExceeded, io.EOF, io.ErrUnexpectedEOF,
	mysql.ErrInvalidConn, mysql.ErrMalformPkt, mysql.ErrPktSync, mysql.ErrPktSyncMul, mysql.ErrBusyBuffer,
}
