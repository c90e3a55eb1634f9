package localdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// launcher stands in for an unpacked server, so that it finds the libraries that were
// unpacked with it. Scripts of the package call it too, which is why it takes its place.
const launcher = `#!/bin/sh
self=$(readlink -f "$0")
for dir in "${self%/*}"/../lib/*-linux-gnu* "${self%/*}"/../../lib/*-linux-gnu*; do
	export LD_LIBRARY_PATH="$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$self.real" "$@"
`

// installUnpacked unpacks Debian's packages, and those they need that the machine lacks,
// into prefix. It needs no privilege, and the machine's own server stays the default.
func (p *program) installUnpacked(ctx context.Context, log io.Writer, prefix string) error {
	if _, ok := firstOnPath(string(apt)); !ok || len(p.unpacked) == 0 {
		return errUnavailable
	}
	fmt.Fprintf(log, "Unpacking %s into %s (once only)\n", p.unpacked[0], prefix)
	if err := beginInstall(prefix); err != nil {
		return err
	}
	downloads := filepath.Join(prefix, "apt")
	archives, err := download(ctx, log, downloads, p.unpacked)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := runManager(ctx, nil, "dpkg-deb", "--extract", archive, prefix); err != nil {
			return err
		}
	}
	server, bin := filepath.Join(prefix, "usr", "sbin", p.names[0]), filepath.Join(prefix, "bin")
	err = errors.Join(
		os.Rename(server, server+".real"),
		os.WriteFile(server, []byte(launcher), 0o755),
		os.MkdirAll(bin, 0o755),
		os.Symlink(server, filepath.Join(bin, p.names[0])),
		os.RemoveAll(downloads),
	)
	if err != nil {
		return err
	}
	return os.Remove(prefix + unfinishedSuffix)
}

// download has apt fetch packages with all of its state in dir, and returns their files.
func download(ctx context.Context, log io.Writer, dir string, packages []string) ([]string, error) {
	lists, archives := filepath.Join(dir, "lists"), filepath.Join(dir, "archives")
	for _, folder := range []string{lists, archives} {
		if err := os.MkdirAll(filepath.Join(folder, "partial"), 0o755); err != nil {
			return nil, err
		}
	}
	aptGet := func(args ...string) error {
		private := []string{string(apt), "-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + dir, "-o", "Debug::NoLocking=true"}
		return runManager(ctx, nil, slices.Concat(private, args)...)
	}
	if err := aptGet("update"); err != nil {
		fmt.Fprintln(log, err) // one dead source fails the update, yet the rest may do
	}
	if err := aptGet(append([]string{"install", "--download-only", "--reinstall", "--yes", "--no-install-recommends"}, packages...)...); err != nil {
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
