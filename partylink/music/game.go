package music

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/partylinkd/partylinkd/internal/text"
)

// ReadGame is [FindGameData] followed by [GameData.ReadSongs].
func ReadGame(dirs ...string) (Catalog, error) {
	data, err := FindGameData(dirs...)
	if err != nil {
		return nil, err
	}
	return data.ReadSongs()
}

// ReadSongs returns the songs that the game loads. A data directory with a later
// name replaces the songs of an earlier one, and may disable them.
//
// A song that cannot be read is left out and named in the error, and the catalog
// has all the others.
func (g GameData) ReadSongs() (Catalog, error) {
	catalog, errs := make(Catalog), []error(nil)
	for _, directory := range g.loaded {
		for _, path := range directory.songPaths {
			switch song, err := readSong(path); {
			case err != nil:
				errs = append(errs, err)
			case song.disabled:
				delete(catalog, song.id)
			case song.found:
				catalog[song.id] = song.title
			}
		}
	}
	return catalog, errors.Join(errs...)
}

type song struct {
	id              int32
	title           string
	found, disabled bool
}

// readSong finds no song in a folder without Music.xml: an update may bring only a chart.
func readSong(dir string) (song, error) {
	entries, err := os.ReadDir(dir)
	i := slices.IndexFunc(entries, named("Music.xml"))
	if i < 0 {
		return song{}, err
	}
	path := filepath.Join(dir, entries[i].Name())
	content, err := text.ReadFile(path)
	if err != nil {
		return song{}, err
	}
	s, err := parseSong(content)
	if err != nil {
		return song{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// parseSong stops once it has name and disable. They come early, and decoding
// the charts' details behind them would take most of the time.
func parseSong(content []byte) (song, error) {
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // UTF-8 by now
	var (
		name struct {
			ID    string `xml:"id"`
			Title string `xml:"str"`
		}
		disabled bool
	)
	wanted := map[string]any{"name": &name, "disable": &disabled}
	for inRoot := false; len(wanted) > 0; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		}
		switch element, ok := token.(xml.StartElement); {
		case !ok:
		case !inRoot:
			inRoot = true
		case wanted[element.Name.Local] != nil:
			err = decoder.DecodeElement(wanted[element.Name.Local], &element)
			delete(wanted, element.Name.Local)
		default:
			err = decoder.Skip()
		}
		if err != nil {
			return song{}, err
		}
	}
	id, err := strconv.ParseUint(strings.TrimSpace(name.ID), 10, 31)
	if err != nil {
		return song{}, fmt.Errorf("name/id %.30q is not a song id", name.ID)
	}
	return song{id: int32(id), title: text.Clean(strings.TrimSpace(name.Title)), found: true, disabled: disabled}, nil
}
