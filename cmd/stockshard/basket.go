package main

import (
	"fmt"
	"slices"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// item is TICKET or TICKET=QUANTITY. For one issued ticket, it is TICKET/SERIAL or TICKET:SEAT, or either or just TICKET
// followed by @HOLDER.
type item struct {
	ticket                  string
	quantity                number
	holders, serials, seats []string
}

func (i *item) UnmarshalText(text []byte) error {
	// A holder's id may have any character, so it is cut off first.
	rest, holder, hasHolder := strings.Cut(string(text), "@")
	rest, seat, hasSeat := strings.Cut(rest, ":")
	rest, serial, hasSerial := strings.Cut(rest, "/")
	ticket, quantity, hasQuantity := strings.Cut(rest, "=")
	*i = item{ticket: ticket, quantity: 1}
	if hasHolder {
		i.holders = []string{holder}
	}
	if hasSerial {
		i.serials = []string{serial}
	}
	if hasSeat {
		i.seats = []string{seat}
	}
	switch {
	case hasQuantity && i.named():
		return fmt.Errorf("%q has a quantity, but a holder, serial or seat is for one ticket; write one for each, as in day@ann day@bob",
			text)
	case hasQuantity && i.quantity.UnmarshalText([]byte(quantity)) != nil:
		return fmt.Errorf("%q is not TICKET or TICKET=QUANTITY, such as general=2", text)
	}
	return nil
}

func (i *item) named() bool { return len(i.holders)+len(i.serials)+len(i.seats) > 0 }

// splitFlag is for the commands that may have seats picked.
type splitFlag struct {
	AllowSplit bool `help:"Take seats that are apart, if there are none together."`
}

func (f splitFlag) basket(items []item) []*stockshardv1.Item {
	lines := basket(items)
	for _, line := range lines {
		line.AllowSplit = f.AllowSplit
	}
	return lines
}

// basket puts the issued tickets of one id on one line, because a basket has room for fewer lines than tickets.
func basket(items []item) (lines []*stockshardv1.Item) {
	for _, item := range items {
		i := slices.IndexFunc(lines, item.joins)
		if i < 0 {
			i, lines = len(lines), append(lines, &stockshardv1.Item{TicketId: item.ticket})
		}
		line := lines[i]
		line.Quantity += int64(item.quantity)
		line.HolderIds, line.Serials = append(line.HolderIds, item.holders...), append(line.Serials, item.serials...)
		line.Seats = append(line.Seats, item.seats...)
	}
	return lines
}

// joins reports whether the item names an issued ticket in the same way as a line does.
func (i *item) joins(line *stockshardv1.Item) bool {
	return line.GetTicketId() == i.ticket && i.named() && (len(line.GetSeats()) > 0) == (len(i.seats) > 0) &&
		(len(line.GetHolderIds()) > 0) == (len(i.holders) > 0) && (len(line.GetSerials()) > 0) == (len(i.serials) > 0)
}
