package access

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/test/certtest"
)

const (
	oldToken = "s3cret-old-0123456789"
	newToken = "s3cret-new-0123456789"
)

func digestOf(token string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(token))) }

func load(t *testing.T, files Files) (*Guard, *strings.Builder) {
	t.Helper()
	var log strings.Builder
	g, err := Load(files, slog.New(slog.NewTextHandler(&log, nil)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NotContains(t, log.String(), "s3cret") })
	return g, &log
}

func mutual(ca *certtest.Cert, tokens string) Files {
	own := ca.Issue("server")
	return Files{Cert: own.CertFile, Key: own.KeyFile, ClientCA: ca.CertFile, Tokens: tokens}
}

func verified(cert, ca *certtest.Cert) *tls.ConnectionState {
	return &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{cert.Leaf, ca.Leaf}}}
}

// who returns a name and role, or the reason for a refusal.
func who(g *Guard, proof Proof) string {
	id, err := g.Authorize(proof, Reader)
	if err != nil {
		return string(reason.Of(err))
	}
	return id.Name + " " + id.Role.String()
}

func rewrite(t *testing.T, g *Guard, path, content string) {
	t.Helper()
	certtest.Write(t, path, content)
	g.poll()
	g.poll()
}

func TestExposure(t *testing.T) {
	t.Parallel()
	for files, want := range map[Files]string{
		{}:                                   "anyone who reaches it",
		{Cert: "c", Key: "k"}:                "anyone who reaches it",
		{Tokens: "t"}:                        "clear text",
		{Cert: "c", Key: "k", Tokens: "t"}:   "",
		{Cert: "c", Key: "k", ClientCA: "a"}: "",
	} {
		for _, ip := range []string{"127.0.0.1", "127.8.9.10", "::1", "::ffff:127.0.0.1"} {
			require.NoError(t, files.CheckExposure(&net.TCPAddr{IP: net.ParseIP(ip)}), ip)
		}
		for _, ip := range []string{"", "0.0.0.0", "::", "192.0.2.1", "2001:db8::1"} {
			err := files.CheckExposure(&net.TCPAddr{IP: net.ParseIP(ip)})
			if want == "" {
				require.NoError(t, err, ip)
			} else {
				require.ErrorContains(t, err, want, ip)
				require.ErrorContains(t, err, "--insecure")
			}
		}
	}
}

func TestTokensAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	g, _ := load(t, Files{Tokens: certtest.File(t, "\ufeff# service role token\r\n\r\n"+
		"shop\tcaller  "+oldToken+" # until May\r\n  ops admin "+digestOf(newToken)+"\nshop reader s3cret+/base64/+==")})
	for token, want := range map[string]string{
		oldToken: "shop caller", newToken: "ops admin", "s3cret+/base64/+==": "shop reader",
		"": "UNAUTHENTICATED", oldToken[:20]: "UNAUTHENTICATED", oldToken + "0": "UNAUTHENTICATED", digestOf(newToken): "UNAUTHENTICATED",
	} {
		assert.Equal(t, want, who(g, Proof{Token: token}), token)
	}
}

