package decode

import (
	"errors"
	"fmt"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// maxFindings is how many different violations and surprises are listed.
	maxFindings = 1000
	// shownOfJunk is how much is kept of bytes that are no frame.
	shownOfJunk = 64
)

// A judge is [check.Body], or one direction of a [check.Session].
type judge func(check.Frame) (wire.Reading, error)

func (d *decoder) judgeAlone(f check.Frame) (wire.Reading, error) { return check.Body(f, d.found) }

// open makes the event of one well-sized frame.
func (d *decoder) open(e Event, sealed []byte, judge judge) *Event {
	d.summary.Frames++
	frame, framing := survey.Open(d.options.Framing, d.scratch, sealed)
	e.Size, e.Framing = len(sealed), framing
	if !framing.Readable() {
		d.summary.Sealed++
		e.Guess = guess(&e)
		return &e
	}
	e.Versions, e.Command = frame.Versions, frame.Command
	reading, err := judge(e.frame(frame))
	e.Message = reading.Message
	if err == nil && e.Message == nil && frame.Command != wire.CmdPartyMemberInfo {
		e.Message, _ = frame.Decode(wire.LayoutUnknown) // the known fields of a longer body
	}
	d.evidence.addFrame(&e)
	d.redactor.LearnAddr(e.From.Addr())
	if e.Message != nil {
		d.summary.Read++
		d.redactor.Learn(e.Message)
		if mechas := check.Mechas(e.Message); len(mechas) > 0 {
			e.Title = d.options.Songs.Title(mechas[0].Music)
		}
		return &e
	}
	d.summary.Bad++
	if err == nil {
		err = reading.Surprise
	}
	e.Error, e.Body = d.redactor.Error(err), d.show(frame.Body)
	return &e
}

// show writes a body for the timeline.
func (d *decoder) show(body []byte) string {
	if d.options.UserIDs {
		return fmt.Sprintf("%x", body)
	}
	return d.redactor.Body(body)
}

// refuse reports bytes that are no frame.
func (d *decoder) refuse(e Event, data []byte, rule check.Rule, err error) {
	d.summary.Frames++
	d.summary.Bad++
	e.Size, e.Error = len(data), d.redactor.Error(err)
	var shown []byte
	if e.Transport != Relay { // whose lines may hold a keychip
		shown = data[:min(len(data), shownOfJunk)]
		e.Body = d.show(shown)
	}
	d.found(new(e.frame(wire.Frame{Body: shown})).Finding(rule, "%v", err))
	d.emit(&e)
}

// frames puts the frames of a datagram in the timeline. Its LAN may be nil.
func (d *decoder) frames(at Event, datagram []byte, on *surveyedLAN) {
	rest := datagram
	for sealed, err := range wire.Split(datagram) {
		switch {
		case errors.Is(err, wire.ErrTruncated): // a cabinet discards it
			d.refuse(at, rest, check.Length, err)
		case err != nil:
			d.refuse(at, rest, check.BadSize, err)
		default:
			rest = rest[len(sealed):]
			e := d.open(at, sealed, d.judgeAlone)
			if on != nil {
				on.noteFraming(e, d.found)
				if _, recruits := e.Message.(*wire.StartRecruit); recruits {
					on.recruits.Put(e.From.Addr(), e)
				}
				on.listed.Add(e.frame(wire.Frame{}), e.Message)
				d.evidence.addDatagram(e, on)
			}
			d.emit(e)
		}
	}
}

func (d *decoder) datagram(p *capture.Packet) {
	if l := d.lans.ofDatagram(p); l != nil {
		l.survey.Hear(&lan.Packet{Data: p.Payload, From: p.From, To: p.To, At: p.At}) // the timeline shows its errors
		d.frames(newEvent(p, UDP, l), p.Payload, l)
	}
}

// found takes a finding, unless its sender has had one like it.
func (d *decoder) found(f check.Finding) {
	f.At = d.clock.real(f.At)
	isNew := d.findings.Add(f)
	switch {
	case isNew:
		d.pendingFindings = append(d.pendingFindings, f)
	case !d.findings.Contains(f):
		d.skip(errTooManyFindings)
	}
}

// emitFindings puts new findings in the timeline, beside the event that led to them.
func (d *decoder) emitFindings(at Event) {
	for _, f := range d.pendingFindings {
		d.evidence.addFinding(f, at.own)
		note := Event{At: at.At, Packet: at.Packet, LAN: at.LAN, Transport: at.Transport, From: at.From, To: at.To}
		if f.From == note.To.Addr() {
			note.From, note.To = note.To, note.From
		}
		note.Note = fmt.Sprintf("%s %s: %s", f.Kind, f.Rule, d.redactor.Detail(f))
		d.send(&note)
	}
	d.pendingFindings = nil
}

func (d *decoder) emit(e *Event) {
	if len(d.pendingFindings) == 0 {
		d.send(e)
		return
	}
	at := *e // before send changes its time
	d.send(e)
	d.emitFindings(at)
}

func (d *decoder) send(e *Event) {
	if !e.At.IsZero() {
		e.Elapsed, e.At = e.At.Sub(d.clock.start), d.clock.real(e.At)
	}
	d.sink.Event(e)
}

// note puts something that is no frame in the timeline.
func (d *decoder) note(at Event, format string, args ...any) {
	at.Note = fmt.Sprintf(format, args...)
	d.send(&at)
}

// listFindings returns the findings of one kind, blanked with all that the capture has taught.
func (d *decoder) listFindings(kind check.Kind) []check.Finding {
	findings := d.findings.List()
	for _, f := range findings { // one body may reveal the user ids in another
		d.redactor.Body(f.Body)
	}
	listed := []check.Finding{}
	for _, f := range findings {
		if f.Kind == kind {
			listed = append(listed, d.redactor.Finding(f))
		}
	}
	return listed
}
