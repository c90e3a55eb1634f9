// Package relay delivers the changes of all events to a webhook, at least once, and in order for each reservation.
package relay

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/wait"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const (
	// senders is how many messages may be in flight. A reservation's messages all go through one sender, in order.
	senders  = 8
	pageSize = 200
	// idlePause is the wait after a page that had nothing.
	idlePause             = 500 * time.Millisecond
	firstRetry, lastRetry = 250 * time.Millisecond, 30 * time.Second
)

// A Relay delivers one consumer's changes to a webhook.
type Relay struct {
	Client   *client.Client
	Consumer string
	Webhook  *Webhook
	Log      *slog.Logger
}

// Run relays until ctx ends, or the service refuses the consumer. It keeps nothing itself: a page is acknowledged only
// once all of it is delivered, so after a crash the service gives that page again.
func (r *Relay) Run(ctx context.Context) error {
	request := &stockshardv1.PullChangesRequest{Consumer: r.Consumer, PageSize: pageSize}
	for {
		page, err := r.pull(ctx, request)
		if err == nil {
			err = r.deliverPage(ctx, page)
		}
		if err != nil {
			return err
		}
		if page.GetAck() == request.GetAck() && !wait.For(ctx, idlePause) {
			return ctx.Err()
		}
		request.Ack = page.GetAck()
	}
}

func (r *Relay) pull(ctx context.Context, request *stockshardv1.PullChangesRequest) (page *stockshardv1.PullChangesResponse, err error) {
	ended := r.retry(ctx, "could not pull changes", func() error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if page, err = r.Client.PullChanges(ctx, request); isFinal(err) {
			return nil
		}
		return err
	})
	return page, cmp.Or(ended, err)
}

// isFinal reports whether no retry can help, because the consumer's name or credentials are wrong.
func isFinal(err error) bool {
	return errors.Is(err, client.ErrInvalidField) || errors.Is(err, client.ErrUnauthenticated) || errors.Is(err, client.ErrPermissionDenied)
}

// deliverPage tells of lost changes first, because the receiver must catch up before it takes the changes that follow.
func (r *Relay) deliverPage(ctx context.Context, page *stockshardv1.PullChangesResponse) error {
	var lost []message
	for _, eventID := range page.GetLostEventIds() {
		lost = append(lost, lossMessage(eventID, page.GetAck()))
	}
	if err := r.deliver(ctx, lost); err != nil {
		return err
	}

	var queues [senders][]message
	for _, change := range page.GetChanges() {
		m, err := changeMessage(change)
		if err != nil {
			return err
		}
		i := crc32.ChecksumIEEE([]byte(change.GetReservation().GetReservationId())) % senders
		queues[i] = append(queues[i], m)
	}
	var group errgroup.Group
	for _, queue := range queues {
		group.Go(func() error { return r.deliver(ctx, queue) })
	}
	return group.Wait()
}

func (r *Relay) deliver(ctx context.Context, messages []message) error {
	for _, m := range messages {
		if err := r.retry(ctx, "could not deliver "+m.id, func() error { return r.Webhook.send(ctx, m) }); err != nil {
			return err
		}
	}
	return nil
}

// retry returns nil once try has succeeded, or the error of ctx. It never gives up, since that would lose a change.
func (r *Relay) retry(ctx context.Context, failure string, try func() error) error {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		err := try()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		r.Log.WarnContext(ctx, failure, "error", err, "retry_in", pause)
		if !wait.For(ctx, pause) {
			return ctx.Err()
		}
	}
}
