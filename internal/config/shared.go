package config

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/keyfile"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// NewMissingLANError returns the error of a command that transmits and has no --lan.
func NewMissingLANError() error {
	return NewError(fmt.Sprintf("--lan is required. There is no default, because a broadcast on the wrong network can "+
		"disturb a cabinet. Give the adapter that is cabled to the cabinets, or its address. This machine has: %s",
		lan.Describe()), "lan")
}

// ErrNoFraming is the error of a command that transmits and has no [Framing].
var ErrNoFraming = errors.New("choose the framing: --key-file FILE for stock cabinets, which encrypt, or " +
	"--plain for games that do not. There is no default, because one datagram in the wrong framing jams a " +
	"cabinet's port until the game reopens it")

// Framing holds --key-file and --plain.
type Framing struct {
	KeyFile string
	Plain   bool
}

// IsSet reports whether either setting is enabled.
func (f Framing) IsSet() bool { return f != Framing{} }

// Load reads the key file, if any. It returns the zero framing if f is not set.
func (f Framing) Load(ctx context.Context) (wire.Framing, error) {
	switch {
	case f.KeyFile != "" && f.Plain:
		return wire.Framing{}, NewError("--key-file and --plain exclude each other: give the one that the cabinets use",
			"key-file", "plain")
	case f.Plain:
		return wire.Plain(), nil
	case f.KeyFile == "":
		return wire.Framing{}, nil
	}
	key, err := input.Load(ctx, f.KeyFile, keyfile.Load)
	if err != nil {
		return wire.Framing{}, Attribute(err, "key-file")
	}
	return wire.Encrypted(key), nil
}

// ValidateVersions requires both --rom-version and --data-version, or neither.
func ValidateVersions(versions wire.Versions) error {
	if (versions.ROM == 0) != (versions.Data == 0) {
		return NewError("give both --rom-version and --data-version, or neither to learn them from the LAN",
			"rom-version", "data-version")
	}
	return nil
}

// LoadMusic returns the songs of --music-file, or nil if path is empty.
func LoadMusic(ctx context.Context, path string, log zerolog.Logger) (music.Catalog, error) {
	if path == "" {
		return nil, nil
	}
	file, err := input.Load(ctx, path, music.LoadFile)
	if err != nil {
		return nil, WrapError(err, "music-file")
	}
	if file.LacksTitleColumn {
		log.Warn().Str("file", path).
			Msg("--music-file has no title column, so songs have no titles: name that column title")
	}
	return file.Songs, nil
}
