package purchase

import (
	"context"
	"slices"

	"github.com/stockshard/stockshard/internal/sale"
)

// putQueueFirst reads the queued orders that could be served now, and puts them before the batch's
// own commands. If there are none, and the batch only asks for the queue to be served, it answers
// that call and leaves the attempt with no commands.
func (a *attempt) putQueueFirst(ctx context.Context) (err error) {
	if a.front, err = a.readFront(ctx); err != nil {
		return err
	}
	a.commands = slices.Concat(a.front.Commands, a.commands)
	if len(a.commands) == 1 && a.commands[0] == (sale.ServeQueue{}) {
		a.batch.Calls[0].Settle(sale.Outcome{})
		a.commands = nil
	}
	return nil
}

func (a *attempt) readFront(ctx context.Context) (*sale.QueueFront, error) {
	snapshot, err := a.store.ReadQueue(ctx, a.event)
	if err != nil {
		return nil, err
	}
	if err := a.checkSettings(ctx, snapshot); err != nil {
		return nil, err
	}
	if len(snapshot.Queue) == 0 {
		return &sale.QueueFront{}, nil
	}
	return a.store.ReadQueueFront(ctx, a.event.ID, sale.PlanFront(a.event, snapshot))
}
