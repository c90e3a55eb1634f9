// Package release builds the program as it was at an earlier commit of this repository.
package release

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// First is the commit of the first release.
const First = "fb32ceb9c0ad5cbd2f3236395082f2dc32866bbb"

// Build writes a commit's files to an empty folder, and compiles them. checkout is the
// top of the repository.
func Build(ctx context.Context, checkout, commit, dir string) (binary string, err error) {
	var complaints bytes.Buffer
	git := exec.CommandContext(ctx, "git", "-C", checkout, "archive", "--format=zip", "--end-of-options", commit)
	git.Stderr = &complaints
	archive, err := git.Output()
	if err != nil {
		return "", fmt.Errorf("git can't export commit %s: %w\n%sIn a shallow clone, first run: git fetch --unshallow",
			commit, err, &complaints)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return "", err
	}
	binary = filepath.Join(dir, "stockshard")
	return binary, Compile(ctx, dir, binary)
}

// Compile builds the program from the source in dir. It adds no compiler flag to the user's
// GOFLAGS, so the dependencies come from the build cache.
func Compile(ctx context.Context, dir, binary string) error {
	output, err := exec.CommandContext(ctx, "go", "-C", dir, "build", "-o", binary, "./cmd/stockshard").CombinedOutput()
	if err != nil {
		return fmt.Errorf("build the source in %s: %w\n%s", dir, err, output)
	}
	return nil
}
