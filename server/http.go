package server

import (
	"errors"
	"net"
	"net/http"
	"time"
)

func (s *Server) serveHTTP(listener net.Listener) {
	s.http = &http.Server{Handler: s.telemetry.handler, ReadHeaderTimeout: 5 * time.Second}
	s.httpAddr = listener.Addr().String()
	s.background.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP port failed; the sale goes on", "error", err)
		}
	})
}
