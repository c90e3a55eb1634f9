package localdb

import (
	"context"
	"errors"
	"os"

	"github.com/stockshard/stockshard/internal/wait"
)

var errLocked = errors.New("locked by another process")

// tryLock locks the file at path until it is closed. The kernel closes the files of a process that dies,
// so a lock is never stale.
func tryLock(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := flock(f); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func awaitLock(ctx context.Context, path string) (*os.File, error) {
	for {
		if f, err := tryLock(path); !errors.Is(err, errLocked) {
			return f, err
		}
		if !wait.For(ctx, pollInterval) {
			return nil, context.Cause(ctx)
		}
	}
}
