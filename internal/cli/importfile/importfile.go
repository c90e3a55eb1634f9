// Package importfile reads the orders of a sale that began elsewhere, and checks them against an event.
package importfile

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/stockshard/stockshard/internal/cli/sheet"
	"github.com/stockshard/stockshard/internal/reason"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// OrderColumn is the column of the orders' ids.
var OrderColumn = sheet.Column{Names: []string{"reservation_id", "reservation", "order_id", "order"}}

// The places of the columns.
const (
	orderCell = iota
	userCell
	ticketCell
	quantityCell
	stateCell
	returnedCell
	holderCell
	seatCell
	updateTimeCell // Only an export of this service has it.
)

var columns = []sheet.Column{
	OrderColumn,
	{Names: []string{"user_id", "user"}},
	{Names: []string{"ticket_id", "ticket"}},
	{Names: []string{"quantity", "qty"}},
	{Names: []string{"state", "status"}, Optional: true},
	{Names: []string{"returned"}, Optional: true},
	{Names: []string{"holder_id", "holder"}, Optional: true},
	{Names: []string{"seat"}, Optional: true},
	{Names: []string{"update_time"}, Optional: true},
}

// An Order is the lines of a file that have one reservation_id.
type Order struct {
	Line     int // the first
	ID, User string
	Sold     bool // and not held
	Items    []*stockshardv1.Item
}

// A File is the orders that have tickets.
type File struct {
	*sheet.File
	Orders []*Order
	// Skipped counts the lines of orders that have none, such as cancelled ones.
	Skipped int
}

// Read fails at the first line that is wrong or ambiguous.
func Read(from *sheet.File) (*File, error) {
	rows, err := from.Table(columns...)
	if err != nil {
		return nil, err
	}
	f, byID := &File{File: from}, make(map[string]*Order)
	for _, row := range rows {
		if err := f.add(row, byID); err != nil {
			return nil, f.Errorf(row.Line, "%v", err)
		}
	}
	return f, nil
}

func (f *File) add(row sheet.Row, byID map[string]*Order) error {
	cells := row.Cells
	if cells[updateTimeCell] != "" {
		cells[orderCell], cells[userCell] = sheet.Unescape(cells[orderCell]), sheet.Unescape(cells[userCell])
	}
	line := &Order{Line: row.Line, ID: cells[orderCell], User: cells[userCell]}
	switch strings.ToUpper(cells[stateCell]) {
	case "", "CONFIRMED", "SOLD":
		line.Sold = true
	case "HELD":
	case "QUEUED", "EXPIRED", "CANCELLED", "REJECTED", "RETURNED":
		f.Skipped++
		return nil
	default:
		return fmt.Errorf("the state %.40q is unknown: write CONFIRMED, HELD or CANCELLED", cells[stateCell])
	}
	item, err := itemOf(cells)
	if err := cmp.Or(reason.CheckKey("reservation_id", line.ID), reason.CheckKey("user_id", line.User), err); err != nil {
		return err
	}
	if item.GetQuantity() == 0 {
		f.Skipped++
		return nil
	}
	if byID[line.ID] == nil {
		byID[line.ID], f.Orders = line, append(f.Orders, line)
	}
	return byID[line.ID].join(line, item)
}

// itemOf returns what a line still has.
func itemOf(cells []string) (*stockshardv1.Item, error) {
	quantity, quantityErr := strconv.ParseInt(cells[quantityCell], 10, 64)
	returned, returnedErr := strconv.ParseInt(cmp.Or(cells[returnedCell], "0"), 10, 64)
	item := &stockshardv1.Item{TicketId: cells[ticketCell], Quantity: quantity - returned}
	switch {
	case quantityErr != nil || quantity < 1:
		return nil, fmt.Errorf("the quantity %.40q is not a whole number from 1, written with digits only", cells[quantityCell])
	case returnedErr != nil || returned < 0 || returned > quantity:
		return nil, fmt.Errorf("returned is %.40q, which is not a whole number up to the quantity", cells[returnedCell])
	case cells[holderCell]+cells[seatCell] != "" && item.GetQuantity() > 1:
		return nil, fmt.Errorf("the line has one holder or seat for %d tickets: give each ticket a line", item.GetQuantity())
	}
	if cells[holderCell] != "" {
		item.HolderIds = []string{cells[holderCell]}
	}
	if cells[seatCell] != "" {
		item.Seats = []string{cells[seatCell]}
	}
	return item, nil
}

// join adds a line's item to its order.
func (o *Order) join(line *Order, item *stockshardv1.Item) error {
	if line.User != o.User || line.Sold != o.Sold {
		return fmt.Errorf("order %q has another user or state on line %d", o.ID, o.Line)
	}
	for _, earlier := range o.Items {
		switch {
		case earlier.GetTicketId() != item.GetTicketId():
		case len(item.GetHolderIds())+len(item.GetSeats()) == 0 || len(earlier.GetHolderIds())+len(earlier.GetSeats()) == 0:
			return fmt.Errorf(
				"order %q, from line %d, has ticket %q twice, so this may be a duplicate: remove it, or add up the quantities",
				o.ID, o.Line, item.GetTicketId())
		default:
			earlier.Quantity, earlier.HolderIds = earlier.GetQuantity()+1, append(earlier.HolderIds, item.GetHolderIds()...)
			earlier.Seats = append(earlier.Seats, item.GetSeats()...)
			return nil
		}
	}
	o.Items = append(o.Items, item)
	return nil
}
