// Package record describes one party: who played which song, how it went, and
// how it ended. A [Party] is a plain value that holds no user ids, and a
// [Tracker] builds it from the messages of a session. A party that ended early
// has a [Cause], which says why and names the member concerned.
package record

import (
	"iter"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
)

// An Outcome is how a party ended. It is empty while the party is under way.
type Outcome string

// The outcomes.
const (
	Finished     Outcome = "finished"      // it reached Result
	Refused      Outcome = "refused"       // the host refused the join
	Kicked       Outcome = "kicked"        // the host ended it
	Left         Outcome = "left"          // the guest ended it
	Broken       Outcome = "broken"        // the session ended with the party under way
	Unfinished   Outcome = "unfinished"    // the observer stopped first
	Unknown      Outcome = "unknown"       // the observer missed the end
	NeverJoined  Outcome = "never_joined"  // there was no request to join, or no answer
	NotDecrypted Outcome = "not_decrypted" // its frames could not be read
)

// A Party is one song played together, or the attempt at one.
type Party struct {
	Began   time.Time `json:"began,omitzero"`
	Started time.Time `json:"started,omitzero"` // when the song did
	Ended   time.Time `json:"ended,omitzero"`

	Music int32 `json:"music,omitzero"`
	// Title is not on the wire, and is left to the caller.
	Title string `json:"title,omitempty"`

	Outcome Outcome `json:"outcome,omitempty"`
	// Cause is set for every outcome but [Finished], except in a history that predates it.
	Cause Cause `json:"cause,omitzero"`
	// Reason is the cause as text. A [Tracker] sets it to [Cause.Error], and a
	// program may replace that with its own wording.
	Reason string `json:"reason,omitempty"`
	// Partial says that the observer missed some of the session.
	Partial bool `json:"partial"`
	// Final says that the scores are the song's result. Otherwise they are the last that were seen.
	Final bool `json:"final"`

	Chain     int32    `json:"chain"`
	MaxChain  int32    `json:"max_chain"`
	FullChain bool     `json:"full_chain"`
	Members   []Member `json:"members"` // in the host's order, which normally starts with itself
}

// VirtualIcon marks the seat of a simulated player, so that its scores are not
// taken for a person's. A cabinet shows an icon that it lacks as the default one.
const VirtualIcon = 999_999_001

// A Member is one cab of a party.
type Member struct {
	Addr netip.Addr `json:"address,omitzero"`
	// Site says where the cab is, and is left to the caller. Virtual says that no
	// person plays at it, as [VirtualIcon] shows.
	Site    string             `json:"site,omitempty"`
	Virtual bool               `json:"virtual,omitzero"`
	State   wire.ClientStateID `json:"state"`
	Players []Player           `json:"players"`
}

// A Player is one occupied seat.
type Player struct {
	Standing
	Rating  int32   `json:"rating,omitzero"`
	Reports Reports `json:"reports,omitempty"`
}

// A Standing is what all cabs of a party agree on about one player.
type Standing struct {
	// Name is empty, and Difficulty is none, if the roster was not seen.
	Name        string           `json:"name"`
	Difficulty  wire.Difficulty  `json:"difficulty"`
	Rank        int              `json:"rank"` // zero before the song
	Achievement wire.Achievement `json:"achievement"`
	Misses      int32            `json:"misses"`
	FullCombo   wire.FullCombo   `json:"full_combo"`
	Skipped     bool             `json:"skipped"`
}

// Players yields each player with their cab, in order of member and then of seat.
func (p *Party) Players() iter.Seq2[*Member, *Player] {
	return func(yield func(*Member, *Player) bool) {
		for i := range p.Members {
			member := &p.Members[i]
			for j := range member.Players {
				if !yield(member, &member.Players[j]) {
					return
				}
			}
		}
	}
}

// Of puts a host's latest roster, states and scores together.
func Of(
	members [wire.MaxMembers]wire.MechaInfo, states [wire.MaxMembers]wire.ClientStateID, scores *wire.PartyPlayInfo,
) Party {
	t := Tracker{members: members, states: states, scores: *scores, hasRoster: true}
	return t.Party()
}
