package cab

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A Role is what a cab does in Party.
type Role string

// The roles.
const (
	Idle Role = "idle" // only answers NoRecruit
	Join Role = "join"
	Host Role = "host"
)

// A SettingRole is what a cab does in Setting. The zero value takes no part.
type SettingRole string

// The roles in Setting.
const (
	SettingHost  SettingRole = "host"
	SettingChild SettingRole = "child"
)

// A DeliveryRole is what a cab does in DeliveryChecker. The zero value takes no part.
type DeliveryRole string

// The roles in DeliveryChecker.
const (
	DeliveryServer DeliveryRole = "server"
	DeliveryClient DeliveryRole = "client"
)

// UnmarshalText reads a name in any letter case.
func (r *Role) UnmarshalText(text []byte) error { return oneOf(r, text, Join, Host, Idle) }

// UnmarshalText reads a name in any letter case.
func (r *SettingRole) UnmarshalText(text []byte) error {
	return oneOf(r, text, SettingHost, SettingChild)
}

// UnmarshalText reads a name in any letter case.
func (r *DeliveryRole) UnmarshalText(text []byte) error {
	return oneOf(r, text, DeliveryServer, DeliveryClient)
}

func oneOf[T ~string](into *T, text []byte, allowed ...T) error {
	if value := T(strings.ToLower(strings.TrimSpace(string(text)))); slices.Contains(allowed, value) {
		*into = value
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return fmt.Errorf("%q is not one of %s", text, strings.Join(names, ", "))
}

// ErrMusicRequired is the kind of the error for a host with no Music.
const ErrMusicRequired diag.Kind = "music_required"

// ErrMusicNotInCatalog is the kind of the error for a host whose Music is not in its Catalog.
const ErrMusicNotInCatalog diag.Kind = "music_not_in_catalog"

// DefaultJoinAfter is a fair time to leave a recruit to people.
const DefaultJoinAfter = 10 * time.Second

// Config describes a cab. Framing and Role are required.
type Config struct {
	Framing wire.Framing
	// Versions are learned from the LAN if they are zero. Giving them also vouches
	// for the framing, which a cab on the LAN must otherwise prove.
	Versions wire.Versions
	// StateDir, if set, is a folder in which that proof and the versions outlast
	// the program.
	StateDir string
	// NewMonitor, if set, adds findings about the host's interface, such as a
	// firewall that drops the link's packets.
	NewMonitor func(lan.Attachment) survey.Monitor
	// Relayed is for a network that carries only Party and ignores versions, as
	// WorldLink does. No frame can jam it, so the cab does not listen first.
	Relayed bool

	Role Role
	// Players has one or two. The default is one [Bot].
	Players []Player
	// Music is the song to host, or if set the only one to join.
	Music int32
	// Catalog, if set, gives songs their titles. A host's Music must be in it.
	Catalog music.Catalog
	// Songs is how many to finish before Run returns. Zero means no end.
	Songs int
	// SongLength is how long the cab plays. With zero it finishes when its
	// partner does, or after [FollowLimit].
	SongLength time.Duration
	// JoinAfter leaves a recruit to people for that long, since a guest takes
	// the party's only seat. Zero means [DefaultJoinAfter]; to join at once, make
	// it negative.
	JoinAfter time.Duration
	// Partner, if set, is the name of the only player to join, in any letter
	// case or width.
	Partner string
	// KeepRecruiting is for a LAN with several hosts and no people. Otherwise a
	// host withdraws its recruit while another cab recruits, since a player sees
	// only the first.
	KeepRecruiting bool
	// Layout is that of the cab's own recruits.
	Layout wire.Layout

	// Setting and Delivery are off unless set. A host or server listens first,
	// and Run fails beside a rival.
	Setting  SettingRole
	Delivery DeliveryRole
	// StandIn supplies each of those two roles that is not set and that the LAN
	// lacks. Retake takes one back from a rival that has fallen silent.
	StandIn, Retake bool
	// Children are the silent cabinets that the stand-in serves. It never broadcasts:
	// it announces to these, to children that it has served recently, and to cabs whose
	// frames it has received. A wrong Framing jams a cabinet that is listed here.
	Children []netip.Addr
	// Settings are the cab's own, unless it is a child.
	Settings setting.Settings
	// AdvertiseWait, if set, runs Advertise rounds with that wait.
	AdvertiseWait time.Duration

	// OnParty, if set, is given the record of each party that had two cabs, or a
	// try at one, when it ends. It must not block. Site names the network in it.
	OnParty func(record.Party)
	Site    string
	// OnPartyStart, if set, is given such a record once the host has seated the guest.
	// It runs on the same goroutine as OnParty, and must not block.
	OnPartyStart func(record.Party)
	// OnRecruit is as in [partylink.Config].
	OnRecruit func(recruit partylink.Recruit, listed bool)

	// WrapGame, if set, may alter how the cab plays each song.
	WrapGame func(partylink.Game) partylink.Game
	Log      zerolog.Logger
}

// validate first puts the roles in lower case, which the other checks rely on.
func (c *Config) validate() error {
	errs := []error{c.Role.UnmarshalText([]byte(c.Role))}
	if c.Setting != "" {
		errs = append(errs, c.Setting.UnmarshalText([]byte(c.Setting)))
	}
	if c.Delivery != "" {
		errs = append(errs, c.Delivery.UnmarshalText([]byte(c.Delivery)))
	}
	switch {
	case c.Framing.IsZero():
		return wire.ErrNoFraming
	case c.Role == Host && c.Music == 0:
		return diag.New(ErrMusicRequired, nil)
	case c.Role == Host && c.Catalog != nil && !c.Catalog.Has(c.Music):
		return diag.New(ErrMusicNotInCatalog, diag.Fields{"music": c.Music})
	case c.Music < 0 || c.Songs < 0 || c.AdvertiseWait < 0:
		return errors.New("music, songs and the Advertise wait cannot be negative")
	case c.Songs > 0 && c.Role == Idle:
		return fmt.Errorf("an idle cab plays no songs: got %d, expected 0 or the role join or host", c.Songs)
	case c.SongLength < 0 || c.SongLength > partylink.MaxSongLength:
		return fmt.Errorf("the song length must be 0 to %v", partylink.MaxSongLength)
	case len(c.Players) > 2:
		return fmt.Errorf("%d players for two seats, expected 1 or 2", len(c.Players))
	case c.Relayed && (c.Setting != "" || c.Delivery != "" || c.StandIn || c.AdvertiseWait > 0):
		return errors.New("WorldLink carries only Party, not Setting, DeliveryChecker, Advertise or a stand-in")
	case slices.ContainsFunc(c.Children, func(child netip.Addr) bool { return !child.Is4() }):
		return fmt.Errorf("children must be IPv4 addresses, got %v", c.Children)
	case c.StandIn && (c.Setting == SettingChild || c.Delivery == DeliveryClient):
		return errors.New("a stand-in cannot also be a setting child or a delivery client")
	}
	for _, player := range c.Players {
		if checked, ok := player.(interface{ Validate() error }); ok {
			errs = append(errs, checked.Validate())
		}
	}
	return errors.Join(errs...)
}
