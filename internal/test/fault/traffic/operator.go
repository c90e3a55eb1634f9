package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/test/fault/history"
	"github.com/stockshard/stockshard/internal/wait"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// These are the largest quantities that the API takes.
const mostPerOrder, mostIssued, mostWaves = 10_000, 100, 100

// An operator is the one caller who changes an event.
type operator struct {
	*caller
	settings history.Settings
	// marked says whether the hot marks are to be on. An apply turns them on again if the breaker has
	// turned them off.
	marked bool
	// adjusted is the sum of the adjustments and the waves of shirts.
	adjusted int64
	waves    []*pb.Release
	// lastID numbers the adjustments and the overrides.
	lastID int64
}

// meddle keeps changing the event until done is closed.
func (o *operator) meddle(ctx context.Context, done <-chan struct{}) {
	actions := []func(context.Context){
		o.reshard, o.reshard, o.reshard, o.reshard, o.resize, o.resize, o.adjust, o.releaseWave, o.pauseBriefly, o.audit, o.limitRate,
	}
	for wait.For(ctx, o.within(o.meddleEvery)) && !isClosed(done) {
		actions[o.rand.IntN(len(actions))](ctx)
	}
}

func (o *operator) apply(ctx context.Context, s history.Settings) {
	if call, _ := o.repeat(ctx, history.Request{RPC: history.ApplyEvent, Settings: s}, o.sendEvent, false); call.Outcome == history.OK {
		o.settings = s
	}
}

func (o *operator) sendEvent(ctx context.Context, via *client.Client, call *history.Call) error {
	_, err := via.Admin().ApplyEvent(ctx, &pb.ApplyEventRequest{Event: o.eventOf(call.Settings)})
	return err
}

// releaseWave schedules more shirts, and changes nothing else until they are due.
func (o *operator) releaseWave(ctx context.Context) {
	if len(o.waves) == mostWaves {
		return
	}
	s, quantity, due := o.settings, o.upTo(1+o.stock/20), time.Now().Add(o.within(time.Second)).Truncate(time.Microsecond)
	s.Shirts += quantity
	o.waves, o.adjusted = append(o.waves, &pb.Release{Time: timestamppb.New(due), Quantity: quantity}), o.adjusted+quantity
	call, _ := o.repeat(ctx, history.Request{RPC: history.ApplyEvent, Settings: s, Wave: due.UnixMicro()}, o.sendWave, false)
	if call.Outcome != history.OK {
		o.waves, o.adjusted = o.waves[:len(o.waves)-1], o.adjusted-quantity
		return
	}
	o.settings = s
	wait.For(ctx, time.Until(due))
}

// sendWave is sendEvent for a wave that may be refused as past while a lost attempt is still committing it. SetPaused
// changes nothing here, but waits for that attempt's lock.
func (o *operator) sendWave(ctx context.Context, via *client.Client, call *history.Call) error {
	if err := o.sendEvent(ctx, via, call); !errors.Is(err, client.ErrInvalidField) {
		return err
	}
	if _, err := via.Admin().SetPaused(ctx, &pb.SetPausedRequest{EventId: o.id, Paused: o.settings.Paused}); err != nil {
		return fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err)
	}
	return o.sendEvent(ctx, via, call)
}

// resize moves the capacities up or down, and draws new limits.
func (o *operator) resize(ctx context.Context) {
	s := o.settings
	for _, capacity := range []*int64{&s.Seats, &s.Venue, &s.Shirts} {
		step := 1 + o.stock/20
		*capacity = max(1, *capacity-step+o.rand.Int64N(2*step+2))
	}
	if o.seated {
		s.Seats = max(s.Seats, o.settings.Seats)
	}
	s.Shirts = max(s.Shirts, o.adjusted) // The declared capacity can't be negative.
	s.SeatsPerUser, s.TicketsPerUser = o.limits()
	o.apply(ctx, s)
}

// adjust adds or removes shirts.
func (o *operator) adjust(ctx context.Context) {
	s, delta := o.settings, o.upTo(1+o.stock/20)
	if o.oneIn(2) {
		delta = -delta
	}
	s.Shirts += delta
	o.lastID++
	request := &pb.AdjustStockRequest{
		EventId: o.id, AdjustmentId: fmt.Sprint(o.lastID), Deltas: []*pb.StockDelta{{Id: history.Shirt.String(), Quantity: delta}},
	}
	send := func(ctx context.Context, via *client.Client, _ *history.Call) error {
		_, err := via.Admin().AdjustStock(ctx, request)
		return err
	}
	if call, _ := o.repeat(ctx, history.Request{RPC: history.AdjustStock, Settings: s}, send, false); call.Outcome == history.OK {
		o.settings, o.adjusted = s, o.adjusted+delta
	}
}

func (o *operator) addCodes(ctx context.Context) {
	request := &pb.AddCodesRequest{EventId: o.id, AllocationId: sponsors, MaxUses: history.OrdersPerCode}
	for n := range o.allocation.Codes {
		request.Codes = append(request.Codes, history.Code(n))
	}
	if o.allocation.Codes > 0 {
		o.must(ctx, history.AddCodes, func(ctx context.Context, via *client.Client) error {
			_, err := via.Admin().AddCodes(ctx, request)
			return err
		})
	}
}

func (o *operator) limits() (seats, tickets int64) {
	seats = 1 + o.upTo(3)
	if o.noEventLimit || o.oneIn(3) {
		return seats, 0
	}
	return seats, 2 + o.upTo(3)
}

