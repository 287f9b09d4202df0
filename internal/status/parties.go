package status

import (
	"slices"
	"sync"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/standings"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	// recentParties is how many ended parties are kept.
	recentParties = 20
	// racePoints is enough for a chart as wide as a phone.
	racePoints = 60
	// maxStandings is how many players are counted, and shownStandings how many of them a status has.
	maxStandings, shownStandings = 10_000, 100
)

// A Party is one that is under way, or that ended not long ago. Its players have
// no reports.
type Party struct {
	record.Party
	Over bool `json:"over"`
	// Stall is set while the other cab of a bridged party cannot be reached.
	Stall *Stall `json:"stall,omitempty"`
	// Race has each player's achievement at even steps from the song's start.
	Race [][]wire.Achievement `json:"race"`
}

// Songs counts the parties that have ended since the program started.
type Songs struct {
	Finished int `json:"finished"`
	Aborted  int `json:"aborted"` // without a result
}

// partyOf leaves p's members as they are, since the history may share them.
func partyOf(p record.Party) Party {
	party := Party{Party: p, Over: p.Outcome != "", Race: raceOf(&p)}
	party.Reason = explain.PartyEnd(&p)
	party.Members = append([]record.Member{}, p.Members...)
	for i := range party.Members {
		party.Members[i].Players = append([]record.Player{}, p.Members[i].Players...)
	}
	for _, player := range party.Players() {
		player.Reports = ""
	}
	return party
}

func raceOf(p *record.Party) [][]wire.Achievement {
	race, reports := [][]wire.Achievement{}, 0
	for _, player := range p.Players() {
		reports = max(reports, player.Reports.Len())
	}
	if reports == 0 {
		return race
	}
	steps, scores := min(reports, racePoints), make([]wire.Achievement, 0, reports+1)
	for _, player := range p.Players() {
		scores = append(scores[:0], 0)
		for score := range player.Reports.All() {
			scores = append(scores, score.Achievement)
		}
		points := make([]wire.Achievement, steps+1)
		for i := range points {
			points[i] = scores[min(i*reports/steps, len(scores)-1)]
		}
		race = append(race, points)
	}
	return race
}

// Recent keeps the last parties that ended, and counts them all. Its zero value
// is ready, and it is safe for concurrent use.
type Recent struct {
	mu sync.Mutex
	// Oldest first. Each reads its reports when it is first shown, and never again.
	parties   []func() Party
	songs     Songs
	standings standings.Table
}

// Add takes a party that has ended. It is quick enough to call under a lock.
func (r *Recent) Add(party record.Party) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if party.Final || party.Outcome == record.Finished {
		r.songs.Finished++
	} else {
		r.songs.Aborted++
	}
	r.standings.Limit = maxStandings
	r.standings.Add(&party)
	shown := sync.OnceValue(func() Party { return partyOf(party) })
	r.parties = append(r.parties[max(0, len(r.parties)+1-recentParties):], shown)
}

// Show is a [Source] that adds the standings and the parties, the latest first.
func (r *Recent) Show(s *Status) {
	r.mu.Lock()
	parties := slices.Clone(r.parties)
	songs, rows := r.songs, r.standings.Rows()
	r.mu.Unlock()
	s.Standings = rows[:min(len(rows), shownStandings)]
	if !s.readsNoParty {
		s.Songs = &songs
	}
	for _, party := range slices.Backward(parties) {
		s.Parties = append(s.Parties, party())
	}
}
