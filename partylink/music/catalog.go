// Package music knows which songs a cabinet has, and their titles. The wire
// carries only ids. A [Catalog] comes from the owner's game data ([ReadGame]) or
// from a music file ([Load]); this project ships no game data.
package music

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// MaxSongs is how many songs a music file may list.
const MaxSongs = 1 << 16

// A Catalog maps the ids of songs to their titles, which may be empty. The nil
// Catalog has no songs. Titles that this package reads hold no control characters.
type Catalog map[int32]string

// Has reports whether the catalog lists a song.
func (c Catalog) Has(id int32) bool {
	_, ok := c[id]
	return ok
}

// Title returns a song's title, or "" if it is not known.
func (c Catalog) Title(id int32) string { return c[id] }

// Label returns a song's id, and its title in brackets if that is known.
func (c Catalog) Label(id int32) string {
	if title := c[id]; title != "" {
		return fmt.Sprintf("%d (%s)", id, title)
	}
	return strconv.Itoa(int(id))
}

// IDs returns the ids in rising order.
func (c Catalog) IDs() []int32 { return slices.Sorted(maps.Keys(c)) }
