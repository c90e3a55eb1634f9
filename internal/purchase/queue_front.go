package purchase

import (
	"context"
	"maps"
	"slices"

	"github.com/stockshard/stockshard/internal/sale"
)

// putOthersFirst adds the work that must come before a batch's own commands. That is the expiry of the
// overdue holds that would get its orders refused, or else the queued orders that could be served now.
func (a *attempt) putOthersFirst(ctx context.Context, p *part) error {
	expiries, err := a.findExpiries(ctx, p)
	switch {
	case err != nil:
		return err
	case len(expiries) > 0:
		// A batch can't take what it gives back, so its calls are left for the next attempt.
		p.commands, p.calls = expiries, nil
		return nil
	case p.servesQueue():
		return a.putQueueFirst(ctx, p)
	}
	return nil
}

// servesQueue reports whether the attempt begins with the front of the queue.
//
// Two replicas that serve the same queue conflict with each other. So on every second attempt,
// the loser skips the queue and decides only its own calls, in case the winner has served all
// the orders that were ahead of them. Such an attempt also ends the batch, so a replica that
// keeps losing can't hold up the calls that wait behind it. An attempt that has searched for overdue
// holds never skips the queue, because the search may have been for a queued order.
func (p *part) servesQueue() bool {
	return p.batch.Lane == sale.ServeLane && (p.batch.Attempt()%2 == 1 || !p.searched.Empty())
}

// putQueueFirst reads the queued orders that could be served now, and puts them before the batch's
// own commands. If there are none, and the batch only asks for the queue to be served, it answers
// that call and leaves the part with no commands.
func (a *attempt) putQueueFirst(ctx context.Context, p *part) (err error) {
	if p.front, err = a.readFront(ctx, p); err != nil {
		return err
	}
	p.commands = slices.Concat(p.front.Commands, p.commands)
	if len(p.commands) == 1 && p.commands[0] == (sale.ServeQueue{}) {
		p.calls[0].Settle(sale.Outcome{})
		p.commands = nil
	}
	return nil
}

func (a *attempt) readFront(ctx context.Context, p *part) (*sale.QueueFront, error) {
	snapshot, err := a.store.ReadQueue(ctx, p.Event)
	if err != nil {
		return nil, err
	}
	if err := a.checkSettings(ctx, p, snapshot); err != nil {
		return nil, err
	}
	if len(snapshot.Subqueues) == 0 {
		return &sale.QueueFront{}, nil
	}
	front, err := a.store.ReadQueueFront(ctx, p.Event.ID, sale.PlanFront(p.Event, snapshot))
	if err != nil {
		return nil, err
	}
	front.Resources = slices.Collect(maps.Keys(snapshot.Stock))
	return front, nil
}
