package ratelimit

// A Fleet keeps counts that all replicas share.
type Fleet interface {
	// Take counts a call against all of the charges, or refuses it and counts nothing. If it can't
	// decide promptly, counted is false.
	Take(charges []Charge) (counted bool, refusal error)
	// Refund undoes a Take, if it can.
	Refund(charges []Charge)
}

// A Counter counts each charge in this replica or in the fleet, as its limit asks. When the fleet
// can't count, this replica does. It is safe for concurrent use.
type Counter struct {
	local *Local
	fleet Fleet
}

// NewCounter returns a counter. fleet may be nil.
func NewCounter(fleet Fleet) *Counter { return &Counter{local: NewLocal(), fleet: fleet} }

// A Grant is what a call has taken, and from where.
type Grant struct{ local, fleet []Charge }

// Take counts a call against all of the charges, or against none.
func (c *Counter) Take(charges []Charge) (Grant, error) {
	own, shared := c.split(charges)
	if len(shared) == 0 {
		return c.takeLocally(charges)
	}
	// The local charges are only checked before the fleet is asked. If they were taken, calls that
	// the fleet then refuses would keep others out in the meantime.
	if err := c.local.check(own); err != nil {
		return Grant{}, err
	}
	switch counted, refusal := c.fleet.Take(shared); {
	case !counted:
		return c.takeLocally(charges)
	case refusal != nil:
		return Grant{}, refusal
	}
	if err := c.local.Take(own); err != nil {
		c.fleet.Refund(shared)
		return Grant{}, err
	}
	// The fleet's charges are counted locally too, so that if the fleet fails, the local counts
	// start from what has been used.
	for i := range shared {
		if _, wait := c.local.take(shared[i : i+1]); wait == 0 {
			own = append(own, shared[i])
		}
	}
	return Grant{local: own, fleet: shared}, nil
}

func (c *Counter) split(charges []Charge) (own, shared []Charge) {
	if c.fleet == nil {
		return charges, nil
	}
	for _, charge := range charges {
		if charge.Fleet {
			shared = append(shared, charge)
		} else {
			own = append(own, charge)
		}
	}
	return own, shared
}

func (c *Counter) takeLocally(charges []Charge) (Grant, error) {
	if err := c.local.Take(charges); err != nil {
		return Grant{}, err
	}
	return Grant{local: charges}, nil
}

// Refund undoes a [Counter.Take] whose call was then turned away by something else.
func (c *Counter) Refund(g Grant) {
	if len(g.local) > 0 {
		c.local.Refund(g.local)
	}
	if len(g.fleet) > 0 {
		c.fleet.Refund(g.fleet)
	}
}
