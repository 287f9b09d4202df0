package main

import (
	"context"
	"errors"

	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/console/songlist"
)

func newSongsCommand() *command {
	c := &command{
		Name:     "songs",
		Operands: "DIR...",
		usage:    "list the ids and titles of the songs in your game's data",
		description: `DIR holds the game's data folders, A000 and its updates, or lies above them. Name several
if the updates are kept elsewhere. Folders that the game does not load, such as A500_off, are
skipped and named on stderr. The output is CSV, which other commands take as --music-file.

Example:
   partylinkd songs /path/to/game > songs.csv`,
	}
	var options songlist.Options
	c.operands = &options.Directories
	c.run = func(_ context.Context, out *console.Console) error {
		if len(options.Directories) == 0 {
			return errors.New("give the folder of the game's data. See 'partylinkd songs --help'")
		}
		return songlist.Run(out.Stdout, out.Stderr, options)
	}
	return c
}
