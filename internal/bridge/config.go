package bridge

import (
	"context"
	"net/netip"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/activity"
	"github.com/partylinkd/partylinkd/internal/boot/standin"
	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/music"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// MaxLANs is how many LANs one bridge joins.
	MaxLANs = 8
	// MaxAddresses is how many spare addresses it takes, and how many to borrow.
	MaxAddresses = 16
)

// Config describes a [Bridge].
type Config struct {
	// LANs may be empty at a pure centre, which only joins the sites that link to it.
	LANs []LAN
	// Endpoint, if set, links to other sites. The bridge runs it.
	Endpoint *tunnel.Endpoint
	// Gateway, if set, is a WorldLink server for the LANs' cabs to play on.
	// Nothing crosses between it and other sites.
	Gateway *Gateway
	// PseudonymKey derives the pseudonyms that replace user ids on links and on the
	// gateway. The zero value means a random key for this run.
	PseudonymKey wlproto.PseudonymKey

	// Framing is that of every LAN. It is zero if Opaque is set.
	Framing wire.Framing
	// Versions are learned from each LAN if they are zero.
	Versions wire.Versions
	// MixVersions lets in recruits of any version, but only for songs that a
	// LAN's cabs have recruited for or that are in Music.
	MixVersions bool
	Music       []int32
	// Titles names songs in the log.
	Titles  music.Catalog
	StandIn standin.Options

	// PlayWith, if set, names the only sites that the LANs' cabs play with. The gateway
	// counts as a site. It does not limit what is forwarded between other sites.
	PlayWith []string
	// LocalFirst is how long a local cab's recruit stays on its own LAN.
	LocalFirst time.Duration

	// Opaque passes frames on without reading them. Borrow lists the far hosts'
	// addresses that it may take.
	Opaque bool
	Borrow []netip.Addr

	// StateDir, if set, is a folder for what must outlast a restart: each LAN's
	// proof of its framing, and the recruits that are shown there.
	StateDir string
	// NewMonitor, if set, adds findings about the interface of each LAN.
	NewMonitor func(lan.Attachment) survey.Monitor

	// OnParty, if set, is given each party that had a guest, when it ends. It must not block.
	OnParty func(record.Party)
	// Activity receives the start and the end of each recruit, party and link. It may be nil.
	Activity *activity.Feed

	// Drops is the one counter for the bridge and all that it runs. Nil means a new one.
	Drops *drops.Counter
	Log   zerolog.Logger
}

// A LAN is a network of cabs, which may come and go.
type LAN struct {
	Name string
	// Keep calls serve whenever the LAN is there, as [lan.Keep] does, until ctx
	// ends. After an error it is called again, unless that is [Final] or every
	// LAN has failed.
	Keep func(ctx context.Context, serve func(context.Context, Attachment) error) error
	// Probe, if set, says why the LAN is not there.
	Probe func() error
}

// Final marks an error of [LAN.Keep] that no wait can mend.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// An Attachment is the bridge's place on a LAN.
type Attachment struct {
	// Networks has the bridge's own address first, then its spares.
	Networks []lan.Network
	// Borrow is needed only with [Config.Borrow].
	Borrow opaque.Borrower
}

// FixedLAN returns a LAN that is always there, with the bridge's own address
// first and then its spares.
func FixedLAN(name string, networks ...lan.Network) LAN {
	return LAN{Name: name, Keep: func(ctx context.Context, serve func(context.Context, Attachment) error) error {
		return serve(ctx, Attachment{Networks: networks})
	}}
}

// A Gateway is a WorldLink server, as a side of a bridge.
type Gateway struct {
	Name string
	// Network is a worldlink.Client. The caller runs it, and lets it outlast
	// the bridge.
	Network lan.Network
	// Status, if set, is that client's Snapshot.
	Status func() worldlink.Snapshot
}

// validate returns a diagnostic for the first rule that c breaks.
func (c Config) validate() error {
	switch {
	case len(c.LANs) == 0 && c.Endpoint == nil, len(c.LANs) > MaxLANs:
		return diag.New(LANCount, diag.Fields{"count": len(c.LANs), "limit": MaxLANs})
	case len(c.Borrow) > MaxAddresses:
		return diag.New(BorrowLimit, diag.Fields{"count": len(c.Borrow), "limit": MaxAddresses})
	case len(c.LANs) == 0 && (c.Gateway != nil || c.StandIn.StandIn):
		return diag.New(LANRequired, nil)
	case len(c.PlayWith) > sitemux.MaxAudience:
		return diag.New(PlayWithLimit, diag.Fields{"count": len(c.PlayWith), "limit": sitemux.MaxAudience})
	case len(c.PlayWith) > 0 && (len(c.LANs) == 0 || c.Opaque):
		return diag.New(PlayWithUnsupported, diag.Fields{"opaque": c.Opaque})
	case c.Opaque && !c.Framing.IsZero(), !c.Opaque && c.Framing.IsZero() && len(c.LANs) > 0:
		return diag.New(FramingChoice, nil)
	case !c.Opaque && len(c.Borrow) > 0:
		return diag.New(OpaqueRequired, nil)
	}
	for _, feature := range []struct {
		name    string
		enabled bool
	}{
		{"gateway", c.Gateway != nil}, {"mix_versions", c.MixVersions},
		{"stand_in", c.StandIn.StandIn}, {"versions", c.Versions != wire.Versions{}},
	} {
		if c.Opaque && feature.enabled {
			return diag.New(FramingRequired, diag.Fields{"feature": feature.name})
		}
	}
	return nil
}
