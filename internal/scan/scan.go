// Package scan finds the cabs on this host's interfaces, diagnoses why they would
// not link, and derives the commands that lead from there to a song. [Run] returns
// all of that as data, which can then be written as text or JSON.
package scan

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Options are the parameters of a scan.
type Options struct {
	// LAN selects an interface or an address. If it is zero, all interfaces are scanned.
	LAN lan.Spec
	// Framing may be zero. Encrypted frames then reveal only their ports and sizes.
	Framing wire.Framing
	// Versions are those of a ping. If they are zero, they are detected from the LAN.
	Versions wire.Versions
	// Duration is how long to listen.
	Duration time.Duration
	// Ping measures round trips to virtual cabs. It requires LAN and Framing.
	// Without it, a scan sends nothing.
	Ping bool
	// Program and KeyFile are the paths to use in the commands of [Result.Next].
	Program, KeyFile string
	Log              zerolog.Logger
}

func (o Options) validate() error {
	switch {
	case o.Duration <= 0:
		return config.NewError("--for must be more than 0: 10s hears every cab that is broadcasting", "for")
	case o.Ping && o.LAN == lan.Spec{}:
		return config.Attribute(fmt.Errorf("--ping transmits, so %w", config.NewMissingLANError()), "ping")
	case o.Ping && o.Framing.IsZero():
		return config.Attribute(fmt.Errorf("--ping transmits, so %w", config.ErrNoFraming), "ping")
	}
	return config.ValidateVersions(o.Versions)
}

// A Result is the outcome of a scan. Its embedded LAN is the likeliest to have the cabs.
type Result struct {
	LAN
	Listened time.Duration `json:"listened_ns"`
	// Others are further interfaces on which cabs were detected.
	Others []LAN `json:"other_lans,omitempty"`
	// RoundTrips are by source address. The map is nil unless a ping was sent.
	RoundTrips map[netip.Addr]time.Duration `json:"round_trips_ns,omitzero"`
	// NoPing is the reason why a requested ping was not sent.
	NoPing string `json:"ping_not_sent,omitempty"`
	Next   []Step `json:"next,omitempty"`
	// Scanned has every interface that was scanned, the likeliest first.
	Scanned []LAN `json:"-"`
	// Disabled names the interfaces that were skipped because they are administratively down.
	Disabled []string `json:"-"`
}

// Run scans for options.Duration. If ctx ends earlier, it reports on what it has received.
func Run(ctx context.Context, options Options) (*Result, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	if options.Ping {
		return scanWithPing(ctx, options)
	}
	result, err := scanInterfaces(ctx, options)
	if err != nil {
		return nil, config.Attribute(err, "lan")
	}
	result.Next = planSteps(options, result)
	return result, nil
}

// HasFindings reports whether any of the result's LANs has a finding.
func (r *Result) HasFindings() bool {
	return len(r.Findings) > 0 || slices.ContainsFunc(r.Others, func(l LAN) bool { return len(l.Findings) > 0 })
}
