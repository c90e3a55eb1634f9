package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"
)

// A change needs two polls to take effect, so it is in force within a second.
const pollInterval = 400 * time.Millisecond

// Load reads the files, all of which must be good.
func Load(files Files, log *slog.Logger) (*Guard, error) {
	if err := files.check(); err != nil {
		return nil, err
	}
	g := &Guard{log: log, watched: make(map[*watch]struct{})}
	for _, s := range []*source{
		{flag: "--tls-cert and --tls-key", paths: []string{files.Cert, files.Key}, install: g.installKeyPair},
		{flag: "--tls-client-ca", paths: []string{files.ClientCA}, install: g.installAuthorities},
		{flag: "--tokens-file", paths: []string{files.Tokens}, install: g.installTokens},
	} {
		if s.paths[0] == "" {
			continue
		}
		isContent := func(path string) bool { return strings.Contains(path, "\n") || strings.Contains(path, "-----BEGIN") }
		if slices.ContainsFunc(s.paths, isContent) {
			return nil, fmt.Errorf("%s: give the name of a file, not its content", s.flag)
		}
		s.latest = s.read()
		if err := s.try(); err != nil {
			return nil, err
		}
		g.sources = append(g.sources, s)
	}
	if files.ClientCA != "" && files.Tokens == "" {
		log.Info("every client certificate that --tls-client-ca vouches for is an admin; --tokens-file gives them lesser roles")
	}
	return g, nil
}

func (g *Guard) installKeyPair(files [][]byte) error {
	pair, err := parseKeyPair(files[0], files[1])
	if err == nil {
		g.keyPair.Store(pair)
	}
	return err
}

func (g *Guard) installAuthorities(files [][]byte) error {
	a, err := parseAuthorities(files[0])
	if err == nil {
		g.authorities.Store(a)
	}
	return err
}

func (g *Guard) installTokens(files [][]byte) error {
	r, err := parseTokens(string(files[0]))
	if err != nil {
		return err
	}
	old := g.tokens.Load()
	for _, e := range r {
		if e.certName != "" && g.authorities.Load() == nil {
			return fmt.Errorf("line %d: cert: needs --tls-client-ca", e.line)
		}
		if e.cutShort && old != nil {
			if _, known := old.find(e.credential); !known {
				return fmt.Errorf("line %d may be half-written: end it with a line break", e.line)
			}
		}
	}
	g.tokens.Store(&r)
	return nil
}

// Follow picks up changes to the files until ctx ends. Only one goroutine may call it.
func (g *Guard) Follow(ctx context.Context) {
	if len(g.sources) == 0 {
		return
	}
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			g.poll()
		case <-ctx.Done():
			return
		}
	}
}

// poll compares the files' content, because times and inodes can miss a swapped link or a quick
// edit. It acts only once two polls agree, so that it skips a file that is being written.
func (g *Guard) poll() {
	for _, s := range g.sources {
		previous := s.latest
		s.latest = s.read()
		if !s.latest.equal(previous) || s.latest.equal(s.tried) {
			continue
		}
		if err := s.try(); err != nil {
			g.log.Error("could not reload credentials; the last good ones stay in force", "error", err)
			continue
		}
		g.endRevoked()
		g.log.Info("reloaded credentials", "files", strings.Join(s.paths, ", "))
	}
}

// A source is a set of files that must be loaded together, such as a certificate and its key.
type source struct {
	flag    string
	paths   []string
	install func(files [][]byte) error

	latest, tried reading
}

type reading struct {
	files [][]byte
	err   error
}

func (r reading) equal(other reading) bool {
	return slices.EqualFunc(r.files, other.files, bytes.Equal) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

func (s *source) read() (r reading) {
	for _, path := range s.paths {
		// Reading a pipe a second time could block for ever.
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return reading{err: errors.New(path + " is not a regular file")}
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return reading{err: err}
		}
		r.files = append(r.files, data)
	}
	return r
}

// try installs the latest reading, if it is good.
func (s *source) try() error {
	s.tried = s.latest
	if s.latest.err != nil {
		return fmt.Errorf("%s: %w", s.flag, s.latest.err)
	}
	if err := s.install(s.latest.files); err != nil {
		return fmt.Errorf("%s: %s: %w", s.flag, strings.Join(s.paths, ", "), err)
	}
	return nil
}
