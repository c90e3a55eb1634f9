//go:build unix

package standby

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A loss says how much of a lost primary's history its successor has.
type loss struct {
	// protected is set if the lost primary had committed nothing that its standby lacked.
	protected bool
	// kept is the successor's GTID position at its promotion.
	kept string
	// file and offset are how far the successor had read the lost primary's binary log.
	file, offset string
}

// Rejoin makes the standby sound again after any failover, Lag or Disconnect. It returns once
// commits wait for the standby, and a failover would lose nothing.
//
// If a lost primary had committed what its successor lacks, it is rebuilt from a copy of the
// successor, which is frozen while the copy is made.
func (p *Pair) Rejoin(ctx context.Context) error {
	if p.lost != nil {
		if err := p.revive(ctx); err != nil {
			return fmt.Errorf("bring back the lost primary: %w", err)
		}
		p.lost = nil
	}
	if err := p.follow(ctx); err != nil {
		return err
	}
	return p.protect(ctx)
}

// CrashAndRestart kills the primary and starts it again, with no failover.
func (p *Pair) CrashAndRestart(ctx context.Context) error {
	p.primary.server.Kill()
	if err := p.primary.restart(ctx); err != nil {
		return err
	}
	if err := p.Rejoin(ctx); err != nil {
		return err
	}
	_, err := p.open(ctx)
	return err
}

// revive starts the lost primary with no transaction that its successor lacks.
func (p *Pair) revive(ctx context.Context) error {
	if !p.lost.protected {
		return p.rebuild(ctx)
	}
	if err := p.lost.trimLog(p.standby.dataDir()); err != nil {
		return err
	}
	if err := p.standby.restart(ctx); err != nil {
		return err
	}
	ahead, err := p.standby.value(ctx, p.dialect.isAhead, p.lost.kept)
	if err != nil || ahead == "0" {
		return err
	}
	return p.rebuild(ctx)
}

// trimLog cuts from a dead primary's binary log what its standby never received. Those
// transactions were still waiting to commit, so crash recovery now rolls them back. That is far
// quicker than a rebuild.
func (l *loss) trimLog(dataDir string) error {
	index, err := os.ReadFile(filepath.Join(dataDir, "binlog.index"))
	if err != nil {
		return err
	}
	if l.file == "" || !strings.HasSuffix(string(index), l.file+"\n") {
		return nil // The log had just moved to a new file. If that holds a transaction, the server is rebuilt.
	}
	size, err := strconv.ParseInt(l.offset, 10, 64)
	if err != nil {
		return err
	}
	return os.Truncate(filepath.Join(dataDir, l.file), size)
}

// rebuild replaces the standby with a server that starts from a copy of the primary's folder.
func (p *Pair) rebuild(ctx context.Context) error {
	if err := p.standby.close(); err != nil {
		return err
	}
	dir := p.standby.options.Dir
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	err := whileFrozen(p.primary.server.Pid(), func() error { return os.CopyFS(dir, os.DirFS(p.primary.options.Dir)) })
	if err != nil {
		return fmt.Errorf("copy the primary: %w", err)
	}
	// This file holds MySQL's UUID, and the copy needs one of its own.
	if err := os.RemoveAll(filepath.Join(p.standby.dataDir(), "auto.cnf")); err != nil {
		return err
	}
	return p.launch(ctx, p.standby)
}

// whileFrozen calls f while a child process is stopped. Its files are then as a crash would leave them.
func whileFrozen(pid int, f func() error) error {
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return err
	}
	// The signal takes a moment to stop every thread.
	_, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
	if err == nil {
		err = f()
	}
	return errors.Join(err, syscall.Kill(pid, syscall.SIGCONT))
}
