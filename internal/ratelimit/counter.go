package ratelimit

// A Fleet keeps counts that all replicas share.
type Fleet interface {
	// Take meets all of the claims, or refuses with an error and meets none. If it
	// can't say promptly, counted is false.
	Take(claims []Claim) (counted bool, refusal error)
	// Refund undoes a Take, if it can.
	Refund(claims []Claim)
}

// A Counter counts each claim where its limit asks, and in this replica whenever the
// fleet can't. It is safe for concurrent use.
type Counter struct {
	local *Local
	fleet Fleet
}

// NewCounter returns a counter. fleet may be nil.
func NewCounter(fleet Fleet) *Counter { return &Counter{local: NewLocal(), fleet: fleet} }

// A Grant is what a call has taken, and from where.
type Grant struct{ local, fleet []Claim }

// Take meets all of the claims or none.
func (c *Counter) Take(claims []Claim) (Grant, error) {
	own, shared := c.split(claims)
	if len(shared) == 0 {
		return c.takeLocally(claims)
	}
	// Nothing is held while the fleet is asked, or calls that it then refuses would
	// crowd out others in the meantime.
	if err := c.local.check(own); err != nil {
		return Grant{}, err
	}
	switch counted, refusal := c.fleet.Take(shared); {
	case !counted:
		return c.takeLocally(claims)
	case refusal != nil:
		return Grant{}, refusal
	}
	if err := c.local.Take(own); err != nil {
		c.fleet.Refund(shared)
		return Grant{}, err
	}
	// The local counts follow, so that a fallback starts with what has been used.
	for i := range shared {
		if _, wait := c.local.take(shared[i : i+1]); wait == 0 {
			own = append(own, shared[i])
		}
	}
	return Grant{local: own, fleet: shared}, nil
}

func (c *Counter) split(claims []Claim) (own, shared []Claim) {
	if c.fleet == nil {
		return claims, nil
	}
	for _, claim := range claims {
		if claim.Fleet {
			shared = append(shared, claim)
		} else {
			own = append(own, claim)
		}
	}
	return own, shared
}

func (c *Counter) takeLocally(claims []Claim) (Grant, error) {
	if err := c.local.Take(claims); err != nil {
		return Grant{}, err
	}
	return Grant{local: claims}, nil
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
