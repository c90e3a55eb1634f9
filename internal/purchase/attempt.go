package purchase

import (
	"context"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// An attempt is one try at a batch. Each step fills in the fields that the next ones use.
type attempt struct {
	*Path
	batch    *batch.Batch
	strategy strategy

	// The plan step sets these.
	event     *event.Event
	front     *sale.QueueFront // the queued orders that go first, if any
	commands  []sale.Command   // the front's, and then one for each of the batch's calls
	query     sale.Query
	stockOnly bool // the query leaves out the commands' keys, because the event has a streak

	// The read step sets this.
	snapshot *sale.Snapshot

	// The decide step sets these.
	outcomes []sale.Outcome // one for each of the batch's calls
	writes   sale.Writes
}

// run is the purchase path. If a step fails, nothing has been committed, unless the step was
// commit and its error says that the outcome is unknown.
func (a *attempt) run(ctx context.Context) error {
	if err := a.plan(ctx); err != nil || len(a.commands) == 0 {
		return err
	}
	if err := a.read(ctx); err != nil {
		return err
	}
	if err := a.decide(); err != nil || a.writes.Empty() {
		return err
	}
	if err := a.commit(ctx); err != nil {
		return err
	}
	a.settle()
	return nil
}

// plan works out which commands to decide, and what must be read for them.
func (a *attempt) plan(ctx context.Context) (err error) {
	if a.event, err = a.catalog.Get(ctx, a.batch.Event); err != nil {
		return err
	}
	a.commands = a.batch.Commands()
	if a.strategy.serveQueue {
		if err := a.putQueueFirst(ctx); err != nil {
			return err
		}
	}
	a.query = sale.QueryFor(a.event, a.commands)
	a.useStreak()
	return nil
}

// read takes a snapshot of the database in one statement, which locks nothing.
func (a *attempt) read(ctx context.Context) (err error) {
	if a.snapshot, err = a.readSnapshot(ctx, a.event, a.query); err != nil {
		return err
	}
	a.snapshot.Front = a.front
	return a.checkSettings(ctx, a.snapshot)
}

// decide has the rules judge the commands. Refusals and replays that follow from the snapshot alone
// are answered at once, because they are true whether or not the batch commits.
func (a *attempt) decide() error {
	outcomes, writes := sale.Decide(a.event, a.snapshot, a.commands)
	// The front's orders have no call to answer. Their buyers learn the result from the feed.
	a.outcomes, a.writes = outcomes[len(outcomes)-len(a.batch.Calls):], writes
	if err := a.checkStreak(); err != nil {
		return err
	}
	a.observeDecision()
	for i, outcome := range a.outcomes {
		if !outcome.AfterCommit {
			a.batch.Calls[i].Settle(outcome)
		}
	}
	return nil
}

// commit writes all that was decided in one transaction. The database's guards fail it if
// another batch has got in between since the read.
func (a *attempt) commit(ctx context.Context) error {
	fellBack, err := a.store.Commit(ctx, a.event, a.snapshot, &a.writes, a.strategy.routing)
	a.countStreak(err == nil)
	if err == nil {
		a.observeCommit(fellBack)
	}
	return err
}

// settle tells the rest of the replica what has committed, and answers the remaining calls.
func (a *attempt) settle() {
	for _, listener := range a.listeners {
		listener(a.event.ID, &a.writes)
	}
	for i, outcome := range a.outcomes {
		a.batch.Calls[i].Settle(outcome)
	}
}
