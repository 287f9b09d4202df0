package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/tunnel"
)

func newSecretCommand() *command {
	c := &command{
		Name:  "secret",
		usage: "print a new secret for the link between bridges",
		description: `Make one secret, and give a copy of the file to every site's bridge with --secret-file.
Whoever has it can join the link, so send it privately.

Example:
  partylinkd secret > link.secret`,
	}
	c.run = func(_ context.Context, out *console.Console) error {
		hideFromOthers(out.Stdout)
		_, err := fmt.Fprintln(out.Stdout, tunnel.NewSecret().Reveal())
		return err
	}
	return c
}

// hideFromOthers takes away the access that a shell's ">" gives to every user.
// The group keeps its own, since that is how a service reads the file. Some file
// systems have no permissions, so a failure is no error.
func hideFromOthers(out io.Writer) {
	if file, ok := out.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			file.Chmod(info.Mode() &^ 0o007)
		}
	}
}
