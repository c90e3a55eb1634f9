package localdb

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A program says where a server may be found, and how to install it.
type program struct {
	title    string
	variable string   // names an executable, and overrides the search
	names    []string // executables, best first
	dirs     []string // patterns of folders that are often missing from PATH

	// accept judges the output of --version.
	accept func(version string) error

	// sources are the ways to install the server in the user's cache, best first.
	sources []source
	// commands would install the server on the system. They are printed, never run.
	commands []string
}

type executable struct {
	path    string // absolute
	version string // the output of --version
}

// find returns the executable that the variable names, else one that is
// installed, else one that it installs.
func (p *program) find(ctx context.Context, log io.Writer) (executable, error) {
	if path := os.Getenv(p.variable); path != "" {
		exe, err := p.probe(ctx, path)
		if err != nil {
			return executable{}, fmt.Errorf("%s=%s: %w", p.variable, path, err)
		}
		return exe, nil
	}
	if exe, ok := p.search(ctx, log); ok {
		return exe, nil
	}
	return p.install(ctx, log)
}

// search looks for the machine's own executable, and then for one in the user's cache.
func (p *program) search(ctx context.Context, log io.Writer) (executable, bool) {
	for _, path := range p.candidates() {
		exe, err := p.probe(ctx, path)
		if err == nil {
			return exe, true
		}
		fmt.Fprintf(log, "Not using %s: %v\n", path, err)
	}
	for _, s := range p.sources {
		prefix, err := s.prefix()
		if err != nil {
			break // without a cache, there is no installation of ours
		}
		exe, err := p.probe(ctx, filepath.Join(prefix, s.server))
		if err == nil && !exists(prefix+unfinishedSuffix) {
			return exe, true
		}
	}
	return executable{}, false
}

func (p *program) candidates() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range p.dirs {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		dirs = append(dirs, matches...)
	}
	var paths []string
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue // as os/exec does, never run what happens to be in the working directory
		}
		for _, name := range p.names {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// probe checks that name runs, and is a version that will do.
func (p *program) probe(ctx context.Context, name string) (executable, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return executable{}, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return executable{}, err
	}
	output, err := exec.CommandContext(ctx, path, "--version").CombinedOutput()
	if err != nil {
		return executable{}, fmt.Errorf("--version: %w%s", err, tail(string(output)))
	}
	return executable{path: path, version: string(output)}, p.accept(string(output))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
