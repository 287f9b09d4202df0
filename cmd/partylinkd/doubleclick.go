package main

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/partylinkd/partylinkd/internal/setup"
)

// selectDoubleClickArgs returns the arguments for a start from Explorer, which passes
// none: those of the saved config, or else setup.
func selectDoubleClickArgs() []string {
	saved, exists := setup.FindProfile("")
	if !exists {
		return []string{"setup"}
	}
	return saved.Args()
}

// awaitKey keeps a console window open until its text has been read.
func awaitKey(stdin *os.File, stdout io.Writer) {
	if before, err := term.MakeRaw(int(stdin.Fd())); err == nil {
		defer term.Restore(int(stdin.Fd()), before)
	}
	fmt.Fprint(stdout, "\nPress any key to close this window.")
	stdin.Read(make([]byte, 1))
}