func (o *operator) reshard(ctx context.Context) {
	resources := []string{venue, history.Seat.String(), history.Shirt.String(), history.Pass.String()}
	request := &pb.SetShardCountRequest{EventId: o.id, TicketId: resources[o.rand.IntN(len(resources))], ShardCount: o.upTo(o.mostRows)}
	o.must(ctx, history.SetShardCount, func(ctx context.Context, via *client.Client) error {
		_, err := via.Admin().SetShardCount(ctx, request)
		return err
	})
}

// pauseBriefly may sell seats by override during the pause. They soon add up to more than a user's limit.
func (o *operator) pauseBriefly(ctx context.Context) {
	o.setPaused(ctx, true)
	if o.oneIn(2) {
		o.lastID++
		id, seats := fmt.Sprint("staff-", o.lastID), history.Basket{history.Seat: o.upTo(3)}
		o.do(ctx, history.Request{RPC: history.Reserve, Order: id, User: history.Staff, Items: seats, Confirm: true})
	}
	o.setPaused(ctx, false)
}

func (o *operator) setPaused(ctx context.Context, paused bool) {
	o.settings.Paused = paused
	request := history.Request{RPC: history.SetPaused, Settings: o.settings}
	o.mustRequest(ctx, request, func(ctx context.Context, via *client.Client) error {
		_, err := via.Admin().SetPaused(ctx, &pb.SetPausedRequest{EventId: o.id, Paused: paused})
		return err
	})
}

// audit must find nothing to repair, even in mid-sale.
func (c *caller) audit(ctx context.Context) {
	c.must(ctx, history.Audit, func(ctx context.Context, via *client.Client) error {
		report, err := via.Admin().Audit(ctx, &pb.AuditRequest{EventId: c.id, Repair: true})
		if err == nil && (!report.GetOk() || len(report.GetRepairs()) > 0) {
			c.fail(fmt.Errorf("the audit found %q, and repaired %q", report.GetProblems(), report.GetRepairs()))
		}
		return err
	})
}

// limitRate sets a rate limit too high to refuse anyone, and removes it.
func (o *operator) limitRate(ctx context.Context) {
	expect := func(listed bool) {
		o.must(ctx, history.ListRateLimits, func(ctx context.Context, via *client.Client) error {
			list, err := via.Admin().ListRateLimits(ctx, &pb.ListRateLimitsRequest{})
			found := slices.ContainsFunc(list.GetLimits(), func(l *pb.RateLimit) bool { return l.GetLimitId() == o.id })
			if err == nil && found != listed {
				o.fail(errors.New("an acknowledged change of its rate limit is not in force"))
			}
			return err
		})
	}
	o.must(ctx, history.SetRateLimit, func(ctx context.Context, via *client.Client) error {
		_, err := via.Admin().SetRateLimit(ctx, &pb.SetRateLimitRequest{Limit: &pb.RateLimit{LimitId: o.id, Calls: 1e9}})
		return err
	})
	expect(true)
	o.must(ctx, history.RemoveRateLimit, func(ctx context.Context, via *client.Client) error {
		_, err := via.Admin().RemoveRateLimit(ctx, &pb.RemoveRateLimitRequest{LimitId: o.id})
		return err
	})
	expect(false)
}

func (o *operator) deleteEvent(ctx context.Context) {
	o.setPaused(ctx, true)
	o.must(ctx, history.DeleteEvent, func(ctx context.Context, via *client.Client) error {
		_, err := via.Admin().DeleteEvent(ctx, &pb.DeleteEventRequest{EventId: o.id})
		if errors.Is(err, client.ErrEventNotFound) {
			return nil // a lost attempt did it, as the final list of events will show
		}
		return err
	})
}

func (o *operator) lastBuyer() string { return "last-in-" + o.id }

// erase erases the user who bought the last tickets. An erasure fails while Redis is down, or another event is being deleted.
func (o *operator) erase(ctx context.Context) {
	o.await(ctx, "an erasure", func() bool {
		call, _ := o.repeat(ctx, history.Request{RPC: history.EraseUser},
			func(ctx context.Context, via *client.Client, _ *history.Call) error {
				_, err := via.Admin().EraseUser(ctx, &pb.EraseUserRequest{UserId: o.lastBuyer()})
				return err
			}, false)
		return call.Outcome == history.OK
	})
	if slices.ContainsFunc(o.list(ctx), func(v history.Version) bool { return v.User == o.lastBuyer() }) {
		o.fail(errors.New("a user is still listed after an acknowledged erasure"))
	}
	o.audit(ctx)
}

// sellOut buys all that is left, in ever smaller orders, until a single unit is refused.
func (o *operator) sellOut(ctx context.Context) {
	s := o.settings
	s.SeatsPerUser, s.TicketsPerUser = 0, 0
	o.marked = false // Otherwise every replica would go on reading the event's log ten times a second.
	s.HoldersUnlimited = true
	o.apply(ctx, s)
	n := 0
	for _, t := range o.rand.Perm(history.Tickets) {
		most := int64(mostPerOrder)
		if o.holders > 0 && history.Ticket(t) == history.Box || o.seated && history.Ticket(t) == history.Seat {
			most = mostIssued
		}
		for quantity := min(max(1, o.stock/2), most); quantity > 0 && ctx.Err() == nil; {
			n++
			order := history.Request{RPC: history.Reserve, Order: fmt.Sprint("last-", n), User: o.lastBuyer(), Confirm: true}
			order.Items[t] = quantity
			call, doubt := o.repeat(ctx, order, o.sendOrder, false)
			if call.Outcome == history.OK {
				continue
			}
			quantity /= 2
			if doubt {
				o.do(ctx, history.Request{RPC: history.Cancel, Order: order.Order, AllowMissing: true})
			}
		}
	}
}
