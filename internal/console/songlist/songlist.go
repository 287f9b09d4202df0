// Package songlist is the songs command, which lists the songs in the game's data as CSV.
package songlist

import (
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/partylink/music"
)

// Options select the game's data.
type Options struct {
	// Directories hold the data directories, or are their ancestors.
	Directories []string
}

// Run writes the songs to stdout, and names each skipped directory on stderr. If
// only some songs can be read, it writes those and returns an error.
func Run(stdout, stderr io.Writer, options Options) error {
	data, err := music.FindGameData(options.Directories...)
	for _, skipped := range data.Skipped {
		fmt.Fprintln(stderr, "partylinkd:", explain.Error(skipped))
	}
	if err != nil {
		return err
	}
	catalog, err := data.ReadSongs()
	if catalog == nil {
		return err
	}
	if err != nil {
		err = fmt.Errorf("the list has %d songs, and lacks what could not be read:\n%w", len(catalog), err)
	}
	if runtime.GOOS == "windows" {
		fmt.Fprint(stdout, "\ufeff") // without which Excel does not read UTF-8
	}
	return errors.Join(catalog.WriteCSV(stdout), err)
}
