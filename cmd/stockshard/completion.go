package main

import "fmt"

// completionScripts make each shell ask the program itself, so they are never out of date.
var completionScripts = map[string]string{
	"bash": "complete -o default -C stockshard stockshard\n",
	"fish": "complete -c stockshard -a '(env COMP_LINE=(commandline -cp) stockshard)'\n",
	// Zsh has no completion until compinit has run, and a second run would forget what other programs have set up.
	"zsh": `(( $+functions[compdef] )) || { autoload -U compinit && compinit -i; }
autoload -U +X bashcompinit && bashcompinit
complete -o default -C stockshard stockshard
`,
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish. Have the shell read the output when it starts."`
}

func (c *completionCmd) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}
