package report

import (
	"fmt"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// hotShare describes the stock that Redis may accept orders for, if the ticket has any.
func hotShare(share *stockshardv1.HotShare) string {
	if share == nil {
		return ""
	}
	redis := "no count from Redis"
	if c := share.GetRedis(); c != nil {
		redis = fmt.Sprintf("Redis will accept %d, has %d to write, last drift %+d", c.GetRemaining(), c.GetLogged(), c.GetLastDrift())
	}
	return fmt.Sprintf("Hot share: %d more; %s\n", share.GetRemaining(), redis)
}

// auditedShares returns a section on the tickets that have stock on a share, if any do.
func auditedShares(tickets []*stockshardv1.TicketAudit) (sections []string) {
	t := newTable("HOT TICKET", "ON ITS SHARE", "REDIS ACCEPTS", "TO WRITE", "LAST DRIFT")
	for _, ticket := range tickets {
		switch c := ticket.GetRedis(); {
		case c != nil:
			t.add(ticket.GetTicketId(), ticket.GetHotShare(), c.GetRemaining(), c.GetLogged(), c.GetLastDrift())
		case ticket.GetHotShare() > 0:
			t.add(ticket.GetTicketId(), ticket.GetHotShare(), none, none, none)
		}
	}
	return t.section()
}
