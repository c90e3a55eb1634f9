package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/reason"
)

// routes returns all that the HTTP port serves.
func (s *Server) routes(cfg Config, addr *net.TCPAddr, page http.Handler) http.Handler {
	inner := http.NewServeMux()
	inner.Handle("GET /metrics", s.require(access.Metrics, promhttp.HandlerFor(s.metrics.Registry, promhttp.HandlerOpts{})))
	inner.Handle("/", s.require(access.Reader, page))
	if cfg.Profiler != nil {
		inner.Handle("GET /debug/pprof/", s.require(access.Admin, cfg.Profiler))
	}
	if cfg.HTTPAPI {
		api := s.httpAPI()
		for _, service := range s.services() {
			inner.Handle("/"+service.ServiceName+"/", onlyPost(api))
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", probeHandler(func() bool { return true }))
	mux.HandleFunc("GET /readyz", probeHandler(s.ready))
	if !s.guard.Authenticates() && addr.IP.IsLoopback() {
		mux.Handle("/", requireLocalHost(inner, hostOf(cfg.HTTPListen)))
	} else {
		mux.Handle("/", inner)
	}
	return mux
}

// probeHandler needs no credential, and so tells nothing but yes or no.
func probeHandler(passes func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if passes() {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	}
}

func (s *Server) serveHTTP(listener *net.TCPListener, handler http.Handler) {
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
	// A probe has no client certificate. Every other route refuses a request without one.
	if config := s.guard.TLSConfig(tls.VerifyClientCertIfGiven); config != nil {
		secured = tls.NewListener(listener, config)
	}
	s.loops.Go(func() {
		if err := s.http.Serve(secured); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the HTTP port failed; the sale goes on", "error", err)
		}
	})
}

// require refuses the requests of those who lack a role.
func (s *Server) require(role access.Role, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, _, stop, err := s.guard.Watch(r.Context(), access.Proof{Token: tokenOf(r), TLS: r.TLS}, role)
		if err != nil {
			w.Header().Add("WWW-Authenticate", `Basic realm="stockshard: any user name, and a token as the password"`)
			w.Header().Add("WWW-Authenticate", `Bearer realm="stockshard"`)
			http.Error(w, string(reason.Of(err))+": "+err.Error(), runtime.HTTPStatusFromCode(codeOf(reason.Of(err))))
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
