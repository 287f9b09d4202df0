package music

import (
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/partylinkd/partylinkd/wire/diag"
)

func wantCatalog(t *testing.T, content string, want Catalog) {
	t.Helper()
	got, err := parse(content)
	if diff := cmp.Diff(want, got.Songs); err != nil || diff != "" {
		t.Errorf("%q: %v %s", content, err, diff)
	}
}

func TestFormat1Opens(t *testing.T) {
	got, err := Load("../../testdata/format1/music.txt")
	if diff := cmp.Diff(Catalog{834: "", 11692: ""}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

// songs.csv is the output of `partylinkd songs` at commit 0b7f17f.
func TestFormat1SongTableOpens(t *testing.T) {
	expected := Catalog{8: "", 834: "Night Drive", 1001: `"A", B; C`, 1002: "=1+1", 1003: "'tis", 11692: "#1 夜の曲"}
	songs, err := Load("../../testdata/format1/songs.csv")
	if diff := cmp.Diff(expected, songs); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestTableAcceptsTitleColumnNames(t *testing.T) {
	for _, content := range []string{
		"id,name\n834,A", "Name;ID\nA;834", "id,name,title\n834,B,A", "id,artist name,Song_Name\n834,B,A",
		"ID,曲名\n834,A",
	} {
		wantCatalog(t, content, Catalog{834: "A"})
	}
}

func TestTableReportsMissingTitleColumn(t *testing.T) {
	for content, expected := range map[string]bool{
		"id,level\n834,12": true, "id,,\n834,,": false, "id,title\n834,": false, "834": false,
	} {
		file, err := parse(content)
		if err != nil || file.LacksTitleColumn != expected || !file.Songs.Has(834) {
			t.Errorf("%q gives %+v, %v", content, file, err)
		}
	}
}

func TestListsOfIDs(t *testing.T) {
	for _, content := range []string{
		"834\n11692\n", "834\r\n11692", "834\r11692\r", "834,,\n11692,,\n,,\n", "\"834\";\n\"011692\";\n",
		"# 2 songs, id, title\n\n 834 # 1st, id\n\t11692\n", "８３４　\n１１６９２", "834 # \x8b\xc8\n11692", "id\n834\n11692",
	} {
		wantCatalog(t, content, Catalog{834: "", 11692: ""})
	}
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	for _, content := range []string{
		"id,title\n834,#1 曲\n11692,\"=A, B\"\n",
		"sep=;\r\nID;Title\r\n834;#1 曲\r\n;\r\n11.692;'=A, B\r\n",
		"id\ttitle\t\n834.00\t#1 曲\t\n11 692\t=A, B\t\n",
		"Our songs,,\n,,\ntitle,note,id\n#1 曲,new,834\n\"=A, B\",,\"11,692\"\n",
		"834,#1 曲\n11692,\"=A, B\"\n\"id\",\"title\"\n",
		"# a \"comment\n id , title \n 834 , old\n834, #1 曲 \nid,title\n11692, \"=A, B\"",
	} {
		wantCatalog(t, content, Catalog{834: "#1 曲", 11692: "=A, B"})
	}
}

func TestParseIdentifiesInvalidLine(t *testing.T) {
	for content, expected := range map[string]diag.Kind{
		"1\n834 Route 66": InvalidListLine, "1\n-1": InvalidListLine, "1\n2147483648": InvalidListLine,
		"1\n11,692": InvalidListLine, "1\n11.692": InvalidListLine,
		"id,title\n11,692,A": TooManyCells, "id,title\n1.5,A": InvalidID, "id,title\n,A": InvalidID,
		"id,title\n2147483648,A": InvalidID, "id,title\n1,\x8b\xc8": InvalidEncoding,
	} {
		_, err := parse(content)
		d, ok := errors.AsType[*diag.Diagnostic](err)
		if !ok || d.Kind != expected || d.Fields["line"] != 2 {
			t.Errorf("%q gives %v, expected %v in line 2", content, err, expected)
		}
	}
	_, err := parse("id,title\n1,\"A\n2,B\n")
	cause, ok := errors.AsType[*csv.ParseError](err)
	if !errors.Is(err, InvalidQuoting) || !ok || cause.StartLine != 2 {
		t.Errorf("an unclosed quote gives %v", err)
	}
}

func TestTheLimitOfSongs(t *testing.T) {
	var most strings.Builder
	for id := range MaxSongs {
		fmt.Fprintln(&most, id)
	}
	if _, err := parse(most.String()); err != nil {
		t.Error(err)
	}
	if _, err := parse(most.String() + "99999"); !errors.Is(err, TooManySongs) {
		t.Error("one song too many is accepted")
	}
}

func TestTitlesSurviveAndStayText(t *testing.T) {
	catalog := Catalog{1: "=1+1", 2: "'=quoted", 3: "'tis", 4: `"a", b; c`, 5: "+♂", 6: "", 7: "id"}
	var file strings.Builder
	if err := catalog.WriteCSV(&file); err != nil || strings.Contains(file.String(), ",=") ||
		strings.Contains(file.String(), ",+") {
		t.Errorf("%v: %s", err, &file)
	}
	wantCatalog(t, file.String(), catalog)
	wantCatalog(t, "id,title\n1,\x1b[2J", Catalog{1: "\ufffd[2J"})
}

func FuzzParse(f *testing.F) {
	f.Add("834 # a song\r\n\"11692\";")
	f.Add("title;id\n\"'=a\";1.000\n")
	f.Fuzz(func(t *testing.T, content string) {
		if parsed, err := parse(content); err == nil {
			catalog := parsed.Songs
			var file strings.Builder
			catalog.WriteCSV(&file)
			wantCatalog(t, file.String(), catalog)
		}
	})
}
