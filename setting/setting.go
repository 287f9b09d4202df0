// Package setting is Setting, on UDP and TCP port 50101.
//
// One cab of each group is the setting [Host], and announces itself. The others
// are its children ([Client]): they connect, ask for the event settings, and do
// not finish booting without an answer. A [Member] is the host's side of one
// such connection.
package setting

import (
	"errors"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

const (
	// AnnounceInterval is the time between two announcements of a host.
	AnnounceInterval = 3 * time.Second
	// DefaultEventTracks is what a host hands out unless [Settings.EventTracks] is set.
	DefaultEventTracks = 4

	eventBacklog = 64
)

// ErrGroupOff refuses a host or child in [wire.GroupOff].
var ErrGroupOff = errors.New("a cab in group OFF takes no part in Setting: use group ON")

// Settings is what a host hands to its children.
type Settings struct {
	EventMode bool `json:"event_mode"`
	// EventTracks is the number of tracks in one game of event mode, from 1 to
	// [wire.MaxEventTracks]. To a host, zero means [DefaultEventTracks].
	EventTracks int32 `json:"event_tracks"`
}

// announcedHost returns the address inside m, if m announces a host of group.
func announcedHost(m wire.Message, group wire.Group) (netip.Addr, bool) {
	if announcement, ok := m.(*wire.SettingHostAddress); ok && announcement.Group == group {
		return announcement.Addr, true
	}
	return netip.Addr{}, false
}
