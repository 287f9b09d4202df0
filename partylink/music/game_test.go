package music

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// songXML is a made-up song of about a real one's size, with other names before and after its own.
func songXML(id int, title string, disabled bool) string {
	const chart = "<Notes><file><path>a.ma2</path></file><level>7</level><notesDesigner><id>0</id><str/></notesDesigner>" +
		"<notesType>0</notesType><musicLevelID>7</musicLevelID><maxNotes>300</maxNotes><isEnable>true</isEnable></Notes>\n"
	return fmt.Sprintf("\ufeff"+`<?xml version="1.0" encoding="utf-8"?>
<MusicData><dataName>music</dataName><netOpenName><name><id>7</id><str>Other</str></name></netOpenName>
<disable>%t</disable><name><id>%d</id><str>%s</str></name><artistName><id>9</id><str>Artist</str></artistName>
<notesData>%s</notesData></MusicData>`, disabled, id, title, strings.Repeat(chart, 20))
}

func writeFiles(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLaterDataFoldersReplaceEarlierOnes(t *testing.T) {
	const base = "Package/Data/StreamingAssets/A000/"
	dir := writeFiles(t, map[string]string{
		base + "music/music000001/Music.xml":         songXML(1, "Old", false),
		base + "music/music000002/Music.xml":         songXML(2, "Removed", false),
		base + "music/music000003/Music.xml":         songXML(3, "A &amp; 曲", false),
		base + "music/music000004/Music.xml":         songXML(4, "Early", true),
		base + "music/MusicSort.xml":                 "<SerializeSortData/>",
		"Option/A001/music/music000001/Music.xml":    songXML(1, "New", false),
		"Option/A001/music/music000002/Music.xml":    songXML(2, "Removed", true),
		"Option/A001/music/music000003/000003_4.ma2": "",
		"Option/A002/Music/Music000004/music.xml":    "<MusicData><name><str>Released</str><id> 4 </id></name></MusicData>",
	})
	for _, dirs := range [][]string{{dir}, {filepath.Join(dir, "Option"), filepath.Join(dir, base)}} {
		got, err := ReadGame(dirs...)
		if diff := cmp.Diff(Catalog{1: "New", 3: "A & 曲", 4: "Released"}, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}

func TestFindGameDataSkipsUnloadedDirectories(t *testing.T) {
	const assets = "Package/Data/StreamingAssets/"
	files := map[string]string{
		assets + "A000/music/music000001/Music.xml": songXML(1, "Base", false),
		"option/B001/music/music000002/Music.xml":   songXML(2, "Update", false),
	}
	unloaded := []string{
		assets + "A500_off", assets + "A003 - Copy", assets + "backup", assets + "a004", assets + "A0005",
		assets + "old/A006", "option/A007_off/A007", "option", "backup/A000", "backup/A008",
	}
	for _, dir := range unloaded {
		files[dir+"/music/music000001/Music.xml"] = songXML(1, "Disabled", true)
		files[dir+"/music/music000009/Music.xml"] = songXML(9, "Unloaded", false)
	}
	files["option/A009/music_off/music000009/Music.xml"] = songXML(9, "Unloaded", false)
	unloaded = append(unloaded, "option/A009/music_off")
	root := writeFiles(t, files)

	data, err := FindGameData(root)
	songs, _ := data.ReadSongs()
	if diff := cmp.Diff(Catalog{1: "Base", 2: "Update"}, songs); err != nil || diff != "" {
		t.Error(err, diff)
	}
	var skipped []string
	for _, dir := range data.Skipped {
		skipped = append(skipped, filepath.ToSlash(dir.Subject[len(root)+1:]))
	}
	if diff := cmp.Diff(unloaded, skipped, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Error(diff)
	}
}

func TestFindGameDataSelectsBySearchPath(t *testing.T) {
	root := writeFiles(t, map[string]string{
		"one/data/A000/music/music000001/Music.xml":     songXML(1, "", false),
		"one/data/A500_off/music/music000002/Music.xml": songXML(2, "", false),
		"one/updates/A001/music/music000003/Music.xml":  songXML(3, "", false),
		"two/A000/music/music000004/Music.xml":          songXML(4, "", false),
	})
	t.Chdir(root)
	for dirs, expected := range map[string][]int32{
		"one": {1}, "one one/updates": {1, 3}, "one/data/A000 one/data/A500_off": {1}, "two/A000/music": {4},
		"one/data/A500_off": nil, ".": nil, // no data directory, and two installations
	} {
		songs, err := ReadGame(strings.Fields(dirs)...)
		if !cmp.Equal(songs.IDs(), expected) || (err != nil) != (expected == nil) {
			t.Errorf("%s gives %v, %v; expected %v", dirs, songs, err, expected)
		}
	}
}

func TestADamagedSongLosesOnlyItself(t *testing.T) {
	got, err := ReadGame(writeFiles(t, map[string]string{
		"A000/music/music000001/Music.xml": songXML(1, "Cut", false)[:150],
		"A000/music/music000002/Music.xml": songXML(2, "Whole", false),
		"A000/music/music000003/Music.xml": "",
	}))
	if message := fmt.Sprint(err); !cmp.Equal(got, Catalog{2: "Whole"}) || strings.Count(message, "Music.xml") != 2 {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ReadGame(t.TempDir()); !errors.Is(err, NoSongDirectory) {
		t.Errorf("an empty directory gives %v", err)
	}
}

func BenchmarkReadGame(b *testing.B) {
	const songs = 2000
	files := make(map[string]string)
	for id := range songs {
		files[fmt.Sprintf("A000/music/music%06d/Music.xml", id)] = songXML(id, "Title", false)
	}
	dir := writeFiles(b, files)
	for b.Loop() {
		if catalog, err := ReadGame(dir); err != nil || len(catalog) != songs {
			b.Fatal(len(catalog), err)
		}
	}
}
