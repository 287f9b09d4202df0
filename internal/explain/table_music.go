package explain

import (
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/music"
)

const giveGameDirectory = "Give the directory that holds A000."

var musicSection = section{
	text.FileTooLarge: {"{{.subject}} is larger than 1 MiB.", "Check that it is the right file."},

	music.InvalidFile:  {"{{.subject}}: {{.err}}.", ""},
	music.TooManySongs: {"It lists more than {{.limit}} songs.", "Check that it is the right file."},
	music.InvalidListLine: {
		`line {{.line}}: {{printf "%q" .value}} is not a song id.`,
		"Write one id to a line, such as 11692, and put # before anything else. " +
			"For a table with titles, make its first line id,title.",
	},
	music.InvalidID:      {`line {{.line}}: {{printf "%q" .value}} is not a song id, such as 11692.`, ""},
	music.InvalidQuoting: {"{{.err}}.", `Put a title with " in quotes, and write each " in it twice.`},
	music.TooManyCells: {
		"line {{.line}}: the row has more cells than the header.",
		`Put quotes around a title with {{printf "%q" .separator}} in it.`,
	},
	music.InvalidEncoding: {"line {{.line}}: the title is not in UTF-8.", `Save the file as "CSV UTF-8".`},

	music.NoDataDirectory: {"There is no data directory of the game in {{list .paths}}.", giveGameDirectory},
	music.NoSongDirectory: {"{{.subject}} has no music/musicNNNNNN/Music.xml in or below it.", giveGameDirectory},
	music.SeveralInstallations: {
		"{{.subject}} holds several installations: {{list .paths}}.", "Give only the one that the cabinet runs.",
	},
	music.OutsideMusicDirectory: {
		"skipped {{.subject}}: the game reads songs only from a data directory's music directory.", "",
	},
	music.InvalidDirectoryName: {"skipped {{.subject}}: its name is not one capital letter and three digits.", ""},
	music.OutsideDataParent: {
		"skipped {{.subject}}: it is not in StreamingAssets or option.", "Add it as an argument if the game loads it.",
	},
}
