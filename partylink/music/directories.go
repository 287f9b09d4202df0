package music

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// searchDepth is how far below a search path its songs' parent directory may
	// lie. It also ends a loop of symbolic links.
	searchDepth = 6
	// baseName is the data directory that every installation has once.
	baseName = "A000"
)

var (
	dataDirectoryName = regexp.MustCompile(`^[A-Z][0-9]{3}$`)
	songDirectoryName = regexp.MustCompile(`(?i)^music[0-9]+$`)
	// dataParentName matches the directories in which an installation keeps its data directories.
	dataParentName = regexp.MustCompile(`(?i)^(StreamingAssets|option)$`)
)

// GameData lists the directories with songs that [FindGameData] has found.
type GameData struct {
	// Skipped are those that the game does not load. Each subject is a path.
	Skipped []*diag.Diagnostic

	loaded []musicDirectory // in the game's order
}

// A musicDirectory has a subdirectory for each song.
type musicDirectory struct {
	path      string // absolute
	songPaths []string
}

func (m musicDirectory) dataPath() string   { return filepath.Dir(m.path) }
func (m musicDirectory) dataName() string   { return filepath.Base(m.dataPath()) }
func (m musicDirectory) dataParent() string { return filepath.Dir(m.dataPath()) }

// FindGameData finds a game's data directories in or below dirs. A data
// directory has music/musicNNNNNN/Music.xml, and a name of one capital letter and
// three digits. It lies directly in one of dirs, or in a directory named
// StreamingAssets or option; failing those, beside A000.
//
// [GameData.Skipped] is valid even with an error.
func FindGameData(dirs ...string) (GameData, error) {
	var data GameData
	for _, dir := range dirs {
		if err := data.search(dir); err != nil {
			return data, err
		}
	}
	if len(data.loaded) == 0 {
		return data, diag.New(NoDataDirectory, diag.Fields{"paths": dirs})
	}
	slices.SortStableFunc(data.loaded, func(a, b musicDirectory) int { return cmp.Compare(a.dataName(), b.dataName()) })
	return data, nil
}

func (g *GameData) search(dir string) error {
	if _, err := os.ReadDir(dir); err != nil {
		return err
	}
	root, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	found := findMusicDirectories(root, searchDepth)
	if len(found) == 0 {
		return &diag.Diagnostic{Kind: NoSongDirectory, Subject: dir}
	}
	var candidates []musicDirectory
	for _, m := range found {
		switch {
		case !strings.EqualFold(filepath.Base(m.path), "music"):
			g.skip(m.path, OutsideMusicDirectory)
		case !dataDirectoryName.MatchString(m.dataName()):
			g.skip(m.dataPath(), InvalidDirectoryName)
		default:
			candidates = append(candidates, m)
		}
	}
	parents := selectDataParents(root, candidates)
	var basePaths []string
	for _, m := range candidates {
		if !parents[m.dataParent()] {
			g.skip(m.dataPath(), OutsideDataParent)
			continue
		}
		g.loaded = append(g.loaded, m)
		if m.dataName() == baseName {
			basePaths = append(basePaths, m.dataPath())
		}
	}
	if len(basePaths) > 1 {
		return &diag.Diagnostic{Kind: SeveralInstallations, Subject: dir, Fields: diag.Fields{"paths": basePaths}}
	}
	return nil
}

func (g *GameData) skip(path string, kind diag.Kind) {
	g.Skipped = append(g.Skipped, &diag.Diagnostic{Kind: kind, Subject: path, Minor: true})
}

// selectDataParents returns the directories whose data directories the game
// loads, which leaves out the likes of backup/A003.
func selectDataParents(root string, candidates []musicDirectory) map[string]bool {
	parents, hasBase := make(map[string]bool), false
	for _, m := range candidates {
		isExplicit := slices.Contains([]string{m.path, m.dataPath(), m.dataParent()}, root)
		if isExplicit || dataParentName.MatchString(filepath.Base(m.dataParent())) {
			parents[m.dataParent()] = true
			hasBase = hasBase || m.dataName() == baseName
		}
	}
	for _, m := range candidates {
		isBelowParent := parents[filepath.Dir(m.dataParent())] && filepath.Dir(m.dataParent()) != root
		if !hasBase && !isBelowParent && m.dataName() == baseName {
			parents[m.dataParent()] = true
		}
	}
	return parents
}

// findMusicDirectories ignores directories that it may not read, as a game's drive has some.
func findMusicDirectories(dir string, depth int) (found []musicDirectory) {
	entries, _ := os.ReadDir(dir)
	// Beside a data directory's music lie thousands of directories of other assets.
	if i := slices.IndexFunc(entries, named("music")); i >= 0 && dataDirectoryName.MatchString(filepath.Base(dir)) {
		entries = entries[i : i+1]
	}
	var songPaths []string
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type().IsRegular(): // a link may lead to a directory
		case songDirectoryName.MatchString(entry.Name()):
			songPaths = append(songPaths, path)
		case depth > 0:
			found = append(found, findMusicDirectories(path, depth-1)...)
		}
	}
	if len(songPaths) > 0 {
		found = append(found, musicDirectory{dir, songPaths})
	}
	return found
}

func named(name string) func(os.DirEntry) bool {
	return func(entry os.DirEntry) bool { return strings.EqualFold(entry.Name(), name) }
}
