package localdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A file with this suffix stands beside an installation until it is complete.
// Conda writes the folder's path into programs, so an installation cannot be
// built elsewhere and renamed.
const unfinishedSuffix = ".unfinished"

// A source is one way to put a server in the user's cache. It sets either conda
// or debs. No source needs privileges or changes the system's packages.
type source struct {
	folder string   // the installation's name in the cache
	server string   // the path of the executable within that folder
	others []string // further executables of debs that need their libraries
	conda  string   // a package of conda-forge
	debs   []string // packages of Debian or Ubuntu
}

// prefix returns the folder of the installation.
func (s source) prefix() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "stockshard", s.folder), nil
}

// installer returns the path of the tool that s needs, if the machine has it.
func (s source) installer() (path string, ok bool) {
	if s.conda == "" {
		return firstOnPath("apt-get")
	}
	// Where these tools are shell functions, and so not on PATH, the variables name their programs.
	return firstOnPath("micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE"))
}

// install tries each of p's sources that this machine has the tool for.
func (p *program) install(ctx context.Context, log io.Writer) (executable, error) {
	var failures []error
	for _, s := range p.sources {
		tool, ok := s.installer()
		if !ok {
			continue
		}
		exe, err := p.installFrom(ctx, log, s, tool)
		if err == nil {
			return exe, nil
		}
		if ctx.Err() != nil {
			return executable{}, ctx.Err()
		}
		failures = append(failures, err)
	}
	return executable{}, errors.Join(errors.New(p.advice()), errors.Join(failures...))
}

// installFrom installs p from one source, unless another process does so first.
func (p *program) installFrom(ctx context.Context, log io.Writer, s source, tool string) (executable, error) {
	prefix, err := s.prefix()
	if err != nil {
		return executable{}, err
	}
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return executable{}, err
	}
	lock, err := tryLock(prefix + ".lock")
	if errors.Is(err, errLocked) {
		fmt.Fprintf(log, "Waiting for another process to install a %s\n", p.title)
		lock, err = awaitLock(ctx, prefix+".lock")
	}
	if err != nil {
		return executable{}, err
	}
	defer lock.Close()

	if exe, ok := p.search(ctx, io.Discard); ok {
		return exe, nil
	}
	// A cancelled search proves nothing, and must not replace a good installation.
	if err := ctx.Err(); err != nil {
		return executable{}, err
	}
	in := installation{source: s, tool: tool, dir: prefix, lock: lock, log: log}
	if err := in.replace(ctx); err != nil {
		return executable{}, err
	}
	exe, err := p.probe(ctx, filepath.Join(prefix, s.server))
	if err != nil {
		return executable{}, fmt.Errorf("%s was installed, but has no server that can be used: %w", prefix, err)
	}
	return exe, nil
}

// advice tells the user how to install p by hand.
func (p *program) advice() string {
	problem := fmt.Sprintf("no %s was found, and none could be installed.", p.title)
	if len(p.commands) == 0 {
		if p.sources[0].conda == "" {
			return problem + " Put one on PATH, or else the apt-get of a system that has it, such as Debian 12"
		}
		return problem + " Put one on PATH, or else micromamba, mamba or conda"
	}
	commands := slices.DeleteFunc(slices.Clone(p.commands), func(command string) bool {
		manager, _, _ := strings.Cut(strings.TrimPrefix(command, "sudo "), " ")
		_, found := firstOnPath(manager)
		return !found
	})
	if len(commands) == 0 {
		commands = p.commands
	}
	run := "Run one of:"
	if len(commands) == 1 {
		run = "Run:"
	}
	return fmt.Sprintf("%s %s\n    %s\nor put micromamba, mamba or conda on PATH, or set %s to the path of %s",
		problem, run, strings.Join(commands, "\n    "), p.variable, strings.Join(p.names, " or "))
}

// An installation is a source's folder in the cache, locked while it is written.
type installation struct {
	source
	tool string // conda or apt-get
	dir  string
	lock *os.File
	log  io.Writer
}

// replace removes what an earlier attempt left, and installs afresh.
func (in installation) replace(ctx context.Context) error {
	if err := os.WriteFile(in.dir+unfinishedSuffix, nil, 0o644); err != nil {
		return err
	}
	if err := os.RemoveAll(in.dir); err != nil {
		return err
	}
	fill := in.unpackDebs
	if in.conda != "" {
		fill = in.createWithConda
	}
	if err := fill(ctx); err != nil {
		return err
	}
	return os.Remove(in.dir + unfinishedSuffix)
}

func (in installation) createWithConda(ctx context.Context) error {
	fmt.Fprintf(in.log, "Installing %s from conda-forge into %s (once only)\n", in.conda, in.dir)
	return in.run(ctx, in.tool, "create", "--yes", "--quiet", "--prefix", in.dir,
		"--override-channels", "--channel", "conda-forge", in.conda)
}

// run runs a program to its end. The program shares the lock, so nobody else
// writes to the folder until both it and this process are gone.
func (in installation) run(ctx context.Context, name string, args ...string) error {
	var output bytes.Buffer
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.ExtraFiles = []*os.File{in.lock}
	child, err := spawn(cmd)
	if err != nil {
		return err
	}
	if err := child.wait(ctx); err != nil {
		return fmt.Errorf("%s: %w%s", cmd, err, tail(output.String()))
	}
	return nil
}

func firstOnPath(names ...string) (string, bool) {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}
