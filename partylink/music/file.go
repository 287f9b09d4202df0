package music

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// WriteCSV writes the catalog as a music file: a table of id and title.
func (c Catalog) WriteCSV(w io.Writer) error {
	rows := [][]string{{"id", "title"}}
	for _, id := range c.IDs() {
		rows = append(rows, []string{strconv.Itoa(int(id)), text.EscapeFormula(c[id])})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// A File is the content of a music file.
type File struct {
	Songs Catalog
	// LacksTitleColumn is set for a table that has columns beside id, none of
	// which is named like a title.
	LacksTitleColumn bool
}

// Load returns the songs of [LoadFile].
func Load(path string) (Catalog, error) {
	file, err := LoadFile(path)
	return file.Songs, err
}

// LoadFile reads a music file. That is either a table with the columns id and
// title (or name), as [Catalog.WriteCSV] writes it or a spreadsheet saves it
// again, or a list with one id to a line. In both, # starts a comment.
func LoadFile(path string) (File, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return File{}, err
	}
	file, err := parse(string(content))
	if err != nil {
		return File{}, &diag.Diagnostic{Kind: InvalidFile, Subject: path, Err: err}
	}
	return file, nil
}

func parse(content string) (file File, err error) {
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)
	if columns, ok := findHeader(content); ok {
		file.LacksTitleColumn = columns.title < 0 && columns.hasOtherNames
		file.Songs, err = columns.parse(content)
	} else {
		file.Songs, err = parseList(content)
	}
	if len(file.Songs) > MaxSongs {
		return File{}, diag.New(TooManySongs, diag.Fields{"limit": MaxSongs})
	}
	return file, err
}

// parseList refuses all else on a line rather than guess: a number taken from a
// title, another column or half of "11,692" would let in a song that crashes a game.
func parseList(content string) (Catalog, error) {
	catalog := make(Catalog)
	for i, line := range strings.Split(width.Fold.String(content), "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimFunc(line, isDecoration)
		if line == "" {
			continue
		}
		id, err := strconv.ParseUint(line, 10, 31)
		if err != nil {
			return nil, diag.New(InvalidListLine, diag.Fields{"line": i + 1, "value": truncateValue(line)})
		}
		catalog[int32(id)] = ""
	}
	return catalog, nil
}

// isDecoration matches what an editor or a spreadsheet leaves around a value.
func isDecoration(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"`, r) }

// A header says where a table has its columns.
type header struct {
	line      int
	separator rune
	id, title int // title is -1 if there is none
	columns   int
	// hasOtherNames is set if a column other than id has a name.
	hasOtherNames bool
}

// titleNames are the names of the title column, in order of preference and
// without spaces, hyphens and underscores.
var titleNames = []string{
	"title", "songtitle", "musictitle", "songname", "musicname", "name", "song", "曲名", "楽曲名", "タイトル",
}

var wordSeparators = strings.NewReplacer(" ", "", "-", "", "_", "")

// findTitleColumn returns an index into names, or -1.
func findTitleColumn(names []string) int {
	for _, title := range titleNames {
		index := slices.IndexFunc(names, func(name string) bool { return wordSeparators.Replace(name) == title })
		if index >= 0 {
			return index
		}
	}
	return -1
}

func findHeader(content string) (header, bool) {
	var h header
	for line := range strings.Lines(content) {
		h.line++
		line, _, _ = strings.Cut(line, "#")
		for _, h.separator = range ",;\t|" {
			names := strings.Split(strings.ToLower(line), string(h.separator))
			for i := range names {
				names[i] = strings.TrimFunc(names[i], isDecoration)
			}
			h.id = slices.Index(names, "id")
			if h.id >= 0 {
				h.title, h.columns = findTitleColumn(names), len(names)
				h.hasOtherNames = strings.Join(names, "") != "id"
				return h, true
			}
		}
	}
	return h, false
}

func (h header) parse(content string) (Catalog, error) {
	table := csv.NewReader(strings.NewReader(content))
	table.Comma, table.FieldsPerRecord, table.TrimLeadingSpace = h.separator, -1, h.separator != '\t'
	if h.title != 0 { // a title may begin with #
		table.Comment = '#'
	}
	catalog := make(Catalog)
	for {
		row, err := table.Read()
		if errors.Is(err, io.EOF) {
			return catalog, nil
		} else if err != nil {
			return nil, diag.Wrap(InvalidQuoting, err, nil)
		}
		// Above the header there may be a caption, or songs that were sorted there.
		line, _ := table.FieldPos(0)
		err = h.addRow(catalog, row, line)
		if err != nil && (line > h.line || !errors.Is(err, InvalidID)) {
			return nil, err
		}
	}
}

// truncateValue limits the rejected text that an error quotes.
func truncateValue(value string) string { return fmt.Sprintf("%.30s", value) }

// wholeNumber matches an id in a cell of its own, which a spreadsheet may group
// into thousands or give decimals.
var wholeNumber = regexp.MustCompile(`^(\d+|\d{1,3}(?:[,.'’\p{Zs}]\d{3})+)(?:[.,]00?)?$`)

func (h header) addRow(catalog Catalog, row []string, line int) error {
	cell := func(column int) string {
		if column < 0 || column >= len(row) {
			return ""
		}
		return strings.TrimSpace(row[column])
	}
	number, title := width.Fold.String(cell(h.id)), cell(h.title)
	match := wholeNumber.FindStringSubmatch(number)
	if match == nil {
		if number == "" && title == "" || strings.EqualFold(number, "id") || strings.HasPrefix(cell(0), "#") {
			return nil
		}
		return diag.New(InvalidID, diag.Fields{"line": line, "value": truncateValue(number)})
	}
	id, err := strconv.ParseInt(strings.Join(strings.FieldsFunc(match[1], isNoDigit), ""), 10, 32)
	switch {
	case err != nil:
		return diag.New(InvalidID, diag.Fields{"line": line, "value": truncateValue(number)})
	case len(row) > h.columns && strings.TrimSpace(strings.Join(row[h.columns:], "")) != "":
		return diag.New(TooManyCells, diag.Fields{"line": line, "separator": string(h.separator)})
	case !utf8.ValidString(title):
		return diag.New(InvalidEncoding, diag.Fields{"line": line})
	}
	catalog[int32(id)] = text.Clean(text.UnescapeFormula(title))
	return nil
}

func isNoDigit(r rune) bool { return r < '0' || r > '9' }
