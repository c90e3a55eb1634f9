package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// tokenVariable has no flag, since other users of a machine can read a command line.
const tokenVariable = "STOCKSHARD_TOKEN"

// credentialFlags say how to secure calls to a server.
type credentialFlags struct {
	TLS                 bool   `help:"Use TLS, and trust the system's authorities. The next four flags imply it."`
	ServerCA            string `placeholder:"FILE" help:"Trust the authorities in this PEM file instead."`
	ServerName          string `placeholder:"NAME" help:"The name in the server's certificate, if it isn't the host of --server."`
	ClientCert          string `placeholder:"FILE" help:"Your certificate, for mutual TLS."`
	ClientKey           string `placeholder:"FILE" help:"Its private key."`
	TokenFile           string `placeholder:"FILE" help:"A file that holds your token. Default: the value of STOCKSHARD_TOKEN."`
	AllowCleartextToken bool   `help:"Send the token to another machine without TLS."`
}

func (f *credentialFlags) token() (string, error) {
	if f.TokenFile == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	content, err := readSecret("--token-file", f.TokenFile)
	if err != nil {
		return "", err
	}
	if words := strings.Fields(strings.TrimPrefix(string(content), "\ufeff")); len(words) == 1 {
		return words[0], nil
	}
	return "", errors.New("--token-file must hold one token, and nothing else")
}

// tlsConfig returns nil for clear text.
func (f *credentialFlags) tlsConfig() (*tls.Config, error) {
	if !f.TLS && f.ServerCA+f.ServerName+f.ClientCert+f.ClientKey == "" {
		return nil, nil
	}
	config := &tls.Config{ServerName: f.ServerName}
	if f.ServerCA != "" {
		authorities, err := os.ReadFile(f.ServerCA)
		if err != nil {
			return nil, fmt.Errorf("--server-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("--server-ca: %s holds no PEM certificate", f.ServerCA)
		}
	}
	if f.ClientCert == "" && f.ClientKey == "" {
		return config, nil
	}
	pair, err := f.keyPair()
	config.Certificates = []tls.Certificate{pair}
	return config, err
}

func (f *credentialFlags) keyPair() (pair tls.Certificate, err error) {
	if f.ClientCert == "" || f.ClientKey == "" {
		return pair, errors.New("--client-cert and --client-key go together: give both")
	}
	cert, certErr := readSecret("--client-cert", f.ClientCert)
	key, keyErr := readSecret("--client-key", f.ClientKey)
	if err := errors.Join(certErr, keyErr); err != nil {
		return pair, err
	}
	if pair, err = tls.X509KeyPair(cert, key); err != nil {
		return pair, fmt.Errorf("--client-cert and --client-key: %w", err)
	}
	return pair, nil
}

// readSecret leaves the file's name out of its error, because the user may have given the secret
// itself in place of a name.
func readSecret(flag, name string) ([]byte, error) {
	content, err := os.ReadFile(name)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s must name a file that you can read: %w", flag, e.Err)
	}
	return content, err
}
