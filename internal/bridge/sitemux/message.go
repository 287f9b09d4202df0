// Package sitemux is what two bridges say to each other over a link: recruits,
// and any number of sessions.
//
// A message is one byte for its kind, then its fields in little-endian order.
// A site's name has one byte for its length, and the last field runs to the end of the message.
package sitemux

import (
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"regexp"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// Protocol is raised when bridges can no longer understand each other. Every
// revision starts with a [Hello] whose first field is this number.
const Protocol = 3

// MaxAudience is how many names [Recruit.Audience] may have.
const MaxAudience = 16

const errMalformed drops.Reason = "malformed_link_message"

// A Message is [Hello], [Recruit], [Datagram], or a part of a session.
type Message interface{ append(dst []byte) []byte }

type kind byte

const (
	kindHello kind = iota + 1
	kindRecruit
	kindDatagram
	kindOpen
	kindFrame
	kindClose
	kindTimes
	kindCause
	kindLimitedRecruit
)

// Hello comes first, and again whenever it changes.
type Hello struct {
	Protocol    uint8
	Opaque      bool
	MixVersions bool
	// Versions are those of the site's cabs, or zero if unknown.
	Versions wire.Versions
}

// Recruit is a StartRecruit or a FinishRecruit.
type Recruit struct {
	// Origin identifies the bridge that has the host on one of its LANs, and Site
	// names it. Both are zero if that bridge is the sender.
	Origin uint64
	Site   string
	wire.Frame
	// Audience, unless it is empty, names the only sites whose cabs may join.
	Audience []string
}

// Datagram is a sealed frame that Host broadcast on the Party port.
type Datagram struct {
	Origin uint64 // as in [Recruit]
	Host   netip.Addr
	Sealed []byte
}

// A sessionID is chosen by the guest's end. Its low bit says that the message
// travels towards the guest, so each end numbers its sessions by itself.
type sessionID uint32

const toGuest sessionID = 1

type open struct {
	id     sessionID
	target relay.Target
	site   string // where the guest is, as in [Recruit]
}

type frame struct {
	id      sessionID
	sent    clock
	command wire.Command
	body    []byte
}

type times struct {
	id                     sessionID
	sent, planned, entered clock
}

type closing struct {
	id     sessionID
	answer wire.JoinResultID
}

// A closeCause precedes the [closing] of a session that ended early. It carries the
// code, the role and the detail: each site knows the player, the site and the state.
type closeCause struct {
	id    sessionID
	cause record.Cause
}

var le = binary.LittleEndian

func appendWords(dst []byte, words ...uint32) []byte {
	for _, word := range words {
		dst = le.AppendUint32(dst, word)
	}
	return dst
}

func appendLongs[T ~int64](dst []byte, longs ...T) []byte {
	for _, long := range longs {
		dst = le.AppendUint64(dst, uint64(long))
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	name = name[:min(len(name), math.MaxUint8)]
	return append(append(dst, byte(len(name))), name...)
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

func (m Hello) append(dst []byte) []byte {
	dst = append(dst, byte(kindHello), m.Protocol, bit(m.Opaque), bit(m.MixVersions))
	return appendWords(dst, uint32(m.Versions.ROM), uint32(m.Versions.Data))
}

func (m Recruit) append(dst []byte) []byte {
	if len(m.Audience) == 0 {
		dst = append(dst, byte(kindRecruit))
	} else {
		dst = append(dst, byte(kindLimitedRecruit), byte(len(m.Audience)))
	}
	for _, name := range m.Audience {
		dst = appendName(dst, name)
	}
	dst = appendName(le.AppendUint64(dst, m.Origin), m.Site)
	return append(appendWords(dst, uint32(m.Versions.ROM), uint32(m.Versions.Data), uint32(m.Command)), m.Body...)
}

func (m Datagram) append(dst []byte) []byte {
	dst = le.AppendUint64(append(dst, byte(kindDatagram)), m.Origin)
	return append(appendWords(dst, wire.AddrToUint32(m.Host)), m.Sealed...)
}

func (m open) append(dst []byte) []byte {
	dst = appendWords(append(dst, byte(kindOpen)), uint32(m.id), uint32(m.target.Music))
	return appendName(appendLongs(appendWords(dst, wire.AddrToUint32(m.target.Host)), m.target.Ticks), m.site)
}

func (m frame) append(dst []byte) []byte {
	dst = appendLongs(appendWords(append(dst, byte(kindFrame)), uint32(m.id)), m.sent)
	return append(appendWords(dst, uint32(m.command)), m.body...)
}

func (m times) append(dst []byte) []byte {
	return appendLongs(appendWords(append(dst, byte(kindTimes)), uint32(m.id)), m.sent, m.planned, m.entered)
}

func (m closing) append(dst []byte) []byte {
	return appendWords(append(dst, byte(kindClose)), uint32(m.id), uint32(m.answer))
}

func (m closeCause) append(dst []byte) []byte {
	dst = appendName(appendWords(append(dst, byte(kindCause)), uint32(m.id)), string(m.cause.Code))
	return appendName(appendName(dst, string(m.cause.Role)), m.cause.Detail)
}

var identifier = regexp.MustCompile(`^\w{0,64}$`)

// isValidCause reports whether a remote site's cause holds only identifiers.
func isValidCause(cause record.Cause) bool {
	hasValidRole := cause.Role == "" || cause.Role == record.Host || cause.Role == record.Guest
	return hasValidRole && identifier.MatchString(string(cause.Code)) && identifier.MatchString(cause.Detail)
}

// fields reads a message from the front. Past the end it reads zeros.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(n int) []byte {
	if n > len(f.rest) {
		f.short = true
		return make([]byte, n)
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) byte() byte    { return f.take(1)[0] }
func (f *fields) word() uint32  { return le.Uint32(f.take(4)) }
func (f *fields) long() int64   { return int64(le.Uint64(f.take(8))) }
func (f *fields) id() sessionID { return sessionID(f.word()) }
func (f *fields) body() []byte  { return f.take(min(len(f.rest), wire.MaxFrameSize)) }
func (f *fields) name() string  { return string(f.take(int(f.byte()))) }

func (f *fields) versions() wire.Versions {
	return wire.Versions{ROM: wire.Version(f.word()), Data: wire.Version(f.word())}
}

// recruit reads a [Recruit] that starts with audienceCount names.
func (f *fields) recruit(audienceCount byte) (m Recruit) {
	for range audienceCount {
		m.Audience = append(m.Audience, f.name())
	}
	m.Origin, m.Site = uint64(f.long()), f.name()
	m.Frame = wire.Frame{Versions: f.versions(), Command: wire.Command(f.word()), Body: f.body()}
	return m
}

// parse reads a message, which then shares memory with data. It checks lengths
// and leaves bodies to the end that would send them to a cab.
func parse(data []byte) (Message, error) {
	var m Message
	f := fields{rest: data}
	k := kind(f.byte())
	switch k {
	case kindHello:
		if protocol := f.byte(); protocol != Protocol && !f.short {
			return Hello{Protocol: protocol}, nil
		}
		m = Hello{Protocol, f.byte() != 0, f.byte() != 0, f.versions()}
	case kindRecruit:
		m = f.recruit(0)
	case kindLimitedRecruit:
		count := f.byte()
		if count > 0 && count <= MaxAudience {
			m = f.recruit(count)
		}
	case kindDatagram:
		m = Datagram{uint64(f.long()), wire.AddrFromUint32(f.word()), f.body()}
	case kindOpen:
		if id := f.id(); id&toGuest == 0 {
			music, host := int32(f.word()), wire.AddrFromUint32(f.word())
			m = open{id, relay.Target{Music: music, Host: host, Ticks: wire.Ticks(f.long())}, f.name()}
		}
	case kindFrame:
		m = frame{f.id(), clock(f.long()), wire.Command(f.word()), f.body()}
	case kindTimes:
		m = times{f.id(), clock(f.long()), clock(f.long()), clock(f.long())}
	case kindCause:
		id := f.id()
		cause := record.Cause{Code: record.Code(f.name()), Role: record.Role(f.name()), Detail: f.name()}
		if isValidCause(cause) {
			m = closeCause{id, cause}
		}
	case kindClose:
		if id, answer := f.id(), f.word(); answer <= uint32(wire.JoinDifferentEventMode) {
			m = closing{id, wire.JoinResultID(answer)}
		}
	}
	if m == nil || f.short || len(f.rest) > 0 {
		return nil, fmt.Errorf("%w: kind %d with %d bytes", errMalformed, k, len(data))
	}
	return m, nil
}
