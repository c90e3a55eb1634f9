package store

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

type eventRow struct {
	EventID     string `gorm:"primaryKey"`
	Revision    int64
	Fence       int64
	Epoch       int64
	Deleting    bool
	WasHot      bool
	LastOpening sql.NullTime
	Settings    string
	Releases    string
}

func (eventRow) TableName() string { return "events" }

func newEventRow(r *event.Record) (eventRow, error) {
	settings, err := encodeSettings(r)
	if err != nil {
		return eventRow{}, err
	}
	releases, err := json.Marshal(r.Releases)
	opening := r.LastOpening()
	return eventRow{
		EventID: r.ID, Revision: r.Revision, Fence: r.Fence, Epoch: r.Epoch, Deleting: r.Deleting, WasHot: r.WasHot,
		LastOpening: sql.NullTime{Time: opening, Valid: !opening.IsZero()},
		Settings:    string(settings), Releases: string(releases),
	}, err
}

// record decodes the row. It leaves out any part that is damaged, and says so in the record's Damage.
func (row *eventRow) record() event.Record {
	r := event.Record{
		ID: row.EventID, Revision: row.Revision, Fence: row.Fence, Epoch: row.Epoch, Deleting: row.Deleting, WasHot: row.WasHot,
	}
	settingsErr := decodeSettings(row.Settings, &r)
	releasesErr := json.Unmarshal([]byte(row.Releases), &r.Releases)
	for _, progress := range r.Releases {
		releasesErr = cmp.Or(releasesErr, progress.CheckStored())
	}
	if releasesErr != nil {
		r.Releases = nil
		r.Damage = &event.Damage{Releases: true, Cause: "its releases can't be read: " + releasesErr.Error()}
	}
	if settingsErr != nil {
		r.Settings = event.Settings{}
		r.Damage = &event.Damage{
			Settings: true, Releases: releasesErr != nil, TooNew: errors.Is(settingsErr, errTooNew),
			Cause: "its settings can't be read: " + settingsErr.Error(),
		}
	}
	return r
}

// checkIntact refuses a damaged event, unless it is being deleted and so has no need of its settings.
func checkIntact(r *event.Record) error {
	if r.Damage == nil || r.Deleting {
		return nil
	}
	if err := checkKnownFormat(r); err != nil {
		return err
	}
	damage := reason.Errorf(reason.Internal,
		"event %q is damaged in the database; apply its event file to mend it, or delete it: %s", r.ID, r.Damage.Cause)
	return fmt.Errorf("%w: %w", errDamaged, damage)
}

// checkKnownFormat refuses an event that this server would spoil if it mended or deleted it.
func checkKnownFormat(r *event.Record) error {
	if r.Damage == nil || !r.Damage.TooNew {
		return nil
	}
	return fmt.Errorf("%w: %w", errDamaged, reason.Errorf(reason.Internal, "event %q can't be used here, because %s", r.ID, r.Damage.Cause))
}

type stockRow struct {
	EventID    string
	ResourceID string
	RowNo      int
	Remaining  int64
	Fence      int64
	Takes      int64
	Conflicts  int64
	Fallbacks  int64
}

func (stockRow) TableName() string { return "stock" }

type reservationRow struct {
	ReservationID string
	UserID        string
	State         sale.State
	Version       int64
	SellAtOnce    bool
	Items         []byte
	CreateTime    time.Time
	UpdateTime    time.Time
	Deadline      time.Time
	ConfirmTime   sql.NullTime
	Position      sql.NullInt64
	HoldTTL       sql.NullInt64 `gorm:"column:hold_ttl_us"`
	HoldStart     sql.NullTime
	Reason        sql.NullString
	Details       []byte
}

func (reservationRow) TableName() string { return "reservations" }

func (row *reservationRow) reservation() *sale.Reservation {
	r := &sale.Reservation{
		ID: row.ReservationID, User: row.UserID, SellAtOnce: row.SellAtOnce, State: row.State, Version: row.Version,
		CreateTime: row.CreateTime, UpdateTime: row.UpdateTime, Deadline: row.Deadline, ConfirmTime: row.ConfirmTime.Time,
		Position: row.Position.Int64, HoldTTL: time.Duration(row.HoldTTL.Int64) * time.Microsecond,
		HoldStart: row.HoldStart.Time, Reason: reason.Reason(row.Reason.String),
	}
	var details orderDetails
	if json.Unmarshal(row.Items, &r.Items) != nil || unmarshal(row.Details, &details) != nil {
		r.Items, r.Unreadable = nil, true
	} else {
		details.addTo(r)
	}
	return r
}

func reservations(rows []reservationRow) []*sale.Reservation {
	list := make([]*sale.Reservation, len(rows))
	for i := range rows {
		list[i] = rows[i].reservation()
	}
	return list
}

type allowanceRow struct {
	UserID string
	Scope  string
	Period event.Day
	Used   int64
}

func (allowanceRow) TableName() string { return "allowances" }

func (row *allowanceRow) allowance() sale.Allowance {
	return sale.Allowance{
		AllowanceKey: sale.AllowanceKey{Subject: sale.User(row.UserID), Scope: row.Scope, Period: row.Period}, Used: row.Used,
	}
}

type returnRow struct {
	ReservationID string
	ReturnID      string
	ReturnAll     bool
	Items         []byte
	ReturnTime    time.Time
	Details       []byte
}

func (returnRow) TableName() string { return "ticket_returns" }

func (row *returnRow) ticketReturn() *sale.Return {
	r := &sale.Return{
		RequestKey: sale.RequestKey{Reservation: row.ReservationID, ID: row.ReturnID}, All: row.ReturnAll, Time: row.ReturnTime,
	}
	var details returnDetails
	switch {
	case json.Unmarshal(row.Items, &r.Items) != nil, unmarshal(row.Details, &details) != nil:
		r.Items = nil // An audit reports this as returns that don't add up.
	case len(details.Items) > 0:
		r.Items, r.WriteOff = details.Items, details.WriteOff
	}
	return r
}

type amendmentRow struct {
	ReservationID string
	AmendID       string
	Details       []byte
	AmendTime     time.Time
}

func (amendmentRow) TableName() string { return "amendments" }

func (row *amendmentRow) amendment() *sale.Amendment {
	var a sale.Amendment
	if unmarshal(row.Details, &a) != nil {
		a = sale.Amendment{} // An audit reports an amendment that does nothing.
	}
	a.RequestKey, a.Time = sale.RequestKey{Reservation: row.ReservationID, ID: row.AmendID}, row.AmendTime
	return &a
}

type historyRow struct {
	EventID    string
	Revision   int64
	ChangeTime time.Time
	Actor      string
	Action     event.Action
	Changes    string
}

func (historyRow) TableName() string { return "history" }
