package access

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/stockshard/stockshard/internal/reason"
)

// decodePEM refuses a damaged or unfinished block. The standard library skips one, so half of a
// chain or a bundle would be taken for all of it.
func decodePEM(data []byte) ([]*pem.Block, error) {
	var blocks []*pem.Block
	block, rest := pem.Decode(data)
	for ; block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	switch {
	case len(blocks) != bytes.Count(data, []byte("-----BEGIN")), bytes.HasPrefix(rest, []byte("-")):
		return nil, errors.New("a PEM block is damaged or unfinished")
	case len(blocks) == 0:
		return nil, errors.New("no PEM block was found")
	}
	return blocks, nil
}

func parseKeyPair(cert, key []byte) (*tls.Certificate, error) {
	if _, err := decodePEM(cert); err != nil {
		return nil, fmt.Errorf("the certificate: %w", err)
	}
	if _, err := decodePEM(key); err != nil {
		return nil, fmt.Errorf("the key: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &pair, err
}

// authorities sign clients' certificates.
type authorities struct {
	pool *x509.CertPool
	// keys holds the authorities' public keys, which stay the same when their certificates are
	// renewed.
	keys map[string]bool
}

func parseAuthorities(data []byte) (*authorities, error) {
	blocks, err := decodePEM(data)
	if err != nil {
		return nil, err
	}
	a := &authorities{pool: x509.NewCertPool(), keys: make(map[string]bool)}
	for i, block := range blocks {
		cert, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d is not a certificate: %w", i+1, err)
		}
		a.pool.AddCert(cert)
		a.keys[string(cert.RawSubjectPublicKeyInfo)] = true
	}
	return a, nil
}

// trustedCert returns the client's certificate if its authority is still trusted. The handshake has
// checked everything else, but the authorities may have changed since then.
func (a *authorities) trustedCert(state *tls.ConnectionState) *x509.Certificate {
	if state == nil {
		return nil
	}
	for _, chain := range state.VerifiedChains {
		if a.keys[string(chain[len(chain)-1].RawSubjectPublicKeyInfo)] {
			return chain[0]
		}
	}
	return nil
}

// namesOf returns a certificate's common name, DNS names and URIs.
func namesOf(cert *x509.Certificate) []string {
	names := append([]string{cert.Subject.CommonName}, cert.DNSNames...)
	for _, uri := range cert.URIs {
		names = append(names, uri.String())
	}
	return names
}

// nameOf returns the first of a certificate's names that is a valid id, or else its fingerprint.
func nameOf(cert *x509.Certificate) string {
	names := namesOf(cert)
	if i := slices.IndexFunc(names, func(name string) bool { return reason.CheckKey("", name) == nil }); i >= 0 {
		return names[i]
	}
	fingerprint := sha256.Sum256(cert.Raw)
	return fmt.Sprintf("certificate-%x", fingerprint[:8])
}
