package redisclient_test

import (
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/redisclient"
	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// tlsFlags make a node serve TLS on a port, to clients with a certificate from ca.
func tlsFlags(port string, ca, cert *certtest.Cert, more ...string) []string {
	return append(more, "--tls-port", port,
		"--tls-cert-file", cert.CertFile, "--tls-key-file", cert.KeyFile, "--tls-ca-cert-file", ca.CertFile)
}

// filesOf returns files of the test's own, which trust ca and hold a client certificate from it.
func filesOf(t *testing.T, ca *certtest.Cert) redisclient.TLSFiles {
	t.Helper()
	cert := ca.Issue("client")
	return redisclient.TLSFiles{CA: certtest.File(t, ca.CertPEM), Cert: cert.CertFile, Key: cert.KeyFile}
}

// The URL names the sentinel as localhost, and the sentinel names the master as 127.0.0.1.
func TestTLSThroughSentinel(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	connect := func(masterCert *certtest.Cert) *redisclient.Client {
		masterPort, port := freePort(t), freePort(t)
		startNode(t, tlsFlags(masterPort, ca, masterCert)...)
		startSentinel(t, masterPort, tlsFlags(port, ca, ca.IssueForName("localhost"), "--tls-replication", "yes")...)
		return open(t, fmt.Sprintf("rediss+sentinel://:%[1]s@localhost:%s?master_name=m&password=%[1]s", password, port), filesOf(t, ca))
	}
	awaitWrite(t, connect(ca.Issue("its own address")))
	awaitWrite(t, connect(ca.IssueForName("localhost"))) // All nodes may share the certificate of the URL's host.

	client := connect(ca.IssueForName("another.invalid"))
	harness.Await(t, "a master with the wrong name to be refused", func() bool {
		err := write(t.Context(), client)
		require.Error(t, err)
		_, refused := errors.AsType[x509.HostnameError](err)
		return refused
	})
}

func TestTLSToAClusterWithACertificatePerNode(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	start := func(cert *certtest.Cert) (node *harness.Redis, port, bus string) {
		port, bus = freePort(t), freePort(t)
		flags := tlsFlags(port, ca, cert, "--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port", bus)
		return startNode(t, flags...), port, bus
	}
	seed, seedPort, _ := start(ca.Issue("seed", "localhost"))
	owner, ownerPort, ownerBus := start(ca.Issue("owner"))
	owner.Do("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
	seed.Do("CLUSTER", "MEET", "127.0.0.1", ownerPort, ownerBus)
	awaitReply(t, seed, "cluster_state:ok", "CLUSTER", "INFO")
	awaitWrite(t, open(t, "rediss+cluster://:"+password+"@localhost:"+seedPort, filesOf(t, ca)))
}

func TestTLSFilesRotate(t *testing.T) {
	t.Parallel()
	oldCA, newCA, port := certtest.NewCA(t), certtest.NewCA(t), freePort(t)
	node := startNode(t, tlsFlags(port, oldCA, oldCA.Issue("node"))...)
	files := filesOf(t, oldCA)
	client := open(t, "rediss://:"+password+"@127.0.0.1:"+port, files)
	awaitWrite(t, client)

	certtest.Write(t, files.Key, "half-written")
	node.Do("CLIENT", "KILL", "TYPE", "normal")
	awaitWrite(t, client)

	cert := newCA.Issue("node")
	node.Do("CONFIG", "SET", "tls-cert-file", cert.CertFile, "tls-key-file", cert.KeyFile, "tls-ca-cert-file", newCA.CertFile)
	node.Do("CLIENT", "KILL", "TYPE", "normal")
	harness.Await(t, "the unknown authority to be refused", func() bool {
		_, refused := errors.AsType[x509.UnknownAuthorityError](write(t.Context(), client))
		return refused
	})

	cert = newCA.Issue("client")
	certtest.Write(t, files.CA, newCA.CertPEM)
	certtest.Write(t, files.Cert, cert.CertPEM)
	certtest.Write(t, files.Key, cert.KeyPEM)
	awaitWrite(t, client)
}

func TestBadTLSFilesAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	for _, tc := range []struct {
		scheme string
		files  redisclient.TLSFiles
		want   string
	}{
		{"redis", redisclient.TLSFiles{CA: ca.CertFile}, "write rediss"},
		{"rediss", redisclient.TLSFiles{Cert: ca.CertFile}, "together"},
		{"rediss", redisclient.TLSFiles{CA: ca.KeyFile}, "has no PEM certificate"},
		{"rediss", redisclient.TLSFiles{Cert: ca.CertFile, Key: ca.KeyPEM}, "--redis-key"},
	} {
		_, err := redisclient.Open(tc.scheme+"://127.0.0.1:1", tc.files, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, tc.want)
		assert.NotContains(t, err.Error(), "PRIVATE KEY")
	}
}
