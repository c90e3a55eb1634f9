package history

import (
	"fmt"
	"strings"
	"time"
)

// An RPC is a method of either service.
type RPC string

// The methods that the suite calls.
const (
	Reserve          RPC = "Reserve"
	Submit           RPC = "Submit"
	Confirm          RPC = "Confirm"
	Cancel           RPC = "Cancel"
	Extend           RPC = "Extend"
	ReturnTickets    RPC = "ReturnTickets"
	Amend            RPC = "Amend"
	Transfer         RPC = "Transfer"
	CheckIn          RPC = "CheckIn"
	GetReservation   RPC = "GetReservation"
	ListReservations RPC = "ListReservations"
	PullChanges      RPC = "PullChanges"
	VoidOrders       RPC = "VoidOrders"
	GetEvent         RPC = "GetEvent"
	ApplyEvent       RPC = "ApplyEvent"
	AdjustStock      RPC = "AdjustStock"
	AddCodes         RPC = "AddCodes"
	SetPaused        RPC = "SetPaused"
	SetShardCount    RPC = "SetShardCount"
	Audit            RPC = "Audit"
	DeleteEvent      RPC = "DeleteEvent"
	EraseUser        RPC = "EraseUser"
	ListEvents       RPC = "ListEvents"
	SetRateLimit     RPC = "SetRateLimit"
	RemoveRateLimit  RPC = "RemoveRateLimit"
	ListRateLimits   RPC = "ListRateLimits"
)

// RPCs lists them all.
var RPCs = []RPC{
	Reserve, Submit, Confirm, Cancel, Extend, ReturnTickets, Amend, Transfer, CheckIn, GetReservation, ListReservations,
	PullChanges, VoidOrders, GetEvent, ApplyEvent, AdjustStock, AddCodes, SetPaused, SetShardCount, Audit, DeleteEvent,
	EraseUser, ListEvents, SetRateLimit, RemoveRateLimit, ListRateLimits,
}

// An Outcome is how a call ended: one of the first three below, or the reason of a refusal.
type Outcome string

// The outcomes.
const (
	OK Outcome = "OK"
	// Unknown may have taken effect, or may yet.
	Unknown Outcome = "unknown"
	// NotDone did nothing, and says nothing about the sale, as when no replica was up.
	NotDone Outcome = "not done"

	SoldOut             Outcome = "SOLD_OUT"
	UserLimit           Outcome = "USER_LIMIT"
	HolderLimit         Outcome = "HOLDER_LIMIT"
	CodeUsed            Outcome = "CODE_USED"
	SeatTaken           Outcome = "SEAT_TAKEN"
	InvalidField        Outcome = "INVALID_FIELD"
	SerialRevoked       Outcome = "SERIAL_REVOKED"
	AlreadyCheckedIn    Outcome = "ALREADY_CHECKED_IN"
	SalePaused          Outcome = "SALE_PAUSED"
	ReservationNotFound Outcome = "RESERVATION_NOT_FOUND"
	IDReused            Outcome = "ID_REUSED"
	NotHeld             Outcome = "NOT_HELD"
	NotConfirmed        Outcome = "NOT_CONFIRMED"
	HoldExpired         Outcome = "HOLD_EXPIRED"
	AlreadyConfirmed    Outcome = "ALREADY_CONFIRMED"
	AlreadyCancelled    Outcome = "ALREADY_CANCELLED"
	ReturnExceedsSold   Outcome = "RETURN_EXCEEDS_SOLD"
	CapacityBelowTaken  Outcome = "CAPACITY_BELOW_TAKEN"
)

// Answered reports whether the service gave a result or a refusal.
func (o Outcome) Answered() bool { return o != Unknown && o != NotDone }

// Passing reports whether a refusal depends on the state of the sale, which may change, and not on that of
// the order. Such a refusal doesn't settle an earlier attempt, which may still arrive and succeed.
func (o Outcome) Passing() bool {
	return o == SoldOut || o == UserLimit || o == HolderLimit || o == CodeUsed || o == SeatTaken || o == SalePaused
}

// A Request is what a call asked. Equal requests are repeats.
type Request struct {
	RPC   RPC
	Order string `json:",omitzero"`
	User  string `json:",omitzero"` // for a transfer, the receiver
	// Items are what an order takes, an amendment adds, or a return or a transfer removes. For a return, none means all.
	Items  Basket `json:",omitzero"`
	Remove Basket `json:",omitzero"` // by an amendment
	// ChangeID is the id of a return, an amendment or a check-in, or that of the order that a transfer makes.
	ChangeID string `json:",omitzero"`
	// Serial is the box that is checked in, or the one box that is removed.
	Serial string `json:",omitzero"`
	// Seats are those that an order chooses, or that are removed.
	Seats SeatList `json:",omitzero"`
	// MoveTo is the seat that an amendment chooses.
	MoveTo SeatList `json:",omitzero"`

	WriteOff     bool          `json:",omitzero"`
	Confirm      bool          `json:",omitzero"`
	Reacquire    bool          `json:",omitzero"`
	AllowMissing bool          `json:",omitzero"`
	HoldTTL      time.Duration `json:",omitzero"`
	WaitTTL      time.Duration `json:",omitzero"`

	// Settings are those that an ApplyEvent, an AdjustStock or a SetPaused is to leave in force.
	Settings Settings `json:",omitzero"`
	// Wave is set if the ApplyEvent adds a wave, so that its Settings hold only from then. It is microseconds on the
	// database's clock.
	Wave int64 `json:",omitzero"`
}

// Staff is the one user whose orders have an override.
const Staff = "staff"

// Places reports whether the request is a new order.
func (r Request) Places() bool { return r.RPC == Reserve || r.RPC == Submit }

// Removes returns what the request takes out of an order that is at v.
func (r Request) Removes(v Version) Basket {
	switch {
	case r.RPC == Amend:
		return r.Remove
	case r.RPC == ReturnTickets && r.Items == Basket{}:
		return v.Kept()
	case r.RPC == ReturnTickets, r.RPC == Transfer:
		return r.Items
	}
	return Basket{}
}

// A Call is one request and its end. Times count from the start of the run.
type Call struct {
	Request
	// Retries is set if the client was free to make several attempts.
	Retries    bool `json:",omitzero"`
	Start, End time.Duration
	Outcome    Outcome
	// Error says why there was no answer.
	Error string `json:",omitzero"`

	Reply    Version `json:",omitzero"`
	Replayed bool    `json:",omitzero"`
	// PutBack is the returned_items of a return.
	PutBack Basket `json:",omitzero"`
}

// Accepted reports whether the answer came from Redis alone, and so promises nothing.
func (c *Call) Accepted() bool { return c.Reply.State == Accepted }

func (c *Call) String() string {
	what := fmt.Sprintf("%s %s %s %s", c.Order, c.User, c.ChangeID, c.Items)
	if c.Settings != (Settings{}) {
		what = fmt.Sprintf("%+v", c.Settings)
	}
	return fmt.Sprintf("%s(%s) = %s, from %s to %s", c.RPC, strings.Join(strings.Fields(what), " "), c.Outcome, c.Start, c.End)
}