func TestBadLineIsNamedButNotQuoted(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		newToken:                            "write a service, its role and its credential",
		"shop caller s3cret 0123456789abcd": "write a service, its role and its credential",
		"s3cret+/0123456789 caller shop":    "the service's name must be",
		"shop " + newToken + " caller":      "the role, in the second column",
		"shop anyone " + newToken:           "the role, in the second column",
		"shop caller s3cret":                "the token must have at least 16",
		"shop caller certs:s3cret.example":  "the credential must be",
		"shop caller sha256:s3cret":         "sha256: must be followed by 64",
		"shop caller " + digestOf("a")[:69]: "sha256: must be followed by 64",
		"shop caller " + digestOf(""):       "this is the digest of an empty token",
		"shop admin " + digestOf(oldToken):  "the credential is already on line 1",
		"shop caller cert:":                 "cert: must be followed by a name",
		"shop caller cert:s3cret":           "cert: needs --tls-client-ca",
	} {
		_, err := Load(Files{Tokens: certtest.File(t, "ops admin "+oldToken+"\n\n"+line+"\n")}, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, "line 3: "+want, line)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestBadFilesAreRefusedAtStart(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	own := ca.Issue("server")
	for files, want := range map[Files]string{
		{Cert: own.CertFile}:                                           "give both",
		{Key: own.KeyFile}:                                             "give both",
		{ClientCA: ca.CertFile}:                                        "needs --tls-cert",
		{Cert: own.CertFile, Key: ca.KeyFile}:                          "does not match",
		{Cert: own.CertFile, Key: own.KeyPEM}:                          "not its content",
		{Cert: own.CertFile, Key: certtest.File(t, "")}:                "the key: no PEM block",
		{Cert: own.CertFile, Key: own.KeyFile, ClientCA: own.KeyFile}:  "block 1 is not a certificate",
		{Tokens: own.KeyFile + ".missing"}:                             "--tokens-file: open",
		{Tokens: t.TempDir()}:                                          "not a regular file",
		{Tokens: certtest.File(t, "\n")}:                               "it is empty",
		{Cert: certtest.File(t, own.CertPEM+"----"), Key: own.KeyFile}: "unfinished",
	} {
		_, err := Load(files, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), strings.Split(own.KeyPEM, "\n")[2])
	}
}

func TestCallWithoutARoleIsRefusedToAnAdmin(t *testing.T) {
	t.Parallel()
	g, _ := load(t, Files{Tokens: certtest.File(t, "ops admin "+oldToken)})
	_, err := g.Authorize(Proof{Token: oldToken}, 0)
	assert.Equal(t, reason.PermissionDenied, reason.Of(err))
}

func TestRolesOfCertificates(t *testing.T) {
	t.Parallel()
	ca, stranger := certtest.NewCA(t), certtest.NewCA(t)
	byName, byDNS, byURI := ca.Issue("Box Office"), ca.Issue("", "web.example"), ca.Issue("")
	byURI.Leaf.URIs = []*url.URL{{Scheme: "spiffe", Host: "example", Path: "/mail"}}

	g, _ := load(t, mutual(ca, ""))
	assert.Equal(t, "Box Office admin", who(g, Proof{TLS: verified(byName, ca)}))
	assert.Equal(t, "web.example admin", who(g, Proof{TLS: verified(byDNS, ca)}))
	assert.Regexp(t, `^certificate-\w{16} admin$`, who(g, Proof{TLS: verified(ca.Issue("two\nlines"), ca)}))
	assert.Equal(t, "UNAUTHENTICATED", who(g, Proof{}))
	assert.Equal(t, "UNAUTHENTICATED", who(g, Proof{TLS: &tls.ConnectionState{PeerCertificates: []*x509.Certificate{byName.Leaf}}}))

	g, _ = load(t, mutual(ca, certtest.File(t,
		"ops admin "+oldToken+"\ndesk caller cert:Box Office\nweb reader cert:web.example\nmail reader cert:spiffe://example/mail\n")))
	assert.Equal(t, "desk caller", who(g, Proof{TLS: verified(byName, ca)}))
	assert.Equal(t, "web reader", who(g, Proof{TLS: verified(byDNS, ca)}))
	assert.Equal(t, "mail reader", who(g, Proof{TLS: verified(byURI, ca)}))
	assert.Equal(t, "ops admin", who(g, Proof{Token: oldToken, TLS: verified(byDNS, ca)}))
	for name, proof := range map[string]Proof{
		"unlisted":             {TLS: verified(ca.Issue(""), ca)},
		"another authority":    {TLS: verified(stranger.Issue("Box Office"), stranger)},
		"with a bad token":     {Token: newToken, TLS: verified(byName, ca)},
		"token alone":          {Token: oldToken},
		"its name for a token": {Token: "cert:Box Office", TLS: verified(byName, ca)},
	} {
		assert.Equal(t, "UNAUTHENTICATED", who(g, proof), name)
	}
}

