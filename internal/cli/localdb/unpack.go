package localdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// launcher runs an unpacked server with the libraries that were unpacked beside it. It is put in the
// server's place, because the package's scripts start the server by that path too.
const launcher = `#!/bin/sh
self=$(readlink -f "$0")
for dir in "${self%/*}"/../lib/*-linux-gnu* "${self%/*}"/../../lib/*-linux-gnu*; do
	export LD_LIBRARY_PATH="$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$self.real" "$@"
`

// withoutHooks is an apt configuration that turns off the machine's update hooks.
// They write to the system's folders, wherever the package lists are kept.
const withoutHooks = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
`

// unpackDebs unpacks the source's packages, with those of their dependencies that the
// machine lacks. None of the packages' installation scripts is run.
func (in installation) unpackDebs(ctx context.Context) error {
	fmt.Fprintf(in.log, "Unpacking %s into %s (once only)\n", in.debs[0], in.dir)
	downloads := filepath.Join(in.dir, "apt")
	archives, err := in.download(ctx, downloads)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := in.run(ctx, "dpkg-deb", "--extract", archive, in.dir); err != nil {
			return err
		}
	}
	for _, name := range append([]string{in.server}, in.others...) {
		path := filepath.Join(in.dir, name)
		if err := os.Rename(path, path+".real"); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(launcher), 0o755); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}

// download has apt fetch the packages, and returns their files. Everything that apt
// writes goes into dir, so it needs neither root nor the system's lock.
func (in installation) download(ctx context.Context, dir string) ([]string, error) {
	lists, archives, config := filepath.Join(dir, "lists"), filepath.Join(dir, "archives"), filepath.Join(dir, "apt.conf")
	err := errors.Join(
		os.MkdirAll(filepath.Join(lists, "partial"), 0o755),
		os.MkdirAll(filepath.Join(archives, "partial"), 0o755),
		os.WriteFile(config, []byte(withoutHooks), 0o644),
	)
	if err != nil {
		return nil, err
	}
	private := []string{
		"--config-file", config,
		"-o", "Dir::State::Lists=" + lists,
		"-o", "Dir::Cache=" + dir,
		"-o", "Dir::Cache::Archives=" + archives,
		"-o", "Debug::NoLocking=true",
	}
	// One unreachable repository fails the update, but the others may have the packages.
	if err := in.run(ctx, in.tool, slices.Concat(private, []string{"update"})...); err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		fmt.Fprintln(in.log, err)
	}
	// With --reinstall, apt fetches a named package even if the machine has it.
	fetch := []string{"install", "--download-only", "--reinstall", "--yes", "--no-install-recommends"}
	if err := in.run(ctx, in.tool, slices.Concat(private, fetch, in.debs)...); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(archives)
	var files []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".deb" {
			files = append(files, filepath.Join(archives, entry.Name()))
		}
	}
	return files, err
}
