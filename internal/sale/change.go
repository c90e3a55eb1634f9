package sale

// A ChangeKind says what a change did to a reservation. It is spelled as it is stored.
type ChangeKind string

// The kinds. A change that the first release made may have none.
const (
	QueuedChange         ChangeKind = "QUEUED"
	ReservedChange       ChangeKind = "RESERVED"
	RejectedChange       ChangeKind = "REJECTED"
	ExtendedChange       ChangeKind = "EXTENDED"
	ExpiredChange        ChangeKind = "EXPIRED"
	CancelledChange      ChangeKind = "CANCELLED"
	ConfirmedChange      ChangeKind = "CONFIRMED"
	ReturnedChange       ChangeKind = "RETURNED"
	WrittenOffChange     ChangeKind = "WRITTEN_OFF"
	AmendedChange        ChangeKind = "AMENDED"
	TransferredOutChange ChangeKind = "TRANSFERRED_OUT"
	TransferredInChange  ChangeKind = "TRANSFERRED_IN"
	CheckedInChange      ChangeKind = "CHECKED_IN"
	ErasedChange         ChangeKind = "ERASED"
	PurgedChange         ChangeKind = "PURGED"
)

// A Change is what made one version of a reservation. Its JSON is a stored format, in the feed.
type Change struct {
	Kind ChangeKind `json:"kind,omitempty"`
	// These are left empty if the kind implies the whole basket. Read them with [Reservation.Added] and [Reservation.Removed].
	Added   Basket `json:"added,omitempty"`
	Removed Basket `json:"removed,omitempty"`
}

// Added returns the tickets that the reservation gained by its Change.
func (r *Reservation) Added() Basket {
	if r.Change.Kind == ReservedChange || r.Change.Kind == TransferredInChange {
		return r.Items
	}
	return r.Change.Added
}

// Removed returns the tickets that the reservation lost by its Change.
func (r *Reservation) Removed() Basket {
	if r.Change.Kind == ExpiredChange {
		return r.Items
	}
	return r.Change.Removed
}

// Sold returns how many tickets the reservation's Change sold. A transfer sells none.
func (r *Reservation) Sold() int64 {
	switch {
	case r.State != Confirmed, r.Change.Kind == TransferredInChange:
		return 0
	case r.Change.Kind == ConfirmedChange:
		return r.Items.Total()
	}
	return r.Added().Total()
}

// ImpliedKind returns the kind that the state and version imply, or "" if they imply none. It is used for a change with
// no stored kind, as all of the first release's are.
func (r *Reservation) ImpliedKind() ChangeKind {
	switch {
	case r.State == Queued:
		return QueuedChange
	case r.State == Rejected:
		return RejectedChange
	case r.State == Expired:
		return ExpiredChange
	case r.IsNew() && r.State == Cancelled:
		return CancelledChange
	case r.IsNew():
		return ReservedChange
	}
	return ""
}
