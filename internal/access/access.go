// Package access decides who is calling, and what they may do.
//
// Credentials come from files, which are read again while the server runs. No error
// or log line here quotes their content.
package access

import (
	"errors"
	"fmt"
	"net"
)

// A Role is what a caller may do. Each includes those before it.
type Role uint8

// The roles. The zero Role is none of them, so a call that was given no role is refused to
// everyone.
const (
	Anyone  Role = iota + 1 // needs no credential
	Metrics                 // may read the metrics, and nothing else
	Reader
	Caller
	Admin
)

func (r Role) String() string {
	return [...]string{"none", "anyone", "metrics", "reader", "caller", "admin"}[r]
}

// An Identity is an authenticated service.
type Identity struct {
	Name string
	Role Role
}

// Files names the files that hold a server's credentials. All are optional.
type Files struct {
	Cert, Key string // the server's own, as PEM
	ClientCA  string // who signs clients' certificates, as PEM
	Tokens    string
}

// Authenticates reports whether callers must say who they are. The server's own certificate only
// encrypts, and keeps nobody out.
func (f Files) Authenticates() bool { return f.ClientCA != "" || f.Tokens != "" }

func (f Files) check() error {
	switch {
	case (f.Cert == "") != (f.Key == ""):
		return errors.New("--tls-cert and --tls-key go together: give both")
	case f.ClientCA != "" && f.Cert == "":
		return errors.New("--tls-client-ca needs --tls-cert and --tls-key")
	default:
		return nil
	}
}

// CheckExposure refuses an address that other machines could reach, unless callers
// are authenticated and their tokens encrypted.
func (f Files) CheckExposure(addr *net.TCPAddr) error {
	switch {
	case addr.IP.IsLoopback():
		return nil
	case !f.Authenticates():
		return fmt.Errorf("%s is not a loopback address, and anyone who reaches it would be let in: "+
			"give --tls-cert and --tls-key with --tokens-file or --tls-client-ca, or else --insecure", addr)
	case f.Cert == "":
		return fmt.Errorf("%s is not a loopback address, and tokens would reach it in clear text: "+
			"give --tls-cert and --tls-key, or else --insecure", addr)
	default:
		return nil
	}
}
