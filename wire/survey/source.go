package survey

import (
	"bytes"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A span is when something was first and last heard.
type span struct{ first, last time.Time }

// extend adds a hearing. Ports are read in no order, so it may be a little old.
func (s *span) extend(at time.Time) {
	if s.first.IsZero() {
		s.first = at
	}
	if at.After(s.last) {
		s.last = at
	}
}

// repeated tells a cab's regular broadcasts from a stray datagram or a burst.
func (s span) repeated() bool { return s.last.Sub(s.first) >= minRepeat }

func (s span) within(limit time.Duration, now time.Time) bool {
	return !s.last.IsZero() && now.Sub(s.last) < limit
}

// A source is all that is known of one address.
type source struct {
	addr netip.Addr
	ours bool

	heard   span
	valid   span // frames in the survey's framing
	foreign span // the latest run of frames in another, with no valid one near
	// foreignIn is the framing of that run.
	foreignIn Framing
	framing   Framing
	isForeign bool // that framing is not the survey's

	announced        netip.Addr
	versions         wire.Versions
	versionsHeard    time.Time
	deliveryVersions wire.Versions
	group            *wire.Group
	eventMode        *bool
	recruit          *Recruit
	services         [len(ports)]service
	// firstBlock is the first block of a sealed recruit. Every frame starts from the
	// same IV, so it is the same for all cabs with one key and the same versions.
	firstBlock [16]byte
}

// A service is what a source has sent to one UDP port.
type service struct {
	heard span
	size  int
	// frame is the latest, if it was valid. A repeat of it needs no decoding.
	frame []byte
	// senders are the last two source ports, the latest first.
	senders [2]uint16
	// alternated is when the sender changed back to the one before. A cab that opens
	// its socket again moves on; only two cabs with one address take turns.
	alternated span
	history    claimHistory
}

func (src *source) service(port uint16) *service { return &src.services[port-ports[0]] }

func (sv *service) hear(packet *lan.Packet, sealed []byte, valid bool) {
	sv.heard.extend(packet.At)
	sv.size, sv.frame = len(sealed), sv.frame[:0]
	if valid {
		sv.frame = append(sv.frame, sealed...)
	}
	if sender := packet.From.Port(); sender != sv.senders[0] {
		if sender == sv.senders[1] {
			sv.alternated.extend(packet.At)
		}
		sv.senders = [2]uint16{sender, sv.senders[0]}
	}
}

// repeats takes in a frame that only says again what the source just said on
// that port, and reports whether this was one.
func (src *source) repeats(packet *lan.Packet, sealed []byte) bool {
	sv := src.service(packet.To.Port())
	if !bytes.Equal(sealed, sv.frame) {
		return false
	}
	if src.framing == NoKey && packet.To.Port() == wire.PartyPort && packet.At.Sub(sv.heard.last) >= minRepeat {
		src.firstBlock = [16]byte(sealed[4:]) // FinishRecruit is sent only once
	}
	if !sv.heard.repeated() || !sv.heard.within(maxRepeat, packet.At) || packet.From.Port() != sv.senders[0] {
		return false
	}
	sv.heard.extend(packet.At)
	src.heard.extend(packet.At)
	src.valid.extend(packet.At)
	src.foreign = span{}
	if packet.To.Port() != wire.DeliveryPort && src.framing.Readable() {
		src.versionsHeard = packet.At
	}
	return true
}

// admit notes a frame's framing, and reports whether the frame says anything
// about the source. Junk among valid frames does not.
func (src *source) admit(framing Framing, foreign bool, at time.Time) bool {
	if foreign {
		if src.valid.within(maxRepeat, at) {
			return false
		}
		if at.Sub(src.foreign.last) > maxRepeat {
			src.foreign = span{}
		}
		src.foreignIn = framing
		if src.foreign.extend(at); !src.foreign.repeated() && src.framing != "" && !src.isForeign {
			return false
		}
	}
	if !framing.Readable() && src.framing.Readable() && src.heard.within(maxRepeat, at) {
		return false
	}
	if framing != src.framing && src.framing != "" {
		// What came before was junk, or the game has been set up anew.
		*src = source{addr: src.addr, ours: src.ours, heard: src.heard, foreign: src.foreign, foreignIn: src.foreignIn}
	}
	if !foreign {
		src.foreign = span{}
		src.valid.extend(at)
	}
	src.framing, src.isForeign = framing, foreign
	src.heard.extend(at)
	return true
}

// claims returns when the source announced the boot role of a port to linked cabs.
func (src *source) claims(port uint16) span {
	if port == wire.SettingPort && src.group != nil && *src.group != wire.GroupOn {
		return span{}
	}
	return src.service(port).heard
}

// staysForeign reports whether the source keeps sending in another framing or key.
func (src *source) staysForeign(now time.Time) bool {
	return src.foreign.repeated() && src.foreign.within(maxRepeat, now)
}

// learn takes in what a message says about its sender. It may be nil.
func (src *source) learn(versions wire.Versions, message wire.Message, at time.Time) {
	switch m := message.(type) {
	case nil:
		return
	case *wire.AdvocateDelivery:
		// Nobody checks versions on this port, so they need not be the cabs'.
		src.announced, src.deliveryVersions = m.Addr, versions
		return
	case *wire.SettingHostAddress:
		src.announced, src.group = m.Addr, new(m.Group)
	case *wire.SettingRequest:
		src.group = new(m.Group)
	case *wire.SettingResponse:
		src.group, src.eventMode = new(m.Group), new(m.Data.EventMode)
	case *wire.AdvertiseRequest:
		src.announced, src.group = m.Addr, new(m.Group)
	case *wire.AdvertiseResponse:
		src.announced, src.group = m.Addr, new(m.Group)
	case *wire.AdvertiseGo:
		src.announced, src.group = m.Addr, new(m.Group)
	case *wire.RequestJoin:
		src.announced, src.group, src.eventMode = m.Mecha.Addr, new(m.Group), new(m.EventMode)
	case *wire.StartRecruit:
		src.learnRecruit(&m.RecruitInfo, false)
	case *wire.FinishRecruit:
		src.learnRecruit(&m.RecruitInfo, true)
	}
	src.versions, src.versionsHeard = versions, at
}

func (src *source) learnRecruit(r *wire.RecruitInfo, ended bool) {
	src.announced, src.group, src.eventMode = r.Mecha.Addr, new(r.Group), new(r.EventMode)
	src.recruit = &Recruit{Music: r.Music, Players: r.Mecha.Names(), Full: r.Full(), Ended: ended}
}
