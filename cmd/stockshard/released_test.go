package main

import (
	"fmt"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/stockshard/stockshard/internal/test/shipping/baseline"
)

func TestReleasedCommands(t *testing.T) {
	t.Parallel()
	baseline.Keeps(t, "testdata/released.txt", grammarOf(newParser(new(cli)).Model.Node))
}

// grammarOf lists what a script may rely on in a command and those below it.
func grammarOf(command *kong.Node) []string {
	path := command.FullPath()
	var required int
	var lines []string
	for i, argument := range command.Positional {
		lines = append(lines, fmt.Sprintf("%s: argument %d is %s", path, i+1, argument.Name))
		if argument.Required {
			required++
		}
	}
	lines = append(lines, fmt.Sprintf("%s: arguments required: %d", path, required))
	for _, flag := range command.Flags {
		line := path + " --" + flag.Name
		if !flag.IsBool() {
			line += "=" + flag.Default
		}
		lines = append(lines, line)
		for _, variable := range flag.Envs {
			lines = append(lines, fmt.Sprintf("%s --%s: $%s", path, flag.Name, variable))
		}
	}
	for _, child := range command.Children {
		lines = append(lines, grammarOf(child)...)
	}
	return lines
}
