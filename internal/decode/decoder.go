package decode

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// heldParties is how many outcomes wait for the end of the timeline. Older ones
// are given out early, so that memory does not grow with the input.
const heldParties = 1000

// Why a packet of the link, or a part of one, is not in the timeline.
const (
	errCopy            drops.Reason = "duplicate_packet"
	errTooManyConns    drops.Reason = "capture_connection_limit"
	errTooManyLANs     drops.Reason = "capture_lan_limit"
	errTooManyFindings drops.Reason = "finding_limit"
)

// A Sink gets the timeline in order, and each party's outcome after its events.
type Sink interface {
	Event(*Event)
	Party(*Party)
}

// A Format is a kind of input.
type Format string

// The formats.
const (
	Pcap              = Format(capture.Pcap)
	Pcapng            = Format(capture.Pcapng)
	RelayLines Format = "relay_lines"
	Hex        Format = "hex"
)

// A Summary is what is known once the whole input has been read.
type Summary struct {
	Format   Format        `json:"format"`
	Duration time.Duration `json:"duration_ns"`
	Packets  int64         `json:"packets"` // of any protocol
	Frames   int64         `json:"frames"`
	// Each frame was read, or is sealed under no key at hand, or is bad: a cab
	// would have no use for it.
	Read    int64                  `json:"read_frames"`
	Sealed  int64                  `json:"sealed_frames"`
	Bad     int64                  `json:"bad_frames"`
	Skipped map[drops.Reason]int64 `json:"skipped"`
	// Damage says why the input ended early.
	Damage string `json:"damage,omitempty"`
	LANs   []LAN  `json:"lans"`
	// Each of these is listed once for each sender.
	Violations []check.Finding `json:"violations"`
	Surprises  []check.Finding `json:"surprises"`
	Evidence   Evidence        `json:"-"`
}

// Snapped reports whether the capture's snap length has cut packets of the link.
func (s *Summary) Snapped() bool { return s.Skipped[capture.ErrSnapped] > 0 }

// A LAN is the survey of one interface or VLAN of a capture.
type LAN struct {
	Name     string            `json:"name,omitempty"`
	Cabs     []survey.Cab      `json:"cabs"`
	Findings []explain.Finding `json:"findings"`
}

type decoder struct {
	options Options
	sink    Sink
	summary Summary
	clock   clock
	lans    lans
	tcp     *tcpTracker
	relayed map[uint32]*relayStream
	parties []*Party
	scratch []byte
	// otherTraffic counts the packets that are not of the game.
	otherTraffic capture.Census

	findings        check.Set
	pendingFindings []check.Finding // not yet in the timeline
	redactor        check.Redactor
	evidence        evidence
}

// Decode reads a pcap or pcapng capture, WorldLink relay lines, or frames in
// hex. Its memory does not grow with the input. A capture that is damaged after
// its header is no error: [Summary.Damage] tells.
func Decode(input io.Reader, options Options, sink Sink) (Summary, error) {
	options.RelayPort = cmp.Or(options.RelayPort, worldlink.RelayPort)
	d := &decoder{
		options: options, sink: sink, summary: Summary{Skipped: make(map[drops.Reason]int64)},
		relayed: make(map[uint32]*relayStream), scratch: make([]byte, wire.MaxFrameSize),
		findings: check.Set{Limit: maxFindings},
	}
	d.lans = lans{d: d, byPoint: make(map[capture.Point]*surveyedLAN)}
	buffered := bufio.NewReaderSize(input, 64<<10)
	magic, err := buffered.Peek(capture.MagicLength)
	format := capture.DetectFormat(magic)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case len(magic) == 0:
		err = errors.New("it is empty: check that the capture was saved")
	case format != "":
		err = d.readCapture(buffered, format)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		err = errors.New("it is compressed: pipe it through `gunzip -c` into `partylinkd decode -`")
	default:
		err = d.readText(buffered)
	}
	if err != nil {
		return Summary{}, err
	}
	d.finish()
	return d.summary, nil
}

func (d *decoder) finish() {
	if d.tcp != nil {
		d.tcp.finish()
	}
	d.endRelayStreams(func(*relayStream) record.Cause { return captureEnds })
	slices.SortStableFunc(d.parties, func(a, b *Party) int { return a.Began.Compare(b.Began) })
	for _, party := range d.parties {
		d.sink.Party(party)
	}
	d.summary.Duration = d.clock.now.Sub(d.clock.start)
	d.summary.LANs = d.lans.surveys()
	if !d.summary.Snapped() && d.tcp != nil && d.summary.Frames == 0 && !d.tcp.sawRelay {
		report := survey.New(d.options.Framing, d.clock.start).Summary(d.clock.now)
		otherCount := d.otherTraffic.Total()
		if otherCount > 0 && otherCount+d.summary.Skipped[capture.ErrLinkType] == d.summary.Packets {
			report.Findings = []*diag.Diagnostic{d.otherTraffic.Diagnostic()}
		}
		d.summary.LANs = []LAN{{Cabs: report.Cabs, Findings: explain.Diagnostics(report.Findings)}}
	}
	d.summary.Violations, d.summary.Surprises = d.listFindings(check.Violation), d.listFindings(check.Surprise)
	d.summary.Evidence = d.evidence.sum()
}

func (d *decoder) skip(reason drops.Reason) { d.summary.Skipped[reason]++ }

// hold keeps a party whose session is over for the end of the timeline.
func (d *decoder) hold(party *Party) {
	party.Title = d.options.Songs.Title(party.Music)
	for _, at := range []*time.Time{&party.Began, &party.Started, &party.Ended} {
		*at = d.clock.real(*at)
	}
	if !d.clock.hasTimestamps() {
		party.Began, party.Started, party.Ended = time.Time{}, time.Time{}, time.Time{}
	}
	if len(d.parties) == heldParties {
		d.sink.Party(d.parties[0])
		d.parties = d.parties[1:]
	}
	d.parties = append(d.parties, party)
}

// isSelf reports whether a session is a host's with its own client.
func isSelf(client, server netip.Addr) bool {
	return client == server || client == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// A clock follows a capture's timestamps but never runs back, as they do where
// files were joined or the machine's time was set.
type clock struct {
	start, now time.Time
	lead       time.Duration // over the timestamps
}

// advance returns the clock's time for a timestamp.
func (c *clock) advance(stamp time.Time) time.Time {
	if stamp.Unix() < 0 || stamp.Unix() > math.MaxUint32 { // it is damaged, or missing as in pcapng's simple packets
		stamp = cmp.Or(c.real(c.now), time.Unix(0, 0).UTC())
	}
	at := stamp.Add(c.lead)
	switch {
	case c.start.IsZero():
		c.start, c.now = at, at
	case at.After(c.now):
		c.now = at
	case c.now.Sub(at) > time.Second: // less is the order in which interfaces were read
		c.lead, at = c.now.Sub(stamp), c.now
	}
	return at
}

// hasTimestamps is false for text, and for packets whose timestamps are all missing.
func (c *clock) hasTimestamps() bool { return c.now.After(time.Unix(0, 0)) }

func (c *clock) real(at time.Time) time.Time {
	if at.IsZero() {
		return at
	}
	return at.Add(-c.lead)
}
