// Package ratelimit holds calls to the rates that an operator has set.
//
// It has two halves. [Rules.Charges] says which counts a call falls under, and keeps
// no state. A [Counter] keeps those counts: in a [Local] for one replica, or in a
// [Fleet] for all of them.
package ratelimit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/reason"
)

// MaxLimits is the most limits that there can be. It bounds the work of checking a call, and of
// reading the limits.
const MaxLimits = 100

const (
	maxCalls    = 1_000_000_000
	minPeriod   = time.Millisecond
	maxDuration = time.Hour
)

// A Limit picks some calls, and allows them a rate.
type Limit struct {
	ID string

	// Each of these narrows which calls the limit covers, unless it is empty.
	Methods       []string
	Service, User string

	// These give each service or user a count of its own.
	PerService, PerUser bool

	// Fleet has all replicas share each count, if they can.
	Fleet bool

	Rate
}

// A Rate allows Calls in each Period, and up to Burst at once. With WarmUp, a count that has been
// idle starts at a third of both, and takes WarmUp to rise to the whole.
type Rate struct {
	Calls  int64
	Period time.Duration
	Burst  int64
	WarmUp time.Duration
}

// A Record is a limit as it is stored, with its last change.
type Record struct {
	Limit
	Removed    bool
	Actor      string
	UpdateTime time.Time
}

// WithDefaults returns the limit as it would be stored.
func (l Limit) WithDefaults() Limit {
	l.Methods = slices.Compact(slices.Sorted(slices.Values(l.Methods)))
	l.Period = cmp.Or(l.Period.Truncate(time.Microsecond), l.Period, time.Second)
	l.WarmUp = l.WarmUp.Truncate(time.Microsecond)
	l.Burst = cmp.Or(l.Burst, l.Calls)
	return l
}

// Check names the first field that is wrong. It doesn't know which methods exist.
func (l Limit) Check() error {
	optionalKey := func(field, key string) error {
		if key == "" {
			return nil
		}
		return reason.CheckKey(field, key)
	}
	return cmp.Or(
		reason.CheckName("limit.limit_id", l.ID),
		optionalKey("limit.service", l.Service),
		optionalKey("limit.user_id", l.User),
		checkRange("limit.calls", l.Calls, 1, maxCalls),
		checkRange("limit.period", l.Period, minPeriod, maxDuration),
		checkRange("limit.burst", l.Burst, 1, maxCalls),
		checkRange("limit.warm_up", l.WarmUp, 0, maxDuration),
	)
}

func checkRange[T ~int64](field string, value, least, most T) error {
	if value < least || value > most {
		return reason.Invalid(field, "is %v; it must be from %v to %v", value, least, most)
	}
	return nil
}

// A Call is what limits know of a call. Service and User are empty if unknown.
type Call struct{ Method, Service, User string }

// A Key names one count. It is the same on every replica.
type Key struct{ Limit, Service, User string }

// A Charge asks one count to allow one more call.
type Charge struct {
	Key
	Rate
	Fleet bool
}

// Rules are the limits in force.
type Rules []Limit

// NewRules returns the limits in force among records. It leaves out and reports any record that was
// damaged in storage, so that the other limits still apply.
func NewRules(records []Record) (Rules, error) {
	var rules Rules
	var damaged []error
	for _, r := range records {
		if err := r.Check(); err != nil {
			damaged = append(damaged, fmt.Errorf("rate limit %q is ignored: %w", r.ID, err))
		} else if !r.Removed {
			rules = append(rules, r.Limit)
		}
	}
	return rules, errors.Join(damaged...)
}

// Charges returns a charge for each limit that covers the call. Limits per user don't cover a call
// with no user. Under a limit per service, all calls with no service share one count.
func (rules Rules) Charges(call Call) []Charge {
	var charges []Charge
	for i := range rules {
		l := &rules[i]
		if !l.covers(call) {
			continue
		}
		charge := Charge{Key{Limit: l.ID}, l.Rate, l.Fleet}
		if l.PerService {
			charge.Service = call.Service
		}
		if l.PerUser {
			charge.User = call.User
		}
		charges = append(charges, charge)
	}
	return charges
}

func (l *Limit) covers(call Call) bool {
	return (len(l.Methods) == 0 || slices.Contains(l.Methods, call.Method)) &&
		(l.Service == "" || l.Service == call.Service) &&
		(l.User == "" || l.User == call.User) &&
		(!l.PerUser || call.User != "")
}

// minWait keeps the callers that a high rate limit has refused from retrying at once.
const minWait = 100 * time.Millisecond

// Refuse returns the error for a charge that can't be met until wait has passed.
func (c Charge) Refuse(wait time.Duration) error {
	return &reason.Error{
		Reason:   reason.RateLimited,
		Message:  fmt.Sprintf("the rate limit %q was reached, and this call did nothing; try again after the wait", c.Limit),
		Metadata: map[string]string{"limit_id": c.Limit},
		Wait:     max(wait, minWait),
	}
}
