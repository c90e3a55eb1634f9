package access

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/stockshard/stockshard/internal/reason"
)

var (
	errNoToken = reason.Errorf(reason.Unauthenticated,
		`this call needs a token, sent as "authorization: Bearer TOKEN"`)
	errBadToken = reason.Errorf(reason.Unauthenticated,
		"the token is not in the server's tokens file: it is mistyped, or was revoked")
	errUntrusted = reason.Errorf(reason.Unauthenticated,
		"this connection has no client certificate from an authority that the server still trusts: connect again with one")
	errNoRole = reason.Errorf(reason.PermissionDenied, "no role may make this call")
)

// A Guard checks calls against the credentials in force. It is safe for concurrent use.
type Guard struct {
	log     *slog.Logger
	sources []*source

	// Each of these is always nil if its file was not given.
	keyPair     atomic.Pointer[tls.Certificate]
	authorities atomic.Pointer[authorities]
	tokens      atomic.Pointer[tokenTable]

	mu      sync.Mutex
	watched map[*watch]struct{}
}

// Proof is what a caller presents.
type Proof struct {
	Token string
	TLS   *tls.ConnectionState
}

// TLSConfig returns a configuration that follows the files, or nil without a certificate. clientAuth applies
// if there are authorities for clients.
func (g *Guard) TLSConfig(clientAuth tls.ClientAuthType) *tls.Config {
	if g.keyPair.Load() == nil {
		return nil
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*g.keyPair.Load()}}
		if a := g.authorities.Load(); a != nil {
			config.ClientAuth, config.ClientCAs = clientAuth, a.pool
		}
		return config, nil
	}}
}

// Authenticates is [Files.Authenticates]. If it is false, every caller is an admin with no name.
func (g *Guard) Authenticates() bool { return g.tokens.Load() != nil || g.authorities.Load() != nil }

// Authorize says who is calling, if they have the role that is needed.
func (g *Guard) Authorize(proof Proof, need Role) (Identity, error) {
	if need == Anyone {
		return Identity{Role: Anyone}, nil
	}
	id, err := g.identify(proof)
	if err == nil {
		err = id.Check(need)
	}
	if err != nil {
		return Identity{}, err
	}
	return id, nil
}

// Check refuses an identity that lacks the role that is needed.
func (id Identity) Check(need Role) error {
	switch {
	case need == 0:
		return errNoRole
	case id.Role < need:
		denied := reason.Errorf(reason.PermissionDenied, "service %q has the role %s, and this call needs %s", id.Name, id.Role, need)
		denied.Metadata = map[string]string{"service": id.Name, "role": id.Role.String(), "needed_role": need.String()}
		return denied
	}
	return nil
}

func (g *Guard) identify(proof Proof) (Identity, error) {
	var cert *x509.Certificate
	if a := g.authorities.Load(); a != nil {
		cert = a.trustedCert(proof.TLS)
		if cert == nil {
			return Identity{}, errUntrusted
		}
	}
	switch r := g.tokens.Load(); {
	case r == nil && cert == nil:
		return Identity{Role: Admin}, nil
	case r == nil:
		return Identity{Name: nameOf(cert), Role: Admin}, nil
	case proof.Token != "":
		// A bad token is refused even beside a good certificate, which would otherwise hide that
		// the token was revoked.
		if id, ok := r.byToken(proof.Token); ok {
			return id, nil
		}
		return Identity{}, errBadToken
	case cert != nil:
		if id, ok := r.byCertNames(namesOf(cert)); ok {
			return id, nil
		}
		return Identity{}, reason.Errorf(reason.Unauthenticated,
			"the certificate of %q has no role: send a token, or give it a cert: line in the server's tokens file", nameOf(cert))
	default:
		return Identity{}, errNoToken
	}
}

// A watch is a call that is checked again whenever the files change.
type watch struct {
	proof  Proof
	need   Role
	cancel context.CancelCauseFunc
}

// Watch is [Guard.Authorize] for a call that may last long. The context that it returns ends once
// the proof is no longer enough, with the refusal as its cause. If Watch succeeds, call stop when
// the call ends.
func (g *Guard) Watch(ctx context.Context, proof Proof, need Role) (_ context.Context, _ Identity, stop func(), _ error) {
	// The lock ensures that a reload either comes before this check, or finds the call in watched.
	g.mu.Lock()
	defer g.mu.Unlock()
	id, err := g.Authorize(proof, need)
	if err != nil {
		return nil, id, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watch{proof, need, cancel}
	g.watched[w] = struct{}{}
	return ctx, id, func() {
		cancel(nil)
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.watched, w)
	}, nil
}

func (g *Guard) endRevoked() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for w := range g.watched {
		if _, err := g.Authorize(w.proof, w.need); err != nil {
			w.cancel(err)
		}
	}
}
