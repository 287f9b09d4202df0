package decode

import (
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const maxPoints = 1024

// lans sorts points into LANs. Two LANs may well have a delivery server each, or
// the same addresses, so they must not share a survey. Points that carry the
// same packet or connection, like the ports of a bridge device, are one LAN.
type lans struct {
	d         *decoder
	all       []*surveyedLAN
	byPoint   map[capture.Point]*surveyedLAN
	datagrams capture.Recent[capture.DatagramID, seenDatagram]
}

type seenDatagram struct {
	capture.Sighting
	lan *surveyedLAN
}

type surveyedLAN struct {
	name    string
	relayed bool
	survey  *survey.Survey
	heard   int // datagrams
	// partOf is set once it is known to be a view of another.
	partOf *surveyedLAN
	// framings has the first datagram in each.
	framings map[survey.Framing]check.Frame
	recruits capture.Recent[netip.Addr, *Event] // by their source
	listed   check.Recruits
}

// current returns the LAN that l has turned out to be.
func (l *surveyedLAN) current() *surveyedLAN {
	for l.partOf != nil {
		l = l.partOf
	}
	return l
}

// of returns the LAN of a point, or nil if there are too many.
func (ls *lans) of(at capture.Point) *surveyedLAN {
	if l := ls.byPoint[at]; l != nil {
		return l.current()
	}
	if len(ls.byPoint) == maxPoints {
		ls.d.skip(errTooManyLANs)
		return nil
	}
	l := &surveyedLAN{
		name: at.String(), relayed: at.IsRelayed(), survey: survey.New(ls.d.options.Framing, ls.d.clock.start),
		framings: make(map[survey.Framing]check.Frame),
	}
	ls.byPoint[at], ls.all = l, append(ls.all, l)
	return l
}

// unite makes one LAN of two. The survey that has heard more goes on.
func (ls *lans) unite(a, b *surveyedLAN) {
	a, b = a.current(), b.current()
	if a.heard < b.heard {
		a, b = b, a
	}
	if a != b {
		b.partOf = a
	}
}

// ofDatagram returns the LAN of a datagram, or nil if it is to be left out.
func (ls *lans) ofDatagram(p *capture.Packet) *surveyedLAN {
	l, id := ls.of(p.Point), p.DatagramID()
	if l == nil {
		return nil
	}
	if first, again := ls.datagrams.Get(id); again && first.IsCopiedBy(p) {
		if first.TTL == p.TTL { // or a router lies between the two points
			ls.unite(first.lan, l)
		}
		ls.d.skip(errCopy)
		return nil
	}
	ls.datagrams.Put(id, seenDatagram{p.Sighting(), l})
	l.heard++
	return l
}

// jams says which framing, the first, cannot be decrypted by the cabs of which other.
var jams = [...][2]survey.Framing{
	{survey.Plain, survey.Encrypted}, {survey.Plain, survey.NoKey}, {survey.Plain, survey.OtherKey},
	{survey.OtherKey, survey.Encrypted},
}

// noteFraming reports a datagram that jams the ports of the LAN's encrypting cabs.
func (l *surveyedLAN) noteFraming(e *Event, report func(check.Finding)) {
	if _, known := l.framings[e.Framing]; known {
		return
	}
	l.framings[e.Framing] = e.frame(wire.Frame{Command: e.Command})
	for _, pair := range jams {
		jamming, sent := l.framings[pair[0]]
		if _, heard := l.framings[pair[1]]; sent && heard && slices.Contains(pair[:], e.Framing) {
			report(jamming.Finding(check.WrongFraming, "it jams the other cabs, which cannot decrypt it"))
		}
	}
}

// surveys returns what each LAN with cabs has revealed.
func (ls *lans) surveys() []LAN {
	all := []LAN{}
	for _, l := range ls.all {
		if report := l.survey.Summary(ls.d.clock.now); l.partOf == nil && !l.relayed && len(report.Cabs) > 0 {
			findings := report.Findings
			// What seems absent may have been truncated, or left out by the capture's filter.
			if ls.d.summary.Snapped() || !slices.ContainsFunc(report.Cabs, hasBootRole) {
				findings = slices.DeleteFunc(findings, isMissingBootRole)
			}
			all = append(all, LAN{l.name, report.Cabs, explain.Diagnostics(findings)})
		}
	}
	return all
}

func hasBootRole(cab survey.Cab) bool {
	return slices.Contains(cab.Roles, survey.SettingHost) || slices.Contains(cab.Roles, survey.DeliveryServer)
}

func isMissingBootRole(finding *diag.Diagnostic) bool {
	return finding.Kind == survey.NoDeliveryServer || finding.Kind == survey.NoSettingHost
}
