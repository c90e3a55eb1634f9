//go:build unix

package standby

import (
	"context"
	"fmt"
	"net"
	"time"
)

const pollInterval = 10 * time.Millisecond

// Lag stops the standby from applying changes, until Rejoin or a failover. It still receives and
// acknowledges them, so its data grows stale but a failover loses nothing.
func (p *Pair) Lag(ctx context.Context) error {
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	return p.standby.exec(ctx, "STOP REPLICA SQL_THREAD")
}

// Disconnect cuts the standby off until Rejoin, and lets the primary commit without it, as after a
// semi-sync timeout. A failover then loses exactly what was committed since.
func (p *Pair) Disconnect(ctx context.Context) error {
	p.protected = false
	if err := p.primary.exec(ctx, p.dialect.stopWaiting); err != nil {
		return err
	}
	if err := p.standby.exec(ctx, "START REPLICA SQL_THREAD"); err != nil {
		return err
	}
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	return p.standby.exec(ctx, "STOP REPLICA IO_THREAD")
}

// follow has the standby replicate from the primary.
func (p *Pair) follow(ctx context.Context) error {
	cfg := configOf(p.primary.server)
	host, port, err := net.SplitHostPort(cfg.Addr)
	if err != nil {
		return err
	}
	return p.standby.exec(ctx,
		"STOP REPLICA", "RESET REPLICA ALL", p.dialect.readOnly, p.dialect.stopWaiting,
		// A standby's own flushes protect nothing here, and would slow the primary's.
		"SET GLOBAL sync_binlog = 0, GLOBAL innodb_flush_log_at_trx_commit = 2",
		p.dialect.acknowledge,
		fmt.Sprintf(p.dialect.changeSource, host, port, cfg.User, cfg.Passwd),
		"START REPLICA",
	)
}

// protect makes commits wait for the standby, and returns once the standby has received all earlier
// commits too.
func (p *Pair) protect(ctx context.Context) error {
	if err := p.primary.exec(ctx, p.dialect.wait); err != nil {
		return err
	}
	position, err := p.primary.value(ctx, p.dialect.executed)
	if err != nil {
		return err
	}
	before, err := p.semiSyncStatus(ctx, "yes_tx")
	if err != nil {
		return err
	}
	err = p.await(ctx, "the standby to receive "+position, func() (bool, error) {
		if clients, err := p.semiSyncStatus(ctx, "clients"); err != nil || clients == "0" {
			return false, err
		}
		// A busy standby may take long to apply everything. But the log is sent in order, so once it has
		// acknowledged a new commit, it has received all earlier ones.
		if acknowledged, err := p.semiSyncStatus(ctx, "yes_tx"); err != nil || acknowledged != before {
			return true, err
		}
		return p.hasApplied(ctx, position)
	})
	p.protected = err == nil
	return err
}

// semiSyncStatus reads one of the primary's counters, by the part of its name that all flavors share.
func (p *Pair) semiSyncStatus(ctx context.Context, suffix string) (string, error) {
	status, err := p.primary.row(ctx, "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%_"+suffix+"'")
	return status["Value"], err
}

// catchUp waits until the standby has applied all that the primary has committed by now.
func (p *Pair) catchUp(ctx context.Context) error {
	position, err := p.primary.value(ctx, p.dialect.executed)
	if err != nil {
		return err
	}
	return p.awaitApplied(ctx, position)
}

func (p *Pair) awaitApplied(ctx context.Context, position string) error {
	return p.await(ctx, "the standby to apply "+position, func() (bool, error) { return p.hasApplied(ctx, position) })
}

func (p *Pair) hasApplied(ctx context.Context, position string) (bool, error) {
	timedOut, err := p.standby.value(ctx, p.dialect.awaitApplied, position)
	return timedOut == "0", err
}

// await polls until done returns true. It gives up if replication has stopped with an error.
func (p *Pair) await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		ok, err := done()
		if err == nil && ok {
			return nil
		}
		if err == nil {
			err = p.checkReplication(ctx)
		}
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		time.Sleep(pollInterval) // the next query notices if ctx has ended
	}
}

func (p *Pair) checkReplication(ctx context.Context) error {
	const erFatalReadingBinlog, erFatalFromSource = "1236", "13114"
	status, err := p.standby.row(ctx, "SHOW REPLICA STATUS")
	switch number := status["Last_IO_Errno"]; {
	case err != nil:
		return err
	case status["Last_SQL_Error"] != "":
		return fmt.Errorf("the standby cannot apply a change: %s", status["Last_SQL_Error"])
	case number == erFatalReadingBinlog || number == erFatalFromSource:
		return fmt.Errorf("the standby cannot read the primary's log: %s", status["Last_IO_Error"])
	default:
		return nil
	}
}
