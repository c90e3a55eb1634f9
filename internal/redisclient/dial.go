package redisclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
)

// TLSFiles name PEM files for a rediss URL. They are read for each new connection, so they may be
// replaced at any time.
type TLSFiles struct {
	// CA has the authorities that sign the nodes' certificates. Without it, the system's are trusted.
	CA string
	// Cert and Key are a client certificate, for nodes that ask for one.
	Cert, Key string
}

// addTo returns a copy of base that uses what the files hold now.
func (f TLSFiles) addTo(base *tls.Config) (*tls.Config, error) {
	config := base.Clone()
	if f.CA != "" {
		authorities, err := os.ReadFile(f.CA)
		if err != nil {
			return nil, fmt.Errorf("--redis-ca: %w", withoutPath(err))
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--redis-ca: %s has no PEM certificate", f.CA)
		}
	}
	if f.Cert != "" {
		pair, err := tls.LoadX509KeyPair(f.Cert, f.Key)
		if err != nil {
			return nil, fmt.Errorf("--redis-cert and --redis-key: %w", withoutPath(err))
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// withoutPath removes the file's name from an error, because the user may have given the key itself in
// place of a name.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// A dialer connects to nodes and sentinels. The library's own would check every certificate against
// the name of the URL's first host, and would never read a file again.
type dialer struct {
	files TLSFiles
	log   *slog.Logger

	mu       sync.Mutex
	lastGood *tls.Config // nil without TLS
	failing  bool
}

// newDialer takes the TLS settings of the URL, which are nil unless it asks for TLS.
func newDialer(fromURL *tls.Config, files TLSFiles, log *slog.Logger) (d *dialer, err error) {
	d = &dialer{files: files, log: log}
	switch {
	case (files.Cert == "") != (files.Key == ""):
		err = errors.New("give --redis-cert and --redis-key together")
	case fromURL != nil:
		d.lastGood, err = files.addTo(fromURL)
	case files != TLSFiles{}:
		err = errors.New("--redis-ca, --redis-cert and --redis-key need a URL that asks for TLS: write rediss in place of redis")
	}
	return d, err
}

func (d *dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	config := d.tlsConfig()
	if config == nil {
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	ownName := config.Clone()
	ownName.ServerName = "" // The name is then taken from addr.
	conn, err := (&tls.Dialer{Config: ownName}).DialContext(ctx, network, addr)
	if _, refused := errors.AsType[*tls.CertificateVerificationError](err); refused {
		// Nodes that announce bare addresses often share one certificate, for the name in the URL.
		if conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, network, addr); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// tlsConfig reads the files again. While they are bad, as in the middle of a rotation, it returns
// the last good settings.
func (d *dialer) tlsConfig() *tls.Config {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.lastGood == nil {
		return nil
	}
	config, err := d.files.addTo(d.lastGood)
	if err == nil {
		d.lastGood = config
	} else if !d.failing {
		d.log.Error("could not reload the certificates for Redis; the last good ones stay in force", "error", err)
	}
	d.failing = err != nil
	return d.lastGood
}
