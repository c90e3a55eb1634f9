package main

import (
	"fmt"
	"io/fs"
	"runtime"

	"github.com/stockshard/stockshard/internal/version"
	"github.com/stockshard/stockshard/migrations"
)

type versionCmd struct{}

// build is what version prints.
type build struct {
	Version       string `json:"version"`
	Commit        string `json:"commit"` // empty unless it was built in a checkout
	SchemaVersion int    `json:"schema_version"`
	GoVersion     string `json:"go_version"`
	Platform      string `json:"platform"`
}

func (versionCmd) Run(out output) error {
	schemas, err := fs.Glob(migrations.FS, "*.sql")
	if err != nil {
		return err
	}
	b := build{
		Version: version.Module(), Commit: version.Commit(), SchemaVersion: len(schemas),
		GoVersion: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	text := "stockshard " + b.Version
	if b.Commit != "" {
		text += fmt.Sprintf(", commit %.12s", b.Commit)
	}
	return out.printValue(fmt.Sprintf("%s, schema %d, %s %s\n", text, b.SchemaVersion, b.GoVersion, b.Platform), b)
}
