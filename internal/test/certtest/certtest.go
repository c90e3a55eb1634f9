// Package certtest makes certificates and credential files for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Cert is a certificate with its key, also as PEM and in files.
type Cert struct {
	tls.Certificate
	CertPEM, KeyPEM   string
	CertFile, KeyFile string

	t testing.TB
}

// NewCA returns a new authority.
func NewCA(t testing.TB) *Cert {
	t.Helper()
	return sign(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue returns a certificate for a client, or for a server on 127.0.0.1.
func (ca *Cert) Issue(commonName string, dnsNames ...string) *Cert {
	ca.t.Helper()
	return sign(ca.t, ca, &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, DNSNames: dnsNames, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	})
}

// IssueForName returns a certificate for a server that is valid for one name, and for no address.
func (ca *Cert) IssueForName(name string) *Cert {
	ca.t.Helper()
	return sign(ca.t, ca, &x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}})
}

// ClientConfig returns a configuration that trusts ca, and presents cert unless it is nil.
func (ca *Cert) ClientConfig(cert *Cert) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(ca.Leaf)
	if cert != nil {
		config.Certificates = []tls.Certificate{cert.Certificate}
	}
	return config
}

func sign(t testing.TB, ca *Cert, template *x509.Certificate) *Cert {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		signer = ca.Certificate
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	c := &Cert{
		CertPEM: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		KeyPEM:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		t:       t,
	}
	c.CertFile, c.KeyFile = File(t, c.CertPEM), File(t, c.KeyPEM)
	c.Certificate, err = tls.X509KeyPair([]byte(c.CertPEM), []byte(c.KeyPEM))
	require.NoError(t, err)
	return c
}

// File returns the name of a new file, which is removed when t ends.
func File(t testing.TB, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	Write(t, name, content)
	return name
}

// Write overwrites a file in place.
func Write(t testing.TB, name, content string) {
	t.Helper()
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
}
