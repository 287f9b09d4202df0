package decode

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/record"
)

type timelineJSON struct {
	view
	err error
}

func (p *timelineJSON) write(v any) { p.err = cmp.Or(p.err, text.WriteJSON(p.out, v)) }

func (p *timelineJSON) Event(e *Event) {
	if !p.timeline {
		return
	}
	line := struct {
		Type string `json:"type"`
		*Event
		UserIDs []string `json:"user_ids,omitempty"`
	}{Type: "frame", Event: e}
	if e.Note != "" {
		line.Type = "note"
	}
	if p.showIDs {
		line.UserIDs = e.UserIDs()
	}
	p.write(line)
}

// A partyLine is a party as --json shows it: its players in one list, and without their reports.
type partyLine struct {
	Type      string         `json:"type"`
	LAN       string         `json:"lan,omitempty"`
	Host      netip.Addr     `json:"host"`
	Guest     netip.Addr     `json:"guest"`
	Began     time.Time      `json:"began,omitzero"`
	Ended     time.Time      `json:"ended,omitzero"`
	Partial   bool           `json:"partial"`
	Final     bool           `json:"final"`
	Outcome   record.Outcome `json:"outcome"`
	Detail    string         `json:"detail"`
	Music     int32          `json:"music,omitempty"`
	Title     string         `json:"title,omitempty"`
	Players   []playerLine   `json:"players,omitempty"`
	MaxChain  int32          `json:"max_chain"`
	FullChain bool           `json:"full_chain"`
}

type playerLine struct {
	Cab netip.Addr `json:"cab"`
	record.Standing
}

func (p *timelineJSON) Party(party *Party) {
	line := partyLine{
		Type: "party", LAN: party.LAN, Host: party.Host, Guest: party.Guest, Began: party.Began, Ended: party.Ended,
		Partial: party.Partial, Final: party.Final, Outcome: party.Outcome, Detail: detailOf(party),
		Music: party.Music, Title: party.Title, MaxChain: party.MaxChain, FullChain: party.FullChain,
	}
	for cab, player := range party.Players() {
		line.Players = append(line.Players, playerLine{cab.Addr, player.Standing})
	}
	p.write(line)
}

func (p *timelineJSON) finish(summary Summary) error {
	p.write(struct {
		Type string `json:"type"`
		Summary
	}{"summary", summary})
	return p.err
}
