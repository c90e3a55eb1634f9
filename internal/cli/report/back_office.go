package report

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/internal/cli/sheet"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Settlement has a line for each day and ticket.
func Settlement(lines []*stockshardv1.SettlementLine) sheet.Table {
	return sheet.Table{
		Header:  []string{"day", "ticket_id", "sold", "returned", "written_off", "net", "final"},
		Numbers: []string{"sold", "returned", "written_off", "net"},
		Rows: func(yield func([]string, error) bool) {
			for _, l := range lines {
				cells := []string{l.GetDay(), l.GetTicketId()}
				for _, n := range []int64{l.GetSold(), l.GetReturned(), l.GetWrittenOff(), l.GetSold() - l.GetReturned()} {
					cells = append(cells, strconv.FormatInt(n, 10))
				}
				if !yield(append(cells, yesOrNo(l.GetFinal())), nil) {
					return
				}
			}
		},
	}
}

// Aligned shows a table for people.
func Aligned(from sheet.Table) string {
	t := newTable()
	for _, name := range from.Header {
		t.rows[0] = append(t.rows[0], strings.ToUpper(strings.ReplaceAll(strings.TrimSuffix(name, "_id"), "_", " ")))
	}
	for cells := range from.Rows {
		t.rows = append(t.rows, cells)
	}
	return t.String()
}

// Voided lists the orders that were voided, or that a dry run would void.
func Voided(response *stockshardv1.VoidOrdersResponse, dryRun bool) string {
	var text string
	var tickets int64
	if len(response.GetOrders()) > 0 {
		t := newTable("RESERVATION", "USER", "STATE BEFORE", "TICKETS")
		for _, o := range response.GetOrders() {
			t.add(o.GetReservationId(), o.GetUserId(), short(o.GetState(), "RESERVATION_STATE_"), o.GetTickets())
			tickets += o.GetTickets()
		}
		text = t.String()
	}
	if ids := response.GetUnknownUserIds(); len(ids) > 0 {
		text += "These users have no orders:\n" + bullets(ids)
	}
	if ids := response.GetUnknownReservationIds(); len(ids) > 0 {
		text += "These orders don't exist:\n" + bullets(ids)
	}
	verb := "Voided"
	if dryRun {
		verb = "Dry run: would void"
	}
	return text + fmt.Sprintf("%s %s, with %s.\n", verb, Count(int64(len(response.GetOrders())), "order"), Count(tickets, "ticket"))
}

// Adjusted shows the answer to an adjustment.
func Adjusted(response *stockshardv1.AdjustStockResponse) string {
	return cmp.Or(replayed(response, "this adjustment had already been made"), "Adjusted the stock.\n"+bullets(response.GetChanges()))
}
