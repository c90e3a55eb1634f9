package store

import (
	"encoding/json"

	"github.com/stockshard/stockshard/internal/sale"
)

// The columns of the first release hold only what that release knows. All else is JSON in a column named details,
// which is NULL for a plain order. The types here are stored formats.

// orderDetails are the details of a reservation.
type orderDetails struct {
	sale.Details
	// Items replaces the column items, which is then only a summary, or empty. It is empty if the basket is plain.
	Items sale.Basket `json:"items,omitempty"`
}

func detailsOf(r *sale.Reservation) orderDetails {
	if r.Items.Plain() {
		return orderDetails{Details: r.Details}
	}
	return orderDetails{r.Details, r.Items}
}

func (d orderDetails) empty() bool { return d.Empty() && len(d.Items) == 0 }

func (d orderDetails) addTo(r *sale.Reservation) {
	r.Details = d.Details
	if len(d.Items) > 0 {
		r.Items = d.Items
	}
}

// returnDetails are the details of a return.
type returnDetails struct {
	WriteOff bool        `json:"write_off,omitempty"`
	Items    sale.Basket `json:"items,omitempty"`
}

// changeDetails are the details of one change in a row of the feed, whose column holds a list of them. A change is
// left out of the list if its order is plain, and its kind follows from its state.
type changeDetails struct {
	Index int `json:"n"` // of the change in its row
	orderDetails
	sale.Change
}

func encodeOrderDetails(r *sale.Reservation) []byte {
	if d := detailsOf(r); !d.empty() {
		return marshal(d)
	}
	return nil
}

func encodeReturnDetails(r *sale.Return) []byte {
	if r.WriteOff || !r.Items.Plain() {
		return marshal(returnDetails{r.WriteOff, r.Items})
	}
	return nil
}

func encodeChangeDetails(list []*sale.Reservation) []byte {
	var all []changeDetails
	for i, r := range list {
		d := changeDetails{i, detailsOf(r), r.Change}
		d.Asked, d.Code = nil, "" // These serve only to judge later commands.
		if !d.empty() || d.Kind != r.ImpliedKind() || len(d.Added)+len(d.Removed) > 0 {
			all = append(all, d)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return marshal(all)
}

// addChangeDetails completes the changes of one row of the feed.
func addChangeDetails(list []*sale.Reservation, details []byte) error {
	for _, r := range list {
		r.Change.Kind = r.ImpliedKind()
	}
	var all []changeDetails
	if err := unmarshal(details, &all); err != nil {
		return err
	}
	for _, d := range all {
		if d.Index < 0 || d.Index >= len(list) {
			return errBadChanges
		}
		d.addTo(list[d.Index])
		list[d.Index].Change = d.Change
	}
	return nil
}

// holderText returns what any details that name a holder contain.
func holderText(id string) []byte { return append([]byte(`"holder":`), marshal(id)...) }

func marshal[T any](details T) []byte {
	text, err := json.Marshal(details)
	if err != nil {
		panic(err) // Details hold only text, numbers and the database's own times.
	}
	return text
}

// unmarshal leaves details as they are if the column is NULL.
func unmarshal[T any](column []byte, details *T) error {
	if column == nil {
		return nil
	}
	return json.Unmarshal(column, details)
}
