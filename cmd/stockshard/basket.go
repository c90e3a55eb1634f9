package main

import (
	"fmt"
	"slices"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// item is TICKET or TICKET=QUANTITY. For one issued ticket, it is TICKET@HOLDER, TICKET/SERIAL or TICKET/SERIAL@HOLDER.
type item struct {
	ticket           string
	quantity         number
	holders, serials []string
}

func (i *item) UnmarshalText(text []byte) error {
	// A holder's id may have any character, so it is cut off first.
	rest, holder, hasHolder := strings.Cut(string(text), "@")
	rest, serial, hasSerial := strings.Cut(rest, "/")
	ticket, quantity, hasQuantity := strings.Cut(rest, "=")
	*i = item{ticket: ticket, quantity: 1}
	if hasHolder {
		i.holders = []string{holder}
	}
	if hasSerial {
		i.serials = []string{serial}
	}
	switch {
	case hasQuantity && (hasHolder || hasSerial):
		return fmt.Errorf("%q has a quantity, but a holder or serial stands for one ticket; write one for each, as in day@ann day@bob", text)
	case hasQuantity && i.quantity.UnmarshalText([]byte(quantity)) != nil:
		return fmt.Errorf("%q is not TICKET or TICKET=QUANTITY, such as general=2", text)
	}
	return nil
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
	}
	return lines
}

// joins reports whether the item names an issued ticket in the same way as a line does.
func (i *item) joins(line *stockshardv1.Item) bool {
	return line.GetTicketId() == i.ticket && len(i.holders)+len(i.serials) > 0 &&
		(len(line.GetHolderIds()) > 0) == (len(i.holders) > 0) && (len(line.GetSerials()) > 0) == (len(i.serials) > 0)
}
