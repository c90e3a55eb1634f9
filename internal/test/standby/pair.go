//go:build unix

// Package standby runs a real primary with a semi-synchronous standby, behind one loopback
// address that stands for a DNS name or a virtual IP, and fails over between them.
//
// It does what a failover manager would, on any server that [localdb] can start. The primary
// commits durably, and shows no commit until the standby has received it.
package standby

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// A Pair is a primary and its standby. Addr, DSN, Primary and Standby may be called at any
// time. The other methods change the pair, and must be called one at a time.
type Pair struct {
	address *address
	dialect *dialect

	mu               sync.Mutex // guards the roles, and each node's server
	primary, standby *node

	// protected is set while the standby has received every commit that a client can have seen.
	protected bool
	// lost is set from the loss of a primary until it has rejoined.
	lost *loss
}

// Start starts both servers in folders under dir, with any extra mysqld flags. It returns once
// the primary is writable and the standby follows it. log, which may be nil, receives progress.
func Start(ctx context.Context, dir string, log io.Writer, flags ...string) (*Pair, error) {
	address, err := listen()
	if err != nil {
		return nil, err
	}
	p := &Pair{address: address, primary: newNode(dir, 1, log, flags), standby: newNode(dir, 2, log, flags)}
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start a primary and its standby: %w", err), p.Close())
	}
	return p, nil
}

func (p *Pair) start(ctx context.Context) (err error) {
	if err := p.launch(ctx, p.primary); err != nil {
		return err
	}
	p.dialect, err = dialectOf(ctx, p.primary)
	if err != nil {
		return err
	}
	if err := p.primary.exec(ctx, p.dialect.install...); err != nil {
		return err
	}
	if err := p.rebuild(ctx); err != nil {
		return err
	}
	if err := p.follow(ctx); err != nil {
		return err
	}
	if err := p.protect(ctx); err != nil {
		return err
	}
	_, err = p.open(ctx)
	return err
}

// launch gives n a new server, on whatever its folder holds.
func (p *Pair) launch(ctx context.Context, n *node) error {
	server, err := localdb.Start(ctx, n.options)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	n.server = server
	return nil
}

// Close kills both servers, which leaves their data as it is. It reports one that had died by itself.
func (p *Pair) Close() error {
	p.address.close()
	return errors.Join(p.primary.close(), p.standby.close())
}

// Addr returns the host and port at which new connections reach the current primary.
func (p *Pair) Addr() string { return p.address.listener.Addr().String() }

// DSN returns the go-sql-driver address of a database at Addr, with every privilege. It does not
// create the database. On MariaDB, those privileges include writing to a read-only server.
func (p *Pair) DSN(database string) string {
	cfg := configOf(p.Primary())
	cfg.Addr, cfg.DBName = p.Addr(), database
	return cfg.FormatDSN()
}

// Primary returns the server that was promoted last.
func (p *Pair) Primary() *localdb.Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.primary.server
}

// Standby returns the other server. After the loss of a primary it is down until Rejoin, which
// may replace it with a new one.
func (p *Pair) Standby() *localdb.Server {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.standby.server
}
