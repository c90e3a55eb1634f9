package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/stockshard/stockshard/client"
	"github.com/stockshard/stockshard/internal/cli/eventfile"
	"github.com/stockshard/stockshard/internal/cli/report"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

type applyCmd struct {
	Files         []string `arg:"" name:"file" help:"Event files, folders of them, or - for standard input."`
	DryRun        bool     `help:"Say what would change, but change nothing."`
	FailOnWarning bool     `help:"Change nothing if there would be a warning, such as for dropped tickets."`
	Yes           bool     `env:"STOCKSHARD_APPLY_YES" help:"At a terminal, don't ask about warnings."`
}

// An eventFile is an event and the name of its file.
type eventFile struct {
	*eventfile.File
	name string
}

func (c *applyCmd) Run(ctx context.Context, api *client.Client, out output) error {
	files, err := interruptible(ctx, c.read)
	if err != nil {
		return err
	}
	ask := !c.Yes && !out.json && atTerminal() && term.IsTerminal(int(os.Stdout.Fd())) && !slices.Contains(c.Files, "-")
	if !c.DryRun && (ask || len(files) > 1) {
		if err := c.preview(ctx, api, files, ask); err != nil {
			return err
		}
	}
	for _, file := range files {
		response, err := c.apply(ctx, api, file, c.DryRun)
		if err != nil {
			return err
		}
		id := file.Event.GetEventId()
		text := report.Changes(id, response.GetChanges(), c.DryRun) + report.Warnings(id, response.GetWarnings())
		if err := out.print(text, response); err != nil {
			return err
		}
	}
	return nil
}

// preview checks every file before any is applied.
func (c *applyCmd) preview(ctx context.Context, api *client.Client, files []eventFile, ask bool) error {
	var warnings strings.Builder
	for _, file := range files {
		response, err := c.apply(ctx, api, file, true)
		if err != nil {
			return err
		}
		warnings.WriteString(report.Warnings(file.Event.GetEventId(), response.GetWarnings()))
	}
	if !ask || warnings.Len() == 0 {
		return nil
	}
	if err := confirm(ctx, warnings.String()+"Type yes to apply all the same: ", "yes"); err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	return nil
}

func (c *applyCmd) apply(ctx context.Context, api *client.Client, file eventFile, dryRun bool) (*stockshardv1.ApplyEventResponse, error) {
	request := &stockshardv1.ApplyEventRequest{Event: file.Event, ValidateOnly: dryRun, FailOnWarning: c.FailOnWarning}
	response, err := api.Admin().ApplyEvent(ctx, request)
	if e, ok := errors.AsType[*client.Error](err); ok && e.Field == "" && file.name != c.Files[0] && file.name != stdinName {
		return nil, fmt.Errorf("%s: %w", file.name, err)
	}
	return response, file.locate(err)
}

func (c *applyCmd) read() (files []eventFile, _ error) {
	names := make(map[string]string) // by event
	for _, argument := range c.Files {
		paths, err := eventFilesIn(argument)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			file, err := readInput(path, readEventFile)
			if err != nil {
				return nil, err
			}
			id := file.Event.GetEventId()
			if first, taken := names[id]; taken {
				return nil, fmt.Errorf("%s:%d: event %q is also in %s", file.name, file.Line("event_id"), id, first)
			}
			files, names[id] = append(files, file), file.name
		}
	}
	return files, nil
}

// eventFilesIn returns the event files of a folder, or else the path itself.
func eventFilesIn(path string) (paths []string, _ error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil // Opening the file reports any error.
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))) && name[0] != '.' && !entry.IsDir() {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	if err == nil && len(paths) == 0 {
		err = fmt.Errorf("the folder %s has no .yaml, .yml or .json file", path)
	}
	return paths, err
}

func readEventFile(name string, r io.Reader) (eventFile, error) {
	f, err := eventfile.Read(name, r)
	return eventFile{f, name}, err
}

// locate puts the file's name and line before an error that names a field.
func (f eventFile) locate(err error) error {
	if e, ok := errors.AsType[*client.Error](err); ok && e.Field != "" {
		return fmt.Errorf("%s:%d: %w", f.name, f.Line(e.Field), err)
	}
	return err
}
