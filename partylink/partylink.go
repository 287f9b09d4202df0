// Package partylink speaks Party, the service on port 50100 through which two
// cabs play a song together.
//
// A [Lobby] hears recruits. A [Client] plays one song in the party of a recruit,
// driven by a [Game]. A [Host] recruits and leads a party, with one [Member] for
// each connection; its own players take part through a Client like any other.
// Each of them is one goroutine, and all follow the table behind [Allowed].
//
// These roles transmit as soon as they are told to. Package cab puts them
// together into a cab that listens first, and is safe beside a real one.
package partylink

import (
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// Config is what all roles of one cab share.
type Config struct {
	Network lan.Network
	Codec   wire.Codec
	// Log gets a line, at a bounded rate, for input that is dropped.
	Log zerolog.Logger
	// Drops, if set, counts that input for the caller, and logs it in place of Log.
	Drops *drops.Counter
	// OnRecruit, if set, is called when a [Lobby] or a [Host] starts listing a recruit, and
	// when it stops. A host's own has no Source. It must not block, or call either role.
	OnRecruit func(recruit Recruit, listed bool)
}

func (c Config) withDefaults() Config {
	if c.Drops == nil {
		c.Drops = drops.New(c.Log)
	}
	if c.OnRecruit == nil {
		c.OnRecruit = func(Recruit, bool) {}
	}
	return c
}
