package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/reason"
)

const (
	minTokenLength = 16
	digestPrefix   = "sha256:"
	certPrefix     = "cert:"
)

// plainToken is RFC 6750's syntax. It has no colon, so a misspelt prefix can't
// become a token that anyone could guess.
var plainToken = regexp.MustCompile(`^[A-Za-z0-9._~+/=-]+$`)

var rolesByName = map[string]Role{"metrics": Metrics, "reader": Reader, "caller": Caller, "admin": Admin}

// A credential is a token's digest, or else a name in a certificate.
type credential struct {
	digest   [sha256.Size]byte
	certName string
}

type entry struct {
	credential
	Identity
	line int
	// cutShort is set if the credential may be only the start of what was meant.
	cutShort bool
}

// A tokenTable holds the entries of a tokens file.
type tokenTable []entry

// parseTokens reads lines of SERVICE ROLE CREDENTIAL. Its errors quote no field,
// because a token may be in the wrong column.
func parseTokens(text string) (tokenTable, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("it is empty")
	}
	var r tokenTable
	number := 0
	for line := range strings.Lines(text) {
		number++
		fields := strings.Fields(line)
		if i := slices.IndexFunc(fields, func(f string) bool { return f[0] == '#' }); i >= 0 {
			fields = fields[:i]
		}
		if len(fields) == 0 {
			continue
		}
		e, err := parseEntry(fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if other, ok := r.find(e.credential); ok {
			return nil, fmt.Errorf("line %d: the credential is already on line %d", number, other.line)
		}
		e.line = number
		e.cutShort = !strings.HasSuffix(line, "\n") && !strings.HasPrefix(fields[2], digestPrefix)
		r = append(r, e)
	}
	return r, nil
}

func parseEntry(fields []string) (e entry, err error) {
	// Only a certificate's name may hold spaces.
	if len(fields) < 3 || len(fields) > 3 && !strings.HasPrefix(fields[2], certPrefix) {
		return e, errors.New("write a service, its role and its credential, with spaces between")
	}
	e.Identity = Identity{Name: fields[0], Role: rolesByName[fields[1]]}
	switch {
	case reason.CheckName("", e.Name) != nil:
		return e, errors.New("the service's name must be 1-64 letters, digits, '.', '_' or '-', and start with a letter or digit")
	case e.Role == 0:
		return e, errors.New("the role, in the second column, must be metrics, reader, caller or admin")
	}
	e.credential, err = parseCredential(strings.Join(fields[2:], " "))
	return e, err
}

func parseCredential(text string) (c credential, err error) {
	if name, ok := strings.CutPrefix(text, certPrefix); ok {
		c.certName = strings.TrimSpace(name)
		if c.certName == "" {
			return c, errors.New("cert: must be followed by a name that is in the certificate")
		}
		return c, nil
	}
	if digits, ok := strings.CutPrefix(text, digestPrefix); ok {
		digest, err := hex.DecodeString(digits)
		if err != nil || len(digest) != sha256.Size {
			return c, errors.New("sha256: must be followed by 64 hexadecimal digits")
		}
		c.digest = [sha256.Size]byte(digest)
		if c.digest == sha256.Sum256(nil) {
			return c, errors.New("this is the digest of an empty token")
		}
		return c, nil
	}
	switch {
	case !plainToken.MatchString(text):
		return c, errors.New("the credential must be sha256:DIGEST, cert:NAME, or a token of letters, digits and . _ ~ + / = -")
	case len(text) < minTokenLength:
		return c, fmt.Errorf("the token must have at least %d characters", minTokenLength)
	}
	return credential{digest: sha256.Sum256([]byte(text))}, nil
}

func (r tokenTable) find(c credential) (entry, bool) {
	if i := slices.IndexFunc(r, func(e entry) bool { return e.credential == c }); i >= 0 {
		return r[i], true
	}
	return entry{}, false
}

// byToken compares the token's digest with every entry's, so that the time it takes reveals nothing
// about any token.
func (r tokenTable) byToken(token string) (id Identity, found bool) {
	digest := sha256.Sum256([]byte(token))
	for i := range r {
		if subtle.ConstantTimeCompare(digest[:], r[i].digest[:]) == 1 {
			id, found = r[i].Identity, true
		}
	}
	return id, found
}

// byCertNames returns the identity of the first entry that has one of the names.
func (r tokenTable) byCertNames(names []string) (Identity, bool) {
	for i := range r {
		if r[i].certName != "" && slices.Contains(names, r[i].certName) {
			return r[i].Identity, true
		}
	}
	return Identity{}, false
}