func TestHalfWrittenTokensNeverTakeEffect(t *testing.T) {
	t.Parallel()
	path := certtest.File(t, "shop caller "+oldToken+"\n")
	g, log := load(t, Files{Tokens: path})

	whole := "shop caller " + newToken + "\n"
	for cut := range len(whole) {
		rewrite(t, g, path, whole[:cut])
		require.Equal(t, "shop caller", who(g, Proof{Token: oldToken}), "cut at %d", cut)
	}
	require.NoError(t, os.Remove(path))
	for range 5 {
		g.poll()
	}
	assert.Equal(t, "shop caller", who(g, Proof{Token: oldToken}))
	assert.Equal(t, len(whole)+1, strings.Count(log.String(), "level=ERROR"), "each fault is logged once")

	certtest.Write(t, path, "# this much is a good file\n")
	g.poll()
	assert.Equal(t, "shop caller", who(g, Proof{Token: oldToken}), "it was seen only once")

	rewrite(t, g, path, whole)
	assert.Equal(t, "shop caller", who(g, Proof{Token: newToken}))
	assert.Equal(t, "UNAUTHENTICATED", who(g, Proof{Token: oldToken}))
}

func TestRevocationEndsWatchedCalls(t *testing.T) {
	t.Parallel()
	path := certtest.File(t, "a caller "+oldToken+"\nb caller "+newToken)
	g, _ := load(t, Files{Tokens: path})
	watch := func(token string, need Role) context.Context {
		ctx, _, stop, err := g.Watch(t.Context(), Proof{Token: token}, need)
		require.NoError(t, err)
		t.Cleanup(stop)
		return ctx
	}
	t.Cleanup(func() { assert.Empty(t, g.watched) })
	revoked, demoted, kept := watch(oldToken, Reader), watch(newToken, Caller), watch(newToken, Reader)

	rewrite(t, g, path, "b reader "+newToken) // a known token needs no line break
	assert.Equal(t, reason.Unauthenticated, reason.Of(context.Cause(revoked)))
	assert.Equal(t, reason.PermissionDenied, reason.Of(context.Cause(demoted)))
	require.NoError(t, kept.Err())

	rewrite(t, g, path, "# b reader "+newToken+"\n")
	assert.Equal(t, reason.Unauthenticated, reason.Of(context.Cause(kept)), "the last token can be revoked too")
}

func TestCertificatesReloadWhole(t *testing.T) {
	t.Parallel()
	ca, next := certtest.NewCA(t), certtest.NewCA(t)
	files := mutual(ca, "")
	g, _ := load(t, files)
	served := func() string {
		config, err := g.TLSConfig(tls.RequireAndVerifyClientCert).GetConfigForClient(nil)
		require.NoError(t, err)
		return config.Certificates[0].Leaf.Subject.CommonName
	}

	renewed := ca.Issue("renewed")
	rewrite(t, g, files.Cert, renewed.CertPEM)
	assert.Equal(t, "server", served(), "its key has yet to come")
	rewrite(t, g, files.Cert, renewed.CertPEM+ca.CertPEM[:100])
	rewrite(t, g, files.Key, renewed.KeyPEM)
	assert.Equal(t, "server", served(), "its chain is half-written")
	rewrite(t, g, files.Cert, renewed.CertPEM+ca.CertPEM)
	assert.Equal(t, "renewed", served())

	connected := Proof{TLS: verified(ca.Issue("shop"), ca)}
	rewrite(t, g, files.ClientCA, next.CertPEM+ca.CertPEM[:100])
	assert.Equal(t, "shop admin", who(g, connected))
	rewrite(t, g, files.ClientCA, next.CertPEM)
	assert.Equal(t, "UNAUTHENTICATED", who(g, connected))
	assert.Equal(t, "shop admin", who(g, Proof{TLS: verified(next.Issue("shop"), next)}))
}
