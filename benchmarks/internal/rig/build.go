package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stockshard/stockshard/internal/test/release"
)

const (
	module = "github.com/stockshard/stockshard"
	// The function that writes a batch's row of the change feed.
	feedFile, feedWriter = "internal/store/write_sql.go", "addChanges"
)

func checkout(ctx context.Context) (dir string, err error) {
	root, err := output(command(ctx, nil, "go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return "", fmt.Errorf("find the source, which this case builds: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
}

// BuildEarlier builds stockshard as it was at [Options.Earlier].
func (r *Rig) BuildEarlier(ctx context.Context) (binary, commit string, err error) {
	root, err := checkout(ctx)
	if err != nil {
		return "", "", err
	}
	dir, err := os.MkdirTemp(r.dir, "earlier-")
	if err != nil {
		return "", "", err
	}
	commit = cmp.Or(r.opts.Earlier, release.First)
	binary, err = release.Build(ctx, root, commit, dir)
	return binary, commit, err
}

// BuildFeedPair builds stockshard twice from one source: as it is, and so that it
// writes no change feed. The product has no switch for that.
func (r *Rig) BuildFeedPair(ctx context.Context) (with, without string, err error) {
	root, err := checkout(ctx)
	if err != nil {
		return "", "", err
	}
	original := filepath.Join(root, feedFile)
	source, err := os.ReadFile(original)
	if err != nil {
		return "", "", err
	}
	if source, err = disable(source, feedWriter); err != nil {
		return "", "", fmt.Errorf("the build without a feed no longer fits %s: %w", feedFile, err)
	}
	replacement, overlay := filepath.Join(r.dir, "feed.go"), filepath.Join(r.dir, "overlay.json")
	config, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: replacement}})
	if err := errors.Join(err, os.WriteFile(replacement, source, 0o600), os.WriteFile(overlay, config, 0o600)); err != nil {
		return "", "", err
	}

	with, without = filepath.Join(r.dir, "with-feed"), filepath.Join(r.dir, "without-feed")
	if _, err = output(command(ctx, nil, "go", "build", "-o", with, module+"/cmd/stockshard")); err == nil {
		_, err = output(command(ctx, nil, "go", "build", "-o", without, "-overlay", overlay, module+"/cmd/stockshard"))
	}
	return with, without, err
}

// disable makes a function return at once. Its body stays, so its imports are still used.
func disable(source []byte, function string) ([]byte, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Name.Name == function && f.Body != nil && f.Type.Results == nil {
			return slices.Insert(source, files.Position(f.Body.Lbrace).Offset+1, []byte("return;")...), nil
		}
	}
	return nil, fmt.Errorf("it has no function %s without results", function)
}
