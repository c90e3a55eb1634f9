package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// A Source says where a database is, and how to log in. Its files are read for each new
// connection, so they can be replaced while the service runs.
type Source struct {
	// DSN is in go-sql-driver's form, or a mysql:// URL. DSNFile holds one instead.
	DSN, DSNFile string
	// PasswordFile holds a password that replaces the DSN's.
	PasswordFile string

	// CA names a PEM file of authorities, one of which must have signed the server's certificate.
	CA string
	// ServerName is the name in that certificate, if it is not the DSN's host.
	ServerName string
	// Cert and Key name the PEM files of a client certificate.
	Cert, Key string
}

// config reads the source as it is now.
func (s Source) config() (*mysql.Config, error) {
	dsn := s.DSN
	if s.DSNFile != "" {
		if dsn != "" {
			return nil, errors.New("give --dsn or --dsn-file, not both")
		}
		text, err := readLine("--dsn-file", s.DSNFile)
		if err != nil {
			return nil, err
		}
		dsn = strings.TrimSpace(text)
	}
	cfg, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if s.PasswordFile != "" {
		if cfg.Passwd, err = readLine("--database-password-file", s.PasswordFile); err != nil {
			return nil, err
		}
	}
	return cfg, s.secure(cfg)
}

// readLine reads a file of one line, without the byte order mark or line break that an editor may add.
func readLine(flag, path string) (string, error) {
	data, err := readFile(flag, path)
	line := strings.TrimRight(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n")
	switch {
	case err != nil:
		return "", err
	case line == "":
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	case strings.ContainsAny(line, "\n\x00"):
		return "", fmt.Errorf("%s: %s must hold one line of UTF-8 text", flag, path)
	}
	return line, nil
}

// readFile doesn't quote the name of a missing file, because the user may have given the secret itself in
// place of a name.
func readFile(flag, path string) ([]byte, error) {
	info, err := os.Stat(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s must name a file: %w", flag, pathErr.Err)
	}
	if !info.Mode().IsRegular() { // A pipe could not be read again for the next connection.
		return nil, fmt.Errorf("%s: %s is not a regular file", flag, path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return data, nil
}

// secure makes cfg insist on TLS if the source has any setting for it.
func (s Source) secure(cfg *mysql.Config) error {
	if s.CA+s.ServerName+s.Cert+s.Key == "" {
		return nil
	}
	if cfg.TLSConfig != "" && cfg.TLSConfig != "true" {
		return fmt.Errorf("the DSN has tls=%s, but the --database flags for TLS always verify the server: remove that option",
			cfg.TLSConfig)
	}
	host, _, _ := net.SplitHostPort(cfg.Addr) // A socket's path has no host.
	cfg.TLS = &tls.Config{ServerName: cmp.Or(s.ServerName, host, "localhost")}
	cfg.AllowFallbackToPlaintext = false
	if s.CA != "" {
		authorities, err := readFile("--database-ca", s.CA)
		if err != nil {
			return err
		}
		cfg.TLS.RootCAs = x509.NewCertPool()
		if !cfg.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("--database-ca: %s holds no PEM certificate", s.CA)
		}
	}
	if s.Cert+s.Key == "" {
		return nil
	}
	pair, err := s.clientCertificate()
	cfg.TLS.Certificates = []tls.Certificate{pair}
	return err
}

func (s Source) clientCertificate() (pair tls.Certificate, err error) {
	if s.Cert == "" || s.Key == "" {
		return pair, errors.New("give --database-cert and --database-key together")
	}
	cert, certErr := readFile("--database-cert", s.Cert)
	key, keyErr := readFile("--database-key", s.Key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return pair, err
	}
	if pair, err = tls.X509KeyPair(cert, key); err != nil {
		return pair, fmt.Errorf("--database-cert and --database-key: %w", err)
	}
	return pair, nil
}
