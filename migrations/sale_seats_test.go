package migrations_test

import pb "github.com/stockshard/stockshard/proto/stockshard/v1"

const (
	lastSeats = `"user_id": "ann", "confirm": true, "items": [{"ticket_id": "adult", "seats": ["B-63", "B-64"]}]`
	allApart  = `"user_id": "cy", "items": [{"ticket_id": "adult", "quantity": 66, "allow_split": true}]`
)

// sellSeats stores chosen and picked seats, one that was written off, and a waiter who may be split.
func (r *recorder) sellSeats() {
	r.write(ok, reserve, about("play", "chosen", lastSeats))
	r.write(ok, refund, about("play", "chosen",
		`"return_id": "torn", "write_off": true, "items": [{"ticket_id": "adult", "seats": ["B-64"]}]`))
	r.write(ok, reserve, order("play", "picked", "bob", "adult=3", `"hold_ttl": "3600s"`))
	r.write(ok, submit, about("play", "waiter", allApart, waiting))
}

func (r *recorder) sellSeatsOn() {
	r.apply(play) // no changes
	r.read(new(pb.GetSeatsResponse), 1, "StockService.GetSeats", `{"event_id": "play", "id": "night", "show_held": true}`)
	r.write(ok, reserve, about("play", "chosen", lastSeats))
	r.write(ok, reserve, order("play", "picked", "bob", "adult=3"))
	r.write("SEAT_TAKEN", reserve, about("play", "new", lastSeats))
	r.write(ok, refund, about("play", "chosen", `"return_id": "rest", "all": true`))
	r.write(ok, cancel, about("play", "picked"))
	r.await("play", "waiter", held)
}
