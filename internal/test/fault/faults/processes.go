//go:build unix

package faults

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/cluster"
)

func (in *Injector) killReplica(ctx context.Context) (string, error) {
	r := in.cluster.Replicas[in.rand.IntN(len(in.cluster.Replicas))]
	if err := r.Kill(); err != nil {
		return r.Name, err
	}
	in.linger(ctx, 500*time.Millisecond)
	return r.Name, r.Start(ctx)
}

// restartAll replaces each replica in turn, which must cost a client that retries nothing.
func (in *Injector) restartAll(ctx context.Context) (string, error) {
	before := in.meter.Retrying()
	for _, r := range in.cluster.Replicas {
		if err := r.Stop(); err != nil {
			return "", err
		}
		answered := in.meter.Retrying().Answered
		err := cluster.Await(ctx, "an answer without "+r.Name, func() (bool, error) { return in.meter.Retrying().Answered > answered, nil })
		if err := errors.Join(err, r.Start(ctx)); err != nil {
			return "", err
		}
	}
	in.meter.AwaitCalls()
	after := in.meter.Retrying()
	if lost := after.Lost - before.Lost; lost > 0 {
		return "", fmt.Errorf("the client lost %d calls, the last being %s", lost, after.LastLoss)
	}
	return fmt.Sprintf("%d calls of the client, none lost", after.Answered-before.Answered), nil
}

// killMySQL restarts it a second time if need be, as a supervisor would: MySQL 8.4.2 now
// and then fails an assertion of InnoDB's a second after its crash recovery.
func (in *Injector) killMySQL(ctx context.Context) (string, error) {
	const probation = 2 * time.Second
	detail := fmt.Sprintf("process %d", in.cluster.MySQL.Pid())
	in.cluster.MySQL.Kill()
	if err := in.cluster.RestartMySQL(ctx); err != nil {
		return detail, err
	}
	select {
	case <-in.cluster.MySQL.Done():
		return detail + "; it then crashed by itself", in.cluster.RestartMySQL(ctx)
	case <-time.After(probation):
		return detail, nil
	}
}

// freezeMySQL lasts until calls have given up, with their statements still to be run.
func (in *Injector) freezeMySQL(ctx context.Context) (string, error) {
	pid := in.cluster.MySQL.Pid()
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return "", err
	}
	before := in.meter.TimedOut()
	err := cluster.Await(ctx, "a call to time out", func() (bool, error) { return in.meter.TimedOut() > before, nil })
	in.linger(ctx, 1500*time.Millisecond)
	return fmt.Sprintf("%d calls timed out", in.meter.TimedOut()-before), errors.Join(err, syscall.Kill(pid, syscall.SIGCONT))
}
