package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const referencePage = "../../docs/reference/commands.md"

var update = flag.Bool("update", false, "rewrite the command reference")

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	page := commandReference(newParser(new(cli)).Model)
	if *update {
		require.NoError(t, os.WriteFile(referencePage, []byte(page), 0o600))
	}
	stored, err := os.ReadFile(referencePage)
	require.NoError(t, err)
	assert.Equal(t, page, string(stored), "run: go test ./cmd/stockshard -run Reference -update")
}

func commandReference(app *kong.Application) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Made by: go test ./cmd/stockshard -run Reference -update -->\n\n" +
		"This page is made from the program's help. [The command line](cli.md) has what the commands share.\n\n## Flags of every command\n")
	writeParameters(&page, app.Node)
	var group string
	for _, top := range app.Children {
		if top.Group.Title != group {
			group = top.Group.Title
			fmt.Fprintf(&page, "\n## %s\n", strings.TrimSuffix(group, ":"))
		}
		commands := top.Children
		if top.Leaf() {
			commands = []*kong.Node{top}
		}
		for _, command := range commands {
			fmt.Fprintf(&page, "\n### %s\n\n%s\n", command.Path(), command.Help)
			writeParameters(&page, command)
		}
	}
	return page.String()
}

func writeParameters(page *strings.Builder, command *kong.Node) {
	var rows []string
	add := func(usage, help string, variables []string) {
		cells := []string{"`" + usage + "`", help, ""}
		for _, name := range variables {
			cells[2] += "`" + name + "`"
		}
		for i := range cells {
			cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
		}
		rows = append(rows, "| "+strings.Join(cells, " | ")+" |\n")
	}
	for _, argument := range command.Positional {
		add(argument.Summary(), argument.Help, nil)
	}
	for _, f := range command.Flags {
		if f.Name != "help" {
			add(f.String(), f.Help, f.Envs)
		}
	}
	if rows != nil {
		page.WriteString("\n| Takes | Meaning | Variable |\n|---|---|---|\n" + strings.Join(rows, ""))
	}
}
