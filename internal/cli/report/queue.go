package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Submitted shows the answer to a queued order.
func Submitted(response *stockshardv1.SubmitResponse) string {
	return Reserved(&stockshardv1.ReserveResponse{Reservation: response.GetReservation(), Replayed: response.GetReplayed()})
}

// Found shows one reservation, with its place in the queue if it has one.
func Found(response *stockshardv1.GetReservationResponse) string {
	t := reservationTable()
	addReservation(t, response.GetReservation(), response.GetPlaceInLine())
	return t.String() + details(response.GetReservation())
}

// Update shows what a watch has seen, on one line.
func Update(update *stockshardv1.WatchReservationResponse) string {
	return line(versionCells(update.GetReservation(), update.GetPlaceInLine())...)
}

// Change shows an entry of the feed on one line, which ends with its cursor.
func Change(change *stockshardv1.WatchChangesResponse) string {
	cells := versionCells(change.GetReservation(), 0)
	switch kind := change.GetKind(); {
	case kind == stockshardv1.ChangeKind_CHANGE_KIND_AMENDED:
		cells = append(cells, strings.TrimSpace("AMENDED "+showBasket("-", change.GetRemoved()))+" "+showBasket("+", change.GetAdded()))
	case kind > stockshardv1.ChangeKind_CHANGE_KIND_RETURNED: // The state shows what the earlier kinds did.
		cells = append(cells, short(kind, "CHANGE_KIND_"))
	}
	return line(append(cells, change.GetCursor())...)
}

func versionCells(r *stockshardv1.Reservation, place int64) []any {
	return []any{
		showTime(r.GetUpdateTime()), r.GetReservationId(), fmt.Sprintf("v%d", r.GetVersion()),
		cmp.Or(r.GetUserId(), none), showState(r, place), showItems(r),
	}
}

// line formats one row by itself, because a stream can't wait for later rows to align them.
func line(cells ...any) string {
	var t table
	t.add(cells...)
	return t.String()
}

// Consumers lists the readers of all events' changes.
func Consumers(consumers []*stockshardv1.Consumer) string {
	if len(consumers) == 0 {
		return "No consumers.\n"
	}
	t := newTable("CONSUMER", "BEHIND BY")
	for _, c := range consumers {
		t.add(c.GetName(), c.GetLag().AsDuration().Round(time.Millisecond))
	}
	return t.String()
}
