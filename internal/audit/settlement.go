package audit

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// finalAfter is how long after its end a day is final. An order's time is taken before its transaction commits.
const finalAfter = time.Minute

// A SettlementLine is what happened to one ticket on one day.
type SettlementLine struct {
	Day                        event.Day
	Ticket                     string
	Sold, Returned, WrittenOff int64 // WrittenOff is part of Returned
	Final                      bool
}

// A Settlement sums sales and returns by the day on which each happened. Nothing that an order does later changes
// those, so a past day stays as it is.
type Settlement struct {
	Zone        event.Zone
	First, Last event.Day // 0 leaves that end open

	lines map[dayAndTicket]*SettlementLine
}

type dayAndTicket struct {
	day    event.Day
	ticket string
}

// Add counts a reservation.
func (s *Settlement) Add(r *sale.Reservation, records Records) {
	if r.ConfirmTime.IsZero() {
		return
	}
	var added sale.Basket
	for _, a := range records.Amendments {
		if !a.Sold {
			continue
		}
		added = append(added, a.Add...)
		for _, item := range a.Add {
			s.line(a.Time, item).Sold += item.Quantity
		}
		for _, item := range a.Remove {
			s.line(a.Time, item).Returned += item.Quantity
		}
	}
	for _, item := range r.Items.Merged() {
		if n := item.Quantity - added.QuantityOf(item.Ticket); n > 0 && r.From == "" { // A transfer sells nothing.
			s.line(r.ConfirmTime, item).Sold += n
		}
	}
	for _, ret := range records.Returns {
		for _, item := range ret.Items {
			line := s.line(ret.Time, item)
			line.Returned += item.Quantity
			if ret.WriteOff {
				line.WrittenOff += item.Quantity
			}
		}
	}
}

func (s *Settlement) line(at time.Time, item sale.Item) *SettlementLine {
	key := dayAndTicket{s.Zone.DayOf(at), item.Ticket}
	if s.lines == nil {
		s.lines = make(map[dayAndTicket]*SettlementLine)
	}
	if s.lines[key] == nil {
		s.lines[key] = &SettlementLine{Day: key.day, Ticket: key.ticket}
	}
	return s.lines[key]
}

// Lines returns the days that were asked for, in order. now must be from before the reservations were read.
func (s *Settlement) Lines(now time.Time) (lines []SettlementLine) {
	for _, line := range s.lines {
		if line.Day >= s.First && (s.Last == 0 || line.Day <= s.Last) {
			line.Final = line.Day < s.Zone.DayOf(now.Add(-finalAfter))
			lines = append(lines, *line)
		}
	}
	slices.SortFunc(lines, func(a, b SettlementLine) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), strings.Compare(a.Ticket, b.Ticket))
	})
	return lines
}
