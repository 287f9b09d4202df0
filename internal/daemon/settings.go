package daemon

import (
	"errors"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// settingsByKind lists the settings that cause each kind of invalid configuration.
var settingsByKind = map[diag.Kind][]string{
	cab.ErrMusicRequired:     {"role", "music"},
	cab.ErrMusicNotInCatalog: {"music", "music-file"},

	lan.ErrAmbiguous:       {"lan"},
	lan.ErrNetmaskMismatch: {"lan"},
	lan.ErrNoBroadcast:     {"lan"},

	bridge.LANCount:            {"lan"},
	bridge.PlayWithLimit:       {"play-with"},
	bridge.PlayWithUnsupported: {"play-with", "opaque"},
	bridge.BorrowLimit:         {"borrow"},
	bridge.LANRequired:         {"worldlink", "stand-in"},
	bridge.FramingChoice:       {"key-file", "plain", "opaque"},
	bridge.OpaqueRequired:      {"borrow", "key-file", "plain"},
	bridge.FramingRequired:     {"opaque", "worldlink", "mix-versions", "stand-in", "rom-version"},

	tunnel.ListenFailed: {"listen"},
	tunnel.InvalidPeer:  {"peer"},
	tunnel.PeerLimit:    {"peer"},
	tunnel.InvalidHub:   {"via"},
	tunnel.HubLimit:     {"via"},
	tunnel.InvalidName:  {"site-name"},
}

// attributeDiagnostic adds to err the settings that [settingsByKind] has for its kind.
func attributeDiagnostic(err error) error {
	diagnostic, ok := errors.AsType[*diag.Diagnostic](err)
	if !ok || settingsByKind[diagnostic.Kind] == nil {
		return err
	}
	return config.Attribute(err, settingsByKind[diagnostic.Kind]...)
}
