//go:build unix

package standby

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Switchover is a planned failover. The old primary stays up and keeps its connections, but is
// read-only, and becomes the standby. Like the other failovers, it returns the time of the
// promotion: from then on, a new connection to Addr can commit.
func (p *Pair) Switchover(ctx context.Context) (promoted time.Time, err error) {
	if !p.protected {
		return time.Time{}, errors.New("cannot switch over to a standby that has not rejoined")
	}
	if err := p.standby.exec(ctx, "START REPLICA SQL_THREAD"); err != nil {
		return time.Time{}, err
	}
	if err := p.primary.exec(ctx, p.dialect.readOnly); err != nil {
		return time.Time{}, err
	}
	if err := p.catchUp(ctx); err != nil {
		return time.Time{}, err
	}
	if err := p.swapRoles(ctx); err != nil {
		return time.Time{}, err
	}
	if err := p.follow(ctx); err != nil {
		return time.Time{}, err
	}
	if err := p.protect(ctx); err != nil {
		return time.Time{}, err
	}
	return p.open(ctx)
}

// KillAndPromote kills the primary, which closes its connections, and promotes the standby. The
// new primary commits without a standby until Rejoin.
func (p *Pair) KillAndPromote(ctx context.Context) (promoted time.Time, err error) {
	if p.lost != nil {
		return time.Time{}, errors.New("cannot promote a standby that has not rejoined")
	}
	p.primary.server.Kill()
	lost, err := p.drainStandby(ctx)
	if err != nil {
		return time.Time{}, fmt.Errorf("apply what the standby received: %w", err)
	}
	if err := p.swapRoles(ctx); err != nil {
		return time.Time{}, err
	}
	p.lost = lost
	return p.open(ctx)
}

// VanishAndPromote is KillAndPromote for a primary whose machine has lost power. Its connections,
// and those that are attempted before the promotion, stay silent until the client closes them.
func (p *Pair) VanishAndPromote(ctx context.Context) (promoted time.Time, err error) {
	p.address.silence()
	return p.KillAndPromote(ctx)
}

// drainStandby applies all that the standby has received from a dead primary.
func (p *Pair) drainStandby(ctx context.Context) (*loss, error) {
	// The order matters, as MariaDB discards its relay log if it starts with both threads stopped.
	if err := p.standby.exec(ctx, "START REPLICA SQL_THREAD", "STOP REPLICA IO_THREAD"); err != nil {
		return nil, err
	}
	status, err := p.standby.row(ctx, "SHOW REPLICA STATUS")
	if err != nil {
		return nil, err
	}
	if err := p.awaitApplied(ctx, status[p.dialect.receivedColumn]); err != nil {
		return nil, err
	}
	kept, err := p.standby.value(ctx, p.dialect.executed)
	return &loss{protected: p.protected, kept: kept, file: status[p.dialect.fileColumn], offset: status[p.dialect.offsetColumn]}, err
}

// swapRoles makes the standby a primary that is durable, but still read-only.
func (p *Pair) swapRoles(ctx context.Context) error {
	err := p.standby.exec(ctx, "STOP REPLICA", "RESET REPLICA ALL",
		"SET GLOBAL sync_binlog = 1, GLOBAL innodb_flush_log_at_trx_commit = 1", "FLUSH ENGINE LOGS")
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.primary, p.standby, p.protected = p.standby, p.primary, false
	return nil
}

// open makes the primary writable, and sends new connections to it.
func (p *Pair) open(ctx context.Context) (time.Time, error) {
	if err := p.primary.exec(ctx, "SET GLOBAL read_only = OFF"); err != nil {
		return time.Time{}, err
	}
	p.address.moveTo(p.primary.server.Addr())
	return time.Now(), nil
}
