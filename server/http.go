package server

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/reason"
)

// serveHTTP serves on a listener that was opened for the configured address.
func (s *Server) serveHTTP(listener *net.TCPListener, configured string, handler http.Handler) {
	if s.guard.Authenticates() {
		handler = s.requireReader(handler)
	} else if listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		handler = requireLocalHost(handler, hostOf(configured))
	}
	patience := s.stalls.patience
	s.http = &http.Server{
		Handler: handler, ReadHeaderTimeout: patience / 2, ReadTimeout: patience, IdleTimeout: 2 * time.Minute,
		// This covers the handler too, which may wait for the database.
		WriteTimeout: 6 * patience,
		// Anyone can fail a handshake, and so could fill the log.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	s.httpAddr = listener.Addr().String()
	var secured net.Listener = listener
	if config := s.guard.TLSConfig(); config != nil {
		secured = tls.NewListener(listener, config)
	}
	s.loops.Go(func() {
		if err := s.http.Serve(secured); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP port failed; the sale goes on", "error", err)
		}
	})
}

func (s *Server) requireReader(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, _, stop, err := s.guard.Watch(r.Context(), access.Proof{Token: tokenOf(r), TLS: r.TLS}, access.Reader)
		if err != nil { // Every role includes reader, so this is never a denial.
			w.Header().Add("WWW-Authenticate", `Basic realm="stockshard: any user name, and a token as the password"`)
			w.Header().Add("WWW-Authenticate", `Bearer realm="stockshard"`)
			http.Error(w, string(reason.Of(err))+": "+err.Error(), http.StatusUnauthorized)
			return
		}
		defer stop()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// tokenOf also takes a token as a password, which is what a browser can ask for.
func tokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "bearer") {
		return token
	}
	return ""
}

// requireLocalHost stops DNS rebinding, by which a web page points its own host name at loopback.
// The page's requests still carry that name, so any name but localhost and the configured one is
// refused.
func requireLocalHost(next http.Handler, configured string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := hostOf(r.Host)
		if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && host != configured {
			http.Error(w, "without credentials, this port answers only to localhost or an IP address", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostOf(address string) string { return strings.ToLower((&url.URL{Host: address}).Hostname()) }
