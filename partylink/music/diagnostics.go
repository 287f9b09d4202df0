package music

import "github.com/partylinkd/partylinkd/wire/diag"

// The diagnostics of [LoadFile]. InvalidFile has the path as its subject, and wraps one of the others.
const (
	InvalidFile     diag.Kind = "music_file_invalid"
	TooManySongs    diag.Kind = "music_too_many_songs"
	InvalidListLine diag.Kind = "music_list_line_invalid"
	InvalidID       diag.Kind = "music_id_invalid"
	InvalidQuoting  diag.Kind = "music_quoting_invalid"
	TooManyCells    diag.Kind = "music_too_many_cells"
	InvalidEncoding diag.Kind = "music_encoding_invalid"
)

// The errors of [FindGameData].
const (
	NoDataDirectory      diag.Kind = "music_no_data_directory"
	NoSongDirectory      diag.Kind = "music_no_song_directory"
	SeveralInstallations diag.Kind = "music_several_installations"
)

// The kinds of [GameData.Skipped].
const (
	OutsideMusicDirectory diag.Kind = "music_outside_music_directory"
	InvalidDirectoryName  diag.Kind = "music_directory_name_invalid"
	OutsideDataParent     diag.Kind = "music_outside_data_parent"
)
