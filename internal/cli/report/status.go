package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/internal/cli/derive"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// EventList shows the events that can be read, and then says which can't.
func EventList(list *stockshardv1.ListEventsResponse) string {
	var sections []string
	if len(list.GetEvents()) > 0 || len(list.GetDamagedEvents()) == 0 {
		sections = append(sections, Events(list.GetEvents()))
	}
	if damaged := list.GetDamagedEvents(); len(damaged) > 0 {
		t := newTable("DAMAGED EVENT", "PROBLEM")
		for _, e := range damaged {
			t.add(e.GetEventId(), e.GetProblem())
		}
		sections = append(sections, t.String()+"Mend one with \"stockshard apply FILE\", or remove it with \"stockshard delete EVENT\".\n")
	}
	return strings.Join(sections, "\n")
}

// Events lists events, one a line.
func Events(events []*stockshardv1.Event) string {
	if len(events) == 0 {
		return "No events. Create one with \"stockshard apply FILE\".\n"
	}
	t := newTable("EVENT", "TICKETS", "POOLS", "PAUSED", "SALE START", "SALE END")
	for _, e := range events {
		t.add(e.GetEventId(), len(e.GetTickets()), len(e.GetPools()), yesOrNo(e.GetPaused()),
			showTime(e.GetSaleStartTime()), showTime(e.GetSaleEndTime()))
	}
	return t.String()
}

// screenTickets is how many tickets fit on a screen, beside the rest of a status.
const screenTickets = 30

// Status shows an event, and a line for each ticket. totals may be nil. Without all, a long list is cut.
func Status(
	event *stockshardv1.GetEventResponse, availability *stockshardv1.GetAvailabilityResponse,
	totals *stockshardv1.GetTotalsResponse, all bool,
) string {
	byTicket := make(map[string]*stockshardv1.TicketTotals)
	for _, t := range totals.GetTickets() {
		byTicket[t.GetTicketId()] = t
	}
	shown, more := availability.GetTickets(), ""
	if !all && len(shown) > screenTickets {
		shown, more = shown[:screenTickets], fmt.Sprintf("And %d more: add --all-tickets, or --ticket ID.\n", len(shown)-screenTickets)
	}
	tickets := newTable("TICKET", "STATE", "RELEASED", "AVAILABLE", "HELD", "SOLD", "WAITING", "NEXT RELEASE")
	for _, t := range shown {
		sum := byTicket[t.GetTicketId()]
		count := func(n int64) string {
			if sum == nil {
				return none
			}
			return strconv.FormatInt(n, 10)
		}
		tickets.add(t.GetTicketId(), short(t.GetSaleState(), "SALE_STATE_"), count(sum.GetReleased()), t.GetAvailable(),
			count(sum.GetHeld()), count(sum.GetSold()), count(sum.GetWaiting()), showTime(t.GetNextReleaseTime()))
	}
	return Events([]*stockshardv1.Event{event.GetEvent()}) + "\n" + tickets.String() + more + allocations(event) + advice(event.GetStock())
}

func allocations(event *stockshardv1.GetEventResponse) string {
	if len(event.GetEvent().GetAllocations()) == 0 {
		return ""
	}
	left := make(map[string]int64)
	for _, stock := range event.GetStock() {
		left[stock.GetAllocationId()] += derive.Remaining(stock)
	}
	t := newTable("ALLOCATION", "SET ASIDE", "LEFT", "START", "END")
	for _, a := range event.GetEvent().GetAllocations() {
		var units int64
		for _, aside := range a.GetSetAside() {
			units += aside.GetQuantity()
		}
		t.add(a.GetAllocationId(), units, left[a.GetAllocationId()], showTime(a.GetStartTime()), showTime(a.GetEndTime()))
	}
	return "\n" + t.String()
}

// advice points to the rows, if any stock should be split differently.
func advice(stocks []*stockshardv1.Stock) string {
	for _, stock := range stocks {
		if n := stock.GetAdvisedShardCount(); n != int64(len(stock.GetRows())) && stock.GetAllocationId() == "" {
			return fmt.Sprintf("\nThe advised shard count of %s is %d: --rows says why.\n", stock.GetResourceId(), n)
		}
	}
	return ""
}

// Availability shows what is left of the tickets of several events.
func Availability(events []*stockshardv1.EventAvailability) string {
	t := newTable("EVENT", "TICKET", "STATE", "AVAILABLE", "CAPACITY", "NEXT RELEASE")
	for _, e := range events {
		for _, a := range e.GetTickets() {
			t.add(e.GetEventId(), a.GetTicketId(), short(a.GetSaleState(), "SALE_STATE_"), a.GetAvailable(), a.GetCapacity(),
				showTime(a.GetNextReleaseTime()))
		}
	}
	return t.String()
}
