package server

import (
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// A link is something that commands of a Batch may have in common: a reservation or a serial.
type link struct{ event, reservation, serial string }

// linksOf returns what a request is about. Only a transfer has two different links.
func linksOf(request eventRequest) (first, second link) {
	first.event = request.GetEventId()
	switch r := request.(type) {
	case *pb.TransferRequest:
		first.reservation = r.GetReservationId()
		return first, link{event: first.event, reservation: r.GetToReservationId()}
	case *pb.CheckInRequest:
		first.serial = r.GetSerial()
	case reservationRequest:
		first.reservation = r.GetReservationId()
	}
	return first, first
}

// chainsOf divides commands into chains, each of which must run in the order given. Commands that have a link in
// common are in the same chain, so a transfer joins the chains of its two reservations.
func chainsOf(commands []batchCommand) (chains [][]batchCommand) {
	joinedTo := make(map[link]link)
	root := func(l link) link {
		for next, joined := joinedTo[l]; joined; next, joined = joinedTo[l] {
			l = next
		}
		return l
	}
	for _, c := range commands {
		if first, second := linksOf(c.request); root(first) != root(second) {
			joinedTo[root(second)] = root(first)
		}
	}
	chainOf := make(map[link]int, len(commands))
	for _, c := range commands {
		first, _ := linksOf(c.request)
		key := root(first)
		if _, known := chainOf[key]; !known {
			chainOf[key], chains = len(chains), append(chains, nil)
		}
		chains[chainOf[key]] = append(chains[chainOf[key]], c)
	}
	return chains
}
