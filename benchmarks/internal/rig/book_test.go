package rig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestBookFindsWhatContradictsTheAnswers(t *testing.T) {
	const (
		isHeld = pb.ReservationState_RESERVATION_STATE_HELD
		isSold = pb.ReservationState_RESERVATION_STATE_CONFIRMED
	)
	var (
		order    = Order{ID: "a", Units: 2}
		refusal  = status.Error(codes.ResourceExhausted, "")
		noAnswer = status.Error(codes.DeadlineExceeded, "")
	)
	stored := func(state pb.ReservationState, units int64) []*pb.Reservation {
		return []*pb.Reservation{{ReservationId: "a", State: state, Items: []*pb.ReservationItem{{Quantity: units}}}}
	}
	for name, c := range map[string]struct {
		answers            []error // to the hold, and then to the confirm
		ghzHeld, ghzFailed int
		stored             []*pb.Reservation
		held, sold         int64
		problem            string
	}{
		"held":                      {answers: []error{nil}, stored: stored(isHeld, 2), held: 2},
		"sold":                      {answers: []error{nil, nil}, stored: stored(isSold, 2), sold: 2},
		"refused":                   {answers: []error{refusal}},
		"unanswered, and committed": {answers: []error{noAnswer}, stored: stored(isHeld, 2), held: 2},
		"unanswered, and not":       {answers: []error{noAnswer}},
		"confirm committed unheard": {answers: []error{nil, noAnswer}, stored: stored(isSold, 2), sold: 2},
		"confirm never arrived":     {answers: []error{nil, noAnswer}, stored: stored(isHeld, 2), held: 2},
		"held by ghz":               {ghzHeld: 1, stored: stored(isHeld, 2), held: 2},
		"unanswered to ghz":         {ghzFailed: 1, stored: stored(isHeld, 2), held: 2},

		"lost":                   {answers: []error{nil}, problem: "is not stored"},
		"lost during a confirm":  {answers: []error{nil, noAnswer}, problem: "is not stored"},
		"lost from ghz":          {ghzHeld: 1, problem: "1 successes"},
		"confirm lost":           {answers: []error{nil, nil}, stored: stored(isHeld, 2), held: 2, problem: "rule out"},
		"sold despite a refusal": {answers: []error{nil, refusal}, stored: stored(isSold, 2), sold: 2, problem: "rule out"},
		"held despite a refusal": {answers: []error{refusal}, stored: stored(isHeld, 2), held: 2, problem: "were refused"},
		"other quantity":         {answers: []error{nil}, stored: stored(isHeld, 3), held: 3, problem: "3 tickets, not 2"},
		"other total":            {answers: []error{nil}, stored: stored(isHeld, 2), held: 4, problem: "add up to 2 held"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBook()
			b.ghzHeld, b.ghzFailed = c.ghzHeld, c.ghzFailed
			for i, err := range c.answers {
				b.record(order, []fates{held, sold}[i], err)
			}
			problems := b.compare(c.stored, &pb.TicketAudit{Held: c.held, Sold: c.sold})
			if c.problem == "" {
				assert.Empty(t, problems)
				return
			}
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0], c.problem)
		})
	}
}

func TestOnlyCertainOrdersAreAcknowledged(t *testing.T) {
	b := newBook()
	b.record(Order{ID: "a", Units: 1}, sold, nil)
	b.record(Order{ID: "b", Units: 2}, sold, status.Error(codes.Unavailable, ""))
	b.record(Order{ID: "c", Units: 4}, held, nil)
	assert.EqualValues(t, 5, b.acknowledged())
}
