package report

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// CheckedIn shows the answer to a check-in.
func CheckedIn(response *stockshardv1.CheckInResponse) string {
	return issuedTable(response.GetTicket()) + cmp.Or(replayed(response, "this scan had already admitted the ticket"), "Admitted.\n")
}

func issuedTable(tickets ...*stockshardv1.IssuedTicket) string {
	t := newTable("TICKET", "SEAT", "SERIAL", "HOLDER", "REVOKED", "CHECKED IN")
	for _, ticket := range tickets {
		t.add(ticket.GetTicketId(), cmp.Or(ticket.GetSeat(), none), cmp.Or(ticket.GetSerial(), none), cmp.Or(ticket.GetHolderId(), none),
			yesOrNo(ticket.GetRevoked()), cmp.Or(showCheckIns(ticket, showTime), none))
	}
	return t.String()
}

// showCheckIns writes each use as its time, after its pool if it has one.
func showCheckIns(ticket *stockshardv1.IssuedTicket, format func(*timestamppb.Timestamp) string) string {
	uses := make([]string, len(ticket.GetCheckIns()))
	for i, use := range ticket.GetCheckIns() {
		uses[i] = strings.TrimSpace(use.GetPoolId() + " " + format(use.GetTime()))
	}
	return strings.Join(uses, ", ")
}
