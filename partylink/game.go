package partylink

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// A Game is the part of a cab that a [Client] leaves open: who plays, how long
// each screen takes, and the scores. Its methods run on the client's goroutine
// and must not block.
type Game interface {
	// Seats says who plays. It is asked again whenever the members change
	// before the song, so that the players can follow their partner. A seat with
	// no UserID is sent with [wire.GuestUserID].
	Seats(p Party) [2]wire.Seat

	// Delay is how long the game takes to go on from a state once it may: the
	// time to choose options in Joined, or to load the song in AllBeginPlay.
	Delay(from wire.ClientStateID) time.Duration

	// Report is asked every [wire.ReportInterval] of the song's clock.
	Report(p Party, clock time.Duration) Report

	// Observe is told of every change.
	Observe(p Party)
}

// A Report is a game's answer for one interval of a song.
type Report struct {
	Scores [2]wire.Score
	// Last ends the song.
	Last bool
	// Late leaves this report out, as a cabinet does after a slow frame. Its
	// notes go into the next one.
	Late bool
}

// A Party is what a client knows of the party that it is in.
type Party struct {
	State wire.ClientStateID `json:"state"`
	Addr  netip.Addr         `json:"address"` // the client's own
	Host  netip.Addr         `json:"host"`
	Music int32              `json:"music"`

	// Members, States and the members of Scores are in the same order.
	Members [wire.MaxMembers]wire.MechaInfo     `json:"members"`
	States  [wire.MaxMembers]wire.ClientStateID `json:"states"`
	Scores  wire.PartyPlayInfo                  `json:"scores"`

	// Started is when all members agreed to enter Play.
	Started time.Time `json:"started,omitzero"`
}

// Partner returns the place of the other cab in the lists, if there is one.
func (p *Party) Partner() (index int, ok bool) {
	for i := range p.Members {
		if p.Members[i].Joined && p.Members[i].Addr != p.Addr {
			return i, true
		}
	}
	return 0, false
}
