package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/wait"
)

// waitInterval separates two tries at a database that is not ready.
const waitInterval = time.Second

func (cfg Config) database() connect.Source {
	return connect.Source{
		DSN: cfg.DSN, DSNFile: cfg.DSNFile, PasswordFile: cfg.DatabasePasswordFile,
		CA: cfg.DatabaseCA, ServerName: cfg.DatabaseServerName, Cert: cfg.DatabaseCert, Key: cfg.DatabaseKey,
	}
}

// openStore opens the store. For as long as cfg allows, it waits for a database that can't be
// reached or has not been migrated. Any other fault would not go away by waiting.
func (s *Server) openStore(ctx context.Context, cfg Config) (err error) {
	deadline := time.Now().Add(cfg.WaitForDatabase)
	logging := rate.Sometimes{Interval: 10 * time.Second}
	for {
		s.store, err = store.Open(ctx, cfg.database(), cmp.Or(cfg.MaxConnections, connect.DefaultConnections), s.log)
		switch {
		case err == nil:
			s.onClose(s.store.Close)
			return nil
		case cfg.WaitForDatabase == 0, !connect.Unavailable(err) && !schema.NotMigrated(err):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("the database was not ready within %s: %w", cfg.WaitForDatabase, err)
		}
		logging.Do(func() { s.log.Info("waiting for the database", "why", err) })
		if !wait.For(ctx, waitInterval) {
			return fmt.Errorf("stopped while waiting for the database: %w", err)
		}
	}
}

// unlessReadOnly drops the error of a read-only database, so that a replica can start in the middle of a
// switchover. The replica reads nothing, and says NOT_SERVING, until there is a primary again.
func unlessReadOnly(err error) error {
	if errors.Is(err, connect.ErrReadOnly) {
		return nil
	}
	return err
}
