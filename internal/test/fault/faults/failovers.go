//go:build unix

package faults

import (
	"context"
	"fmt"
	"time"
)

func (in *Injector) switchOver(ctx context.Context) (string, error) {
	return in.failOver(ctx, in.cluster.MySQL.Switchover)
}

func (in *Injector) killPrimary(ctx context.Context) (string, error) {
	return in.failOver(ctx, in.cluster.MySQL.KillAndPromote)
}

func (in *Injector) vanishPrimary(ctx context.Context) (string, error) {
	return in.failOver(ctx, in.cluster.MySQL.VanishAndPromote)
}

// failOver times the return of sales after a promotion. Sales then go on while the old primary rejoins.
func (in *Injector) failOver(ctx context.Context, promote func(context.Context) (time.Time, error)) (string, error) {
	began := time.Now()
	promoted, err := promote(ctx)
	if err != nil {
		return "", err
	}
	in.resumed, err = in.probe.AwaitSales(ctx, promoted)
	detail := fmt.Sprintf("promoted in %.2fs, and selling %.2fs later", promoted.Sub(began).Seconds(), in.resumed.Seconds())
	if err != nil {
		return detail, err
	}
	return detail, in.cluster.MySQL.Rejoin(ctx)
}
