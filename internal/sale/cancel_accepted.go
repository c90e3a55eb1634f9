package sale

// CancelAccepted is a [Cancel] of an order that Redis has accepted. If MySQL doesn't have
// the order yet, it is stored as cancelled, so that a later [StoreAccepted] is only a repeat.
type CancelAccepted struct {
	Cancel
	Order Reserve
}

func (c CancelAccepted) decide(d *decider) Outcome {
	if d.Reservations[c.ID] == nil {
		order := c.Order.reservation()
		order.State, order.Change.Kind = Cancelled, CancelledChange
		return d.save(order)
	}
	return c.Cancel.decide(d)
}

// RefuseAccepted returns the refusal for any command but a [Cancel] on an order that only Redis
// knows of.
func RefuseAccepted(c Command, r *Reservation) error {
	switch c.(type) {
	case ReturnTickets, Transfer:
		return r.notForReturn()
	}
	return r.refusal()
}
