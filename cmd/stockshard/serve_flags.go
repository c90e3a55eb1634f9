package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/stockshard/stockshard/server"
)

// serveFlags are the flags that serve and dev share.
type serveFlags struct {
	Listen         string     `default:"${default_address}" placeholder:"ADDR" help:"Where to serve gRPC. Default: ${default}."`
	HTTPListen     string     `default:"127.0.0.1:9464" placeholder:"ADDR" help:"Where to serve HTTP, or \"\" for nowhere. Default: ${default}."` //nolint:lll // A struct tag can't be split.
	MaxConnections number     `placeholder:"N" help:"The most connections to open to the database. Default: 32."`
	LogLevel       slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. Default: ${default}."`
	LogFormat      logFormat  `default:"text" enum:"text,json" placeholder:"FORMAT" help:"text or json. Default: ${default}."`

	Pprof bool `help:"Serve Go's profiles to admins, under /debug/pprof/ on the HTTP port."`

	TLSCert     string `placeholder:"FILE" help:"Serve TLS with this PEM certificate."`
	TLSKey      string `placeholder:"FILE" help:"The private key of --tls-cert."`
	TLSClientCA string `placeholder:"FILE" help:"Require client certificates signed by an authority in this PEM file."`
	TokensFile  string `placeholder:"FILE" help:"Let in only the services in this file: lines of SERVICE ROLE TOKEN."`
	Insecure    bool   `help:"Allow an address other than loopback without TLS or credentials."`

	FeedRetention time.Duration `default:"72h" placeholder:"DURATION" help:"How long the change feed keeps a change. Default: ${default}."`

	AbandonedRetention time.Duration `placeholder:"DURATION" help:"Purge orders this long after they end unsold. Default: keep them."`

	ExportStallTimeout time.Duration `default:"1m" placeholder:"DURATION" help:"How long an export may stall. Default: ${default}."`

	MaxConnectionAge time.Duration `default:"5m" placeholder:"DURATION" help:"When callers must reconnect, or 0 for never. Default: ${default}."` //nolint:lll // A struct tag can't be split.
}

type logFormat string

const logJSON logFormat = "json"

// Validate is called by kong.
func (f *serveFlags) Validate(command *kong.Context) error {
	// A client's flag in place of a server's, or an empty file name, would leave a server open that
	// was meant to be closed.
	for _, flag := range []string{"tls", "server-ca", "client-cert", "client-key", "token-file"} {
		if typed(command, flag) {
			return fmt.Errorf("--%s is for calling a server: a server takes --tls-cert, --tls-key, --tls-client-ca and --tokens-file", flag)
		}
	}
	for flag, file := range map[string]string{"tls-cert": f.TLSCert, "tls-client-ca": f.TLSClientCA, "tokens-file": f.TokensFile} {
		if file == "" && typed(command, flag) {
			return fmt.Errorf("--%s is empty: name a file", flag)
		}
	}
	switch {
	case f.Listen == "":
		// The system would take an empty address to mean any port on every interface.
		return errors.New("--listen is empty: give a host:port")
	case f.MaxConnections < 0:
		return errors.New("--max-connections can't be negative")
	case f.FeedRetention < time.Second:
		return errors.New("--feed-retention must be at least 1s")
	case f.AbandonedRetention != 0 && f.AbandonedRetention < time.Second:
		return errors.New("--abandoned-retention must be at least 1s, or 0 to keep all orders")
	case f.ExportStallTimeout < time.Second:
		return errors.New("--export-stall-timeout must be at least 1s")
	case f.MaxConnectionAge != 0 && f.MaxConnectionAge < time.Second:
		return errors.New("--max-connection-age must be at least 1s, or 0 for no limit")
	default:
		return nil
	}
}

func (f *serveFlags) config(dsn string) server.Config {
	return server.Config{
		DSN: dsn, Listen: f.Listen, HTTPListen: f.HTTPListen, MaxConnections: int(f.MaxConnections), Logger: f.logger(),
		TLSCert: f.TLSCert, TLSKey: f.TLSKey, TLSClientCA: f.TLSClientCA, TokensFile: f.TokensFile, Insecure: f.Insecure,
		FeedRetention: f.FeedRetention, AbandonedRetention: f.AbandonedRetention, ExportStallTimeout: f.ExportStallTimeout,
		Profiler: f.profiler(),
		// To the server, 0 means its default and a negative age means no limit.
		MaxConnectionAge: cmp.Or(f.MaxConnectionAge, -1),
	}
}

// profiler is made here, because importing pprof adds to the default mux, which a library must leave alone.
func (f *serveFlags) profiler() http.Handler {
	if !f.Pprof {
		return nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index) // The command line is left out, since it may have a password in it.
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

func (f *serveFlags) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == logJSON {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
