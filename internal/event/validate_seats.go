package event

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/seat"
)

// validateSeats checks the plans. It comes before the check of the capacities, which follow from them.
func (d *Declaration) validateSeats(x index) error {
	var total int64
	for path, id := range d.paths() {
		if supply := x.Supply(id); supply.Seated() || len(supply.Blocked) > 0 {
			if err := supply.validateSeating(path()); err != nil {
				return err
			}
			if total += supply.Capacity + int64(len(supply.Blocked)); total > maxSeats {
				return reason.Invalid(path()+".seat_rows", "bring the event to %d seats; the most is %d", total, maxSeats)
			}
		}
	}
	for i, t := range d.Tickets {
		for j, draw := range t.Draws {
			if draw.Units > 1 && x.Supply(draw.Pool).Seated() {
				return reason.Invalid(fmt.Sprintf("event.tickets[%d].draws[%d].units", i, j),
					"is %d, but pool %q has seats, and a ticket is for one seat", draw.Units, draw.Pool)
			}
		}
	}
	return nil
}

func (s Supply) validateSeating(path string) error {
	if len(s.Waves) > 0 {
		return reason.Invalid(path+".releases", "can't add to seats; block some, and unblock them later")
	}
	if err := validateRows(path+".seat_rows", s.SeatRows); err != nil {
		return err
	}
	plan, blocked := seat.NewPlan(s.SeatRows), make(map[string]bool, len(s.Blocked))
	for i, name := range s.Blocked {
		if _, exists := plan.Index(name); !exists {
			return reason.Invalid(fmt.Sprintf("%s.blocked_seats[%d]", path, i),
				"%.64q is in none of the seat_rows; write ROW-NUMBER, as in A-12", name)
		}
		if blocked[name] {
			return reason.Invalid(fmt.Sprintf("%s.blocked_seats[%d]", path, i), "%q is listed twice", name)
		}
		blocked[name] = true
	}
	if s.Capacity != s.OpenSeats() {
		return reason.Invalid(path+".capacity", "is %d, but %d seats are open", s.Capacity, s.OpenSeats())
	}
	return nil
}

func validateRows(field string, rows []seat.Row) error {
	order := make([]int, len(rows))
	for i, row := range rows {
		path := fmt.Sprintf("%s[%d]", field, i)
		if err := cmp.Or(
			reason.CheckKey(path+".name", row.Name), checkCount(path+".first", int64(row.First), 0, maxSeatNumber),
			checkCount(path+".last", int64(row.Last), int64(row.First), maxSeatNumber),
		); err != nil {
			return err
		}
		if len(row.Name) > maxRowNameBytes || strings.ContainsAny(row.Name, ",@") {
			return reason.Invalid(path+".name", `%q must have at most %d bytes, and no "," or "@"`, row.Name, maxRowNameBytes)
		}
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(rows[a].Name, rows[b].Name), rows[a].First-rows[b].First)
	})
	for k := 1; k < len(order); k++ {
		if i, j := order[k-1], order[k]; rows[i].Name == rows[j].Name && rows[j].First <= rows[i].Last {
			return reason.Invalid(fmt.Sprintf("%s[%d]", field, max(i, j)), "overlaps seat_rows[%d]: both have seat %s-%d",
				min(i, j), rows[j].Name, rows[j].First)
		}
	}
	return nil
}
