package purchase

import (
	"context"
	"slices"

	"github.com/stockshard/stockshard/internal/batch"
	"github.com/stockshard/stockshard/internal/metrics"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

// An attempt is one try at a group of batches, which share one read and one transaction.
type attempt struct {
	*Path
	group []*part
	// parts are the members of group that go on to the next step. The others have failed, or have nothing left to do.
	parts []*part
	// writeFirst says that the snapshots are assumed instead of read.
	writeFirst bool
}

// A part is the state of one batch during an attempt. Each step fills in the fields that the next ones use.
type part struct {
	store.Part
	batch *batch.Batch
	err   error // set if a step failed for this batch alone

	// The plan step sets these, and also Event and Query.
	front    *sale.QueueFront       // the queued orders that go first, if any
	locked   map[sale.StockRow]bool // the locked stock rows to avoid
	searched sale.Shortage          // the tickets and subjects whose overdue holds this attempt has searched for
	commands []sale.Command         // first those that no caller waits for, and then one for each of calls
	calls    []*batch.Call

	// The read step sets Snapshot. The decide step sets Writes, and an outcome for each call.
	outcomes []sale.Outcome
}

// run is the purchase path. If a step fails, nothing has been committed, unless the step was
// commit and its error says that the outcome is unknown.
func (a *attempt) run(ctx context.Context) error {
	a.forEach(func(p *part) error { return a.plan(ctx, p) })
	a.drop(func(p *part) bool { return len(p.commands) == 0 })
	if err := a.read(ctx); err != nil {
		return err
	}
	a.forEach(a.decide)
	a.drop(func(p *part) bool { return p.Writes.Empty() })
	if err := a.commit(ctx); err != nil {
		return err
	}
	for _, p := range a.parts {
		a.settle(p)
	}
	return nil
}

// plan works out which commands to decide, and what must be read for them.
func (a *attempt) plan(ctx context.Context, p *part) (err error) {
	if p.Event, err = a.catalog.Get(ctx, p.batch.Event); err != nil {
		return err
	}
	p.commands, p.calls = p.batch.Commands(), p.batch.Calls
	if err := a.putOthersFirst(ctx, p); err != nil {
		return err
	}
	p.Query = sale.QueryFor(p.Event, p.commands)
	p.Query.AddFront(p.Event, p.front)
	return a.avoidLockedRows(ctx, p)
}

// read takes the snapshots of all parts in one statement, which locks nothing. If every snapshot
// can be assumed, it reads nothing, and the attempt writes first.
func (a *attempt) read(ctx context.Context) error {
	if a.writeFirst = a.assume(); a.writeFirst || len(a.parts) == 0 {
		return nil
	}
	snapshots, err := a.readSnapshots(ctx)
	if err != nil {
		return err
	}
	for i, p := range a.parts {
		p.Snapshot = snapshots[i]
		p.Snapshot.Front, p.Snapshot.Locked = p.front, p.locked
		a.avoidSeatRivals(p)
	}
	a.forEach(func(p *part) error { return a.checkSettings(ctx, p, p.Snapshot) })
	return nil
}

// decide has the rules judge a batch's commands. Refusals and replays that follow from the snapshot alone
// are answered at once, because they are true whether or not the batch commits.
func (a *attempt) decide(p *part) error {
	a.reportScarcity(p)
	if a.writeFirst {
		return nil // assume has already judged the orders, to learn whether the read could be skipped.
	}
	if err := p.checkShortage(p.judgeAroundLocks()); err != nil {
		return err
	}
	a.learn(p)
	for i, outcome := range p.outcomes {
		if !outcome.AfterCommit {
			p.calls[i].Settle(outcome)
		}
	}
	return nil
}

// commit writes all that was decided in one transaction. The database's guards fail it if
// another transaction has changed what was read, or if an assumption was wrong.
func (a *attempt) commit(ctx context.Context) error {
	parts := make([]*store.Part, len(a.parts))
	for i, p := range a.parts {
		parts[i] = &p.Part
	}
	if len(parts) == 0 {
		return nil
	}
	defer a.metrics.TimeDatabase(metrics.CommitStep)()
	if a.writeFirst {
		return a.store.WriteFirst(ctx, parts...)
	}
	return a.store.Commit(ctx, parts...)
}

// settle tells the rest of the replica what has committed, and answers the remaining calls.
func (a *attempt) settle(p *part) {
	a.observeCommit(p)
	for _, listener := range a.listeners {
		listener(p.Event.ID, p.Writes)
	}
	for i, outcome := range p.outcomes {
		p.calls[i].Settle(outcome)
	}
}

// judge applies the rules to the part's snapshot.
func (p *part) judge() sale.Decision {
	d := sale.Decide(p.Event, p.Snapshot, p.commands)
	// Commands that have no call are for orders whose buyers learn the result from the feed.
	p.outcomes, p.Writes = d.Outcomes[len(p.commands)-len(p.calls):], &d.Writes
	return d
}

// forEach runs a step on each part. A part whose step fails leaves the attempt, and the others go on.
func (a *attempt) forEach(step func(*part) error) {
	a.drop(func(p *part) bool {
		p.err = step(p)
		return p.err != nil
	})
}

func (a *attempt) drop(done func(*part) bool) {
	a.parts = slices.DeleteFunc(slices.Clone(a.parts), done)
}
