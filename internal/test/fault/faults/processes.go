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

func (in *Injector) anyReplica() *cluster.Replica {
	return in.cluster.Replicas[in.rand.IntN(len(in.cluster.Replicas))]
}

func (in *Injector) killReplica(ctx context.Context) (string, error) {
	r := in.anyReplica()
	if err := r.Kill(); err != nil {
		return r.Name, err
	}
	in.linger(ctx, 500*time.Millisecond)
	return r.Name, r.Start(ctx)
}

// restartAll replaces each replica in turn. A client that retries must lose no call.
func (in *Injector) restartAll(ctx context.Context) (string, error) {
	before := in.meter.Retrying()
	for _, r := range in.cluster.Replicas {
		if err := r.Stop(); err != nil {
			return "", err
		}
		answered := in.meter.Retrying().Answered
		err := cluster.Await(ctx, "an answer without "+r.Name, func() (bool, error) {
			return in.meter.Retrying().Answered > answered, nil
		})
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

func (in *Injector) killMySQL(ctx context.Context) (string, error) {
	detail := fmt.Sprintf("process %d", in.cluster.MySQL.Primary().Pid())
	return detail, in.cluster.MySQL.CrashAndRestart(ctx)
}

// freezeMySQL lasts until calls have given up, with their statements still to be run.
func (in *Injector) freezeMySQL(ctx context.Context) (string, error) {
	before := in.meter.TimedOut()
	err := whileFrozen(in.cluster.MySQL.Primary().Pid(), func() error {
		defer in.linger(ctx, 1500*time.Millisecond)
		return cluster.Await(ctx, "a call to time out", func() (bool, error) { return in.meter.TimedOut() > before, nil })
	})
	return fmt.Sprintf("%d calls timed out", in.meter.TimedOut()-before), err
}

// whileFrozen calls f while one of the cluster's processes is stopped.
func whileFrozen(pid int, f func() error) error {
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(f(), syscall.Kill(pid, syscall.SIGCONT))
}
