package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func routes(s *shop, points *ledger) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		o, err := s.parseOrder(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer(w, s.buy(r.Context(), o), fmt.Sprintf("sold for %d cents", o.price()))
	})
	mux.HandleFunc("DELETE /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		answer(w, s.takeBack(r.Context(), r.PathValue("id")), "returned and refunded")
	})
	mux.HandleFunc("GET /orders/{id}/workshop", func(w http.ResponseWriter, r *http.Request) {
		p, err := s.place(r.Context(), r.PathValue("id"))
		answer(w, err, p.session+" "+p.serial)
	})
	mux.HandleFunc("PUT /orders/{id}/workshop/{session}", func(w http.ResponseWriter, r *http.Request) {
		p, err := s.swap(r.Context(), r.PathValue("id"), r.PathValue("session"))
		answer(w, err, p.session+" "+p.serial)
	})
	mux.HandleFunc("POST /gate/{serial}", func(w http.ResponseWriter, r *http.Request) {
		session, err := s.scan(r.Context(), r.PathValue("serial"))
		answer(w, err, "admitted to "+session)
	})
	mux.HandleFunc("GET /points/{user}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, points.balance(r.PathValue("user")))
	})
	return mux
}

// parseOrder leaves the ids and the range of seats for the service to check.
func (s *shop) parseOrder(r *http.Request) (o order, err error) {
	o = order{id: r.PathValue("id"), user: r.FormValue("user"), card: cmp.Or(card(r.FormValue("card")), goodCard)}
	if o.seats, err = strconv.ParseInt(cmp.Or(r.FormValue("seats"), "1"), 10, 64); err != nil {
		return o, errors.New("seats must be a whole number")
	}
	if o.coupon, err = strconv.ParseBool(cmp.Or(r.FormValue("coupon"), "false")); err != nil {
		return o, errors.New("coupon must be true or false")
	}
	if o.card != goodCard && o.card != declinedCard && o.card != slowCard {
		return o, errors.New("card must be good, declined or slow")
	}
	o.session, o.holder = r.FormValue("workshop"), s.holderID(r.FormValue("document"))
	if o.session != "" && strings.TrimSpace(r.FormValue("document")) == "" {
		return o, errors.New("a workshop needs the document of the person who will attend")
	}
	return o, nil
}

func answer(w http.ResponseWriter, err error, success string) {
	if err != nil {
		http.Error(w, err.Error(), httpStatus(err))
		return
	}
	fmt.Fprintln(w, success)
}

func httpStatus(err error) int {
	switch code := status.Code(err); {
	case errors.Is(err, errUnsettled):
		return http.StatusServiceUnavailable
	case errors.Is(err, errDeclined):
		return http.StatusPaymentRequired
	case code == codes.InvalidArgument:
		return http.StatusBadRequest
	case code == codes.NotFound:
		return http.StatusNotFound
	case code == codes.FailedPrecondition, code == codes.AlreadyExists:
		return http.StatusConflict
	default:
		return http.StatusServiceUnavailable
	}
}
