package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"

	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/stockshard/stockshard/internal/access"
	"github.com/stockshard/stockshard/internal/reason"
)

func (cfg Config) files() access.Files {
	return access.Files{Cert: cfg.TLSCert, Key: cfg.TLSKey, ClientCA: cfg.TLSClientCA, Tokens: cfg.TokensFile}
}

// resolve returns the address to listen on, or an error if that address needs TLS or credentials
// that the server lacks. A host name is looked up only here, so the address that was checked is the
// one that is used.
func (cfg Config) resolve(what, address string, log *slog.Logger) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", what, err)
	}
	if err := cfg.files().CheckExposure(addr); err != nil {
		if !cfg.Insecure {
			return nil, fmt.Errorf("serve %s: %w", what, err)
		}
		log.Warn("--insecure: only the network protects this port", "port", what, "address", addr.String())
	}
	return addr, nil
}

// identityKey is the context key of the caller's authenticated identity.
type identityKey struct{}

// authenticatedName returns "" on a server without credentials.
func authenticatedName(ctx context.Context) string {
	id, _ := ctx.Value(identityKey{}).(access.Identity)
	return id.Name
}

// checkRole refuses a caller who lacks a role. On a server without credentials, everyone has every role.
func checkRole(ctx context.Context, role access.Role) error {
	if id, authenticated := ctx.Value(identityKey{}).(access.Identity); authenticated {
		return id.Check(role)
	}
	return nil
}

// hasRole is [checkRole] for a caller who is treated differently, and not refused.
func hasRole(ctx context.Context, role access.Role) bool {
	id, authenticated := ctx.Value(identityKey{}).(access.Identity)
	return !authenticated || id.Role >= role
}

// checkOverride refuses a request with override, unless it is an admin's.
func checkOverride(ctx context.Context, req interface{ GetOverride() bool }) error {
	if !req.GetOverride() || hasRole(ctx, access.Admin) {
		return nil
	}
	return reason.Errorf(reason.PermissionDenied, "override needs the role admin, which service %q doesn't have", authenticatedName(ctx))
}

func proofOf(ctx context.Context) (proof access.Proof) {
	proof.Token, _ = auth.AuthFromMD(ctx, "bearer") // Any other header counts as no token, which the guard explains.
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			proof.TLS = new(info.State)
		}
	}
	return proof
}

// authorize is the [auth.AuthFunc] of unary calls.
func (s *Server) authorize(ctx context.Context) (context.Context, error) {
	fullMethod, _ := grpc.Method(ctx)
	id, err := s.guard.Authorize(proofOf(ctx), methods[fullMethod].role)
	if err != nil {
		return nil, err
	}
	return context.WithValue(ctx, identityKey{}, id), nil
}

// authorizeStream checks a stream's credential, and ends the stream if that is later revoked. The
// auth package would check it only at the start.
func (s *Server) authorizeStream(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx, id, stop, err := s.guard.Watch(stream.Context(), proofOf(stream.Context()), methods[info.FullMethod].role)
	if err != nil {
		return err
	}
	defer stop()
	wrapped := middleware.WrapServerStream(stream)
	wrapped.WrappedContext = context.WithValue(ctx, identityKey{}, id)
	err = handler(srv, wrapped)
	if revoked := context.Cause(ctx); reason.Of(revoked) != "" {
		return revoked
	}
	return err
}
