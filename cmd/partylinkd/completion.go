package main

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"strings"
	"text/template"

	"github.com/partylinkd/partylinkd/internal/console"
)

// The scripts list every word themselves. Those of urfave/cli run the program on
// each Tab, and a half-typed line could then reach a LAN.
//
//go:embed completion.tmpl
var completionScripts string

func newCompletionCommand() *command {
	c := &command{
		Name:     "completion",
		Operands: "bash|zsh|fish",
		usage:    "print the script that completes commands and flags in a shell",
		description: `Examples:

   source <(partylinkd completion bash)
   partylinkd completion zsh > "${fpath[1]}/_partylinkd"
   partylinkd completion fish > ~/.config/fish/completions/partylinkd.fish`,
	}
	var shells []string
	c.operands = &shells
	c.run = func(_ context.Context, out *console.Console) error { return writeCompletion(out.Stdout, shells) }
	return c
}

func writeCompletion(w io.Writer, shells []string) error {
	scripts := template.Must(template.New("scripts").Funcs(template.FuncMap{
		"summary": completionSummary, "usage": func(c *command) string { return c.usage },
	}).Parse(completionScripts))
	script := scripts.Lookup(strings.ToLower(strings.Join(shells, " ")))
	if script == nil || script == scripts {
		return errors.New("name one shell: bash, zsh or fish")
	}
	return script.Execute(w, newCommands())
}

// completionSummary returns a usage text's first sentence, without the
// characters that mean something inside a shell's quotes or descriptions.
func completionSummary(usage string) string {
	usage, _, _ = strings.Cut(usage, ". ")
	return strings.NewReplacer("`", "", "'", "", `\`, "", "[", "(", "]", ")", "\n", " ").Replace(usage)
}
