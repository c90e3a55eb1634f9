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
// Conda writes the folder's path into programs, so it cannot be built aside
// and renamed.
const unfinishedSuffix = ".unfinished"

// A manager is a system's package manager.
type manager string

const (
	apt  manager = "apt-get"
	dnf  manager = "dnf"
	brew manager = "brew"
)

var managers = []manager{apt, dnf, brew}

// errUnavailable means that an installer does not apply to this machine.
var errUnavailable = errors.New("installer unavailable")

// install tries each way to install p, one process at a time.
func (p *program) install(ctx context.Context, log io.Writer) (executable, error) {
	prefix, err := p.prefix()
	if err != nil {
		return executable{}, p.missing(err)
	}
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return executable{}, p.missing(err)
	}
	lock, err := tryLock(prefix + ".lock")
	if errors.Is(err, errLocked) {
		fmt.Fprintf(log, "Waiting for another process to install a %s\n", p.title)
		lock, err = awaitLock(ctx, prefix+".lock")
	}
	if err != nil {
		return executable{}, p.missing(err)
	}
	defer lock.Close()

	if exe, ok := p.search(ctx, io.Discard); ok {
		return exe, nil
	}
	var failures []error
	for _, install := range []func() error{
		func() error { return p.installFromConda(ctx, log, prefix, lock) },
		func() error { return p.installUnpacked(ctx, log, prefix) },
		func() error { return p.installFromSystem(ctx, log) },
	} {
		// A cancelled search proves nothing, and must not replace a good installation.
		if ctx.Err() != nil {
			return executable{}, ctx.Err()
		}
		err := install()
		if err == nil {
			if exe, ok := p.search(ctx, log); ok {
				return exe, nil
			}
			err = errors.New("the package was installed, but has no server that can be used")
		}
		if !errors.Is(err, errUnavailable) {
			failures = append(failures, err)
		}
	}
	return executable{}, p.missing(errors.Join(failures...))
}

// missing says what to install by hand. cause may be nil.
func (p *program) missing(cause error) error {
	if len(p.packages) == 0 {
		tools := "micromamba, mamba or conda"
		if p.conda == "" {
			tools = "the apt-get of a system that has it, such as Debian 12"
		}
		return errors.Join(fmt.Errorf("no %s was found, and none could be installed. Put one on PATH, or else %s", p.title, tools), cause)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "no %s was found, and none could be installed. Run one of:\n", p.title)
	for _, m := range managers {
		sudo := "sudo "
		if m == brew {
			sudo = ""
		}
		fmt.Fprintf(&b, "    %s%s install %s\n", sudo, m, p.packages[m])
	}
	fmt.Fprintf(&b, "or put micromamba, mamba or conda on PATH, or set %s to the path of %s",
		p.variable, strings.Join(p.names, " or "))
	return errors.Join(errors.New(b.String()), cause)
}

func (p *program) installFromConda(ctx context.Context, log io.Writer, prefix string, lock *os.File) error {
	// The variables are set where these tools are shell functions.
	tool, ok := firstOnPath("micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE"))
	if !ok || p.conda == "" {
		return errUnavailable
	}
	fmt.Fprintf(log, "Installing %s from conda-forge into %s (once only)\n", p.conda, prefix)
	if err := beginInstall(prefix); err != nil {
		return err
	}
	var output bytes.Buffer
	cmd := exec.Command(tool, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", p.conda)
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.ExtraFiles = []*os.File{lock} // held until the installer is gone too
	installer, err := spawn(cmd)
	if err != nil {
		return err
	}
	if err := installer.wait(ctx); err != nil {
		return fmt.Errorf("%s: %w%s", cmd, err, tail(output.String()))
	}
	return os.Remove(prefix + unfinishedSuffix)
}

// beginInstall marks prefix as unfinished, and removes what an earlier attempt left.
func beginInstall(prefix string) error {
	if err := os.WriteFile(prefix+unfinishedSuffix, nil, 0o644); err != nil {
		return err
	}
	return os.RemoveAll(prefix)
}

func (p *program) installFromSystem(ctx context.Context, log io.Writer) error {
	for _, m := range managers {
		if _, ok := firstOnPath(string(m)); !ok || p.packages[m] == "" {
			continue
		}
		runAs, ok := m.privilege(ctx)
		if !ok {
			continue
		}
		fmt.Fprintf(log, "Installing %s with %s (once only)\n", p.packages[m], m)
		if m == apt {
			// One dead source fails the update, yet the install may still work.
			if err := runManager(ctx, runAs, string(m), "update"); err != nil {
				fmt.Fprintln(log, err)
			}
		}
		return runManager(ctx, runAs, append(m.installCommand(), strings.Fields(p.packages[m])...)...)
	}
	return errUnavailable
}

func (m manager) installCommand() []string {
	switch m {
	case apt:
		return []string{string(m), "install", "--yes", "--no-install-recommends", "--no-remove", "-o", "DPkg::Lock::Timeout=120"}
	case dnf:
		return []string{string(m), "install", "--assumeyes"}
	default:
		return []string{string(m), "install"}
	}
}

// privilege returns the words that let m install without asking for a password.
func (m manager) privilege(ctx context.Context) (runAs []string, ok bool) {
	root := os.Geteuid() == 0
	switch {
	case m == brew:
		return nil, !root // Homebrew refuses root
	case root:
		return nil, true
	default:
		return []string{"sudo", "-n"}, exec.CommandContext(ctx, "sudo", "-n", "true").Run() == nil
	}
}

// runManager interrupts a package manager rather than kill it, which could
// leave the system's packages broken.
func runManager(ctx context.Context, runAs []string, args ...string) error {
	argv := slices.Concat(runAs, []string{"/usr/bin/env", "DEBIAN_FRONTEND=noninteractive"}, args)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w%s", strings.Join(args, " "), err, tail(string(output)))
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
