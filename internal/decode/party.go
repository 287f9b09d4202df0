package decode

import (
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
)

// A Party is one guest's session with a host.
type Party struct {
	record.Party
	LAN string
	// Relayed says that it went through WorldLink, whose addresses are made from keychips.
	Relayed bool
	// Host and Guest are the ends of the session, whatever addresses the cabs announce.
	Host, Guest netip.Addr

	hostIsRecorder bool // the host is the program that made the recording
}

// A partySession checks the frames of one session, and follows them to its outcome.
type partySession struct {
	d              *decoder
	route          Event // from the guest to the host
	isParty        bool  // and not Setting, or a host's session with itself
	relayed        bool
	hostIsRecorder bool // the host is the program that made the recording

	checker  *check.Session
	tracker  record.Tracker
	lastAt   time.Time
	readable bool
	// guessed counts encrypted frames by what they seem to be.
	guessed map[string]int
}

func newPartySession(d *decoder, route Event) *partySession {
	p := &partySession{
		d: d, route: route, isParty: route.To.Port() == wire.PartyPort, relayed: route.Transport == Relay,
		lastAt: route.At, checker: check.NewSession(route.At, route.To.Addr(), route.From.Addr(), d.found),
	}
	p.tracker.SkipReports = d.options.HistoryPath == ""
	p.tracker.Add(route.At, nil)
	return p
}

func (p *partySession) gap() {
	p.checker.Gap()
	p.tracker.Gap()
}

// read returns the event of the session's next frame.
func (p *partySession) read(route Event, direction int, sealed []byte) *Event {
	judge := p.checker.FromGuest
	if direction == toGuest {
		judge = p.checker.FromHost
	}
	e := p.d.open(route, sealed, judge)
	p.lastAt, p.hostIsRecorder = e.At, p.hostIsRecorder || e.own && direction == toGuest
	if !e.Framing.Readable() {
		if p.guessed == nil {
			p.guessed = make(map[string]int)
		}
		p.guessed[e.Guess]++
		p.checker.Gap()
		return e
	}
	p.readable = true
	p.tracker.Add(e.At, e.Message)
	p.d.evidence.addSessionFrame(e, p.tracker.Layout())
	return e
}

func (p *partySession) closed(route Event) {
	p.lastAt = route.At
	p.checker.End(route.At)
	p.d.emitFindings(route)
}

// end emits the party, whose session ended with cause.
func (p *partySession) end(cause record.Cause) {
	last := p.route
	last.At = p.lastAt
	p.closed(last)
	if !p.isParty {
		return
	}
	if !p.hostIsRecorder {
		p.d.evidence.addBacklog(p.checker.Backlog())
	}
	switch {
	case len(p.guessed) > 0 && !p.readable:
		cause.Stage, cause.Seconds = p.estimateStage()
		p.tracker.End(p.lastAt, record.NotDecrypted, cause)
	case cause == captureEnds:
		p.tracker.Cut(p.lastAt, record.Unfinished, cause)
	default:
		p.tracker.Cut(p.lastAt, record.Broken, cause)
	}
	party := p.tracker.Party()
	party.Reason = explain.PartyEnd(&party)
	p.d.hold(&Party{
		Party: party, LAN: p.route.LAN, Relayed: p.relayed,
		Host: p.route.To.Addr(), Guest: p.route.From.Addr(), hostIsRecorder: p.hostIsRecorder,
	})
}

// estimateStage returns how far the session came by the sizes of its encrypted
// frames, and the length of its song.
func (p *partySession) estimateStage() (stage record.Stage, seconds float64) {
	seconds = float64(p.guessed[guessReport]) * wire.ReportInterval.Seconds()
	switch {
	case p.tracker.Party().Partial && p.guessed[guessNews] == 0:
		return record.NotCaptured, 0
	case p.guessed[guessNews] > 0:
		return record.EstimatedWholeSong, seconds
	case seconds > 0:
		return record.EstimatedPartialSong, seconds
	case p.guessed[guessKick] > 0:
		return record.EstimatedKick, 0
	case p.guessed[guessJoin] > 0:
		return record.EstimatedJoinRequest, 0
	}
	return record.EstimatedNoSong, 0
}
