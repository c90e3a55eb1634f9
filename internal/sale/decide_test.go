package sale_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

// A trial runs the rules and the model side by side.
type trial struct {
	world *world
	model *model
	made  *[]sale.Command // those that have succeeded
	seen  map[string]bool // answers, alone and with the type of their command
}

func TestRulesAgreeWithTheModel(t *testing.T) {
	seen := make(map[string]bool)
	rapid.Check(t, func(t *rapid.T) {
		start := firstRelease.Add(-time.Duration(rapid.IntRange(0, 1).Draw(t, "early")) * time.Hour)
		tr := trial{newWorld(t, start), newModel(start), new([]sale.Command), seen}
		tr.apply(t)
		t.Repeat(map[string]func(*rapid.T){"": tr.compare, "apply": tr.apply, "wait": tr.wait, "call": tr.call, "call more": tr.call})
	})
	assert.Subset(t, slices.Collect(maps.Keys(seen)), strings.Fields(`
		TICKET_NOT_FOUND RESERVATION_NOT_FOUND NOT_CONFIRMED HOLD_EXPIRED ALREADY_CONFIRMED ALREADY_CANCELLED RETURN_EXCEEDS_SOLD
		SALE_NOT_STARTED SALE_ENDED SALE_PAUSED CAPACITY_BELOW_TAKEN TICKET_HAS_SALES SERIAL_NOT_FOUND
		*sale.Reserve:replayed *sale.Reserve:ID_REUSED *sale.Reserve:ORDER_LIMIT *sale.Reserve:USER_LIMIT *sale.Reserve:HOLDER_LIMIT
		*sale.Reserve:SOLD_OUT sale.ReturnTickets:replayed sale.ReturnTickets:ID_REUSED sale.ReturnTickets:ALREADY_CHECKED_IN
		sale.Amend:replayed sale.Amend:ID_REUSED sale.Amend:INVALID_FIELD sale.Amend:ORDER_LIMIT sale.Amend:USER_LIMIT
		sale.Amend:HOLDER_LIMIT sale.Amend:SOLD_OUT sale.Transfer:replayed sale.Transfer:ID_REUSED sale.Transfer:USER_LIMIT
		sale.CheckIn:replayed sale.CheckIn:ID_REUSED sale.CheckIn:SERIAL_REVOKED sale.CheckIn:ALREADY_CHECKED_IN`,
	), "the trials reach every answer")
}

func (tr trial) apply(t *rapid.T) {
	settings := drawSettings(t)
	_, err := tr.world.apply(settings)
	require.Equal(t, tr.model.apply(settings), reason.Of(err), "%v", err)
	tr.seen[string(reason.Of(err))] = true
	if err == nil {
		again, err := tr.world.apply(settings)
		require.NoError(t, err)
		require.False(t, again.Changed(), "applying twice changes %v", again.Changes)
	}
}

func (tr trial) wait(t *rapid.T) {
	now := tr.world.now.Add(pick(t, "wait", 10*time.Minute, time.Minute, time.Hour, 24*time.Hour))
	forecast := tr.world.availability(now)
	tr.world.moveTo(now)
	tr.model.moveTo(now)
	require.Equal(t, tr.world.availability(now), forecast, "a read counts the releases that are due")
}

// A call is a command as it was made, and what it has since become.
type call struct{ made, next sale.Command }

// call batches commands by lane until all are answered. The model must give the same
// answers, taking first those that claim to follow from the snapshot alone.
func (tr trial) call(t *rapid.T) {
	var waiting []call
	for _, c := range rapid.SliceOfN(rapid.Custom(tr.drawCommand), 1, 8).Draw(t, "commands") {
		waiting = append(waiting, call{c, c})
	}
	for round := 0; len(waiting) > 0; round++ {
		require.Less(t, round, 100, "every call gets an answer")
		var batch, later []call
		var commands []sale.Command
		for _, c := range waiting {
			if c.next.Lane() == waiting[0].next.Lane() {
				batch, commands = append(batch, c), append(commands, c.next)
			} else {
				later = append(later, c)
			}
		}
		outcomes, writes := tr.world.batch(commands...)
		for _, afterCommit := range []bool{false, true} {
			for i, o := range outcomes {
				switch {
				case o.AfterCommit != afterCommit:
				case o.Next != nil:
					later = append(later, call{batch[i].made, o.Next})
				default:
					tr.check(t, batch[i].made, o)
				}
			}
		}
		for _, r := range writes.Reservations {
			if r.Change.Kind == sale.ExpiredChange {
				require.True(t, tr.overdue(r.ID), "only an overdue hold expires")
				tr.model.end(r.ID, sale.Expired)
			}
		}
		waiting = later
	}
}

func (tr trial) overdue(id string) bool {
	o := tr.model.orders[id]
	return o.state == sale.Held && !tr.model.now.Before(o.deadline)
}

func (tr trial) check(t *rapid.T, c sale.Command, got sale.Outcome) {
	if keys := c.Keys(); len(keys) > 0 {
		require.False(t, tr.overdue(keys[0].ID), "%#v was answered before its hold's expiry", c)
	}
	answer := reason.Of(got.Err)
	if got.Replayed {
		answer = replayed
	}
	require.Equal(t, tr.model.do(c), answer, "%#v: %v", c, got.Err)
	tr.seen[string(answer)], tr.seen[fmt.Sprintf("%T:%s", c, answer)] = true, true
	if answer == done {
		*tr.made = append(*tr.made, c)
	}
	for _, r := range []*sale.Reservation{got.Reservation, got.To} {
		if r != nil && r.Change.Kind != sale.PurgedChange {
			tr.checkOrder(t, r)
		}
	}
}

func (tr trial) checkOrder(t *rapid.T, r *sale.Reservation) {
	tr.model.learnSerials(r)
	o := tr.model.orders[r.ID]
	require.Equal(t, o.state, r.State)
	require.Equal(t, o.user, r.User)
	require.Equal(t, describe(o.has), describe(unitsOf(r.Items.Kept())))
	if r.State == sale.Held {
		require.Equal(t, o.deadline, r.Deadline)
	}
	for _, issued := range r.Items.Issued() {
		require.Equal(t, r.ConfirmTime.IsZero(), issued.Serial == "", "a ticket has a serial once it is sold")
	}
}

func (tr trial) compare(t *rapid.T) {
	report := tr.world.audit()
	require.Empty(t, report.Problems)
	require.Len(t, report.Tickets, len(tr.model.Tickets))
	for _, got := range append(report.Tickets, report.Pools...) {
		got.PoolsAllow = nil
		require.Equal(t, tr.model.balance(got.ID), got)
	}
	for _, got := range tr.world.availability(tr.world.now) {
		want := min(tr.model.balance(got.Ticket).Available, tr.model.inPools(find(tr.model.Settings, got.Ticket)))
		require.Equal(t, want, got.Available, got.Ticket)
	}
}
