package capture

import (
	"hash/crc32"
	"net/netip"
	"time"
)

const (
	// copyWindow is the longest interval between two sightings of one packet.
	copyWindow = 100 * time.Millisecond
	maxRecent  = 4096
)

// A Sighting distinguishes a copy of a packet from an equal packet on another LAN.
type Sighting struct {
	TTL    uint8
	at     time.Time
	ipID   uint16
	sender [6]byte
}

// Sighting returns the time and the header fields that copies of p share.
func (p *Packet) Sighting() Sighting { return Sighting{p.TTL, p.At, p.ipID, p.sender} }

// IsCopiedBy reports whether p, which has the same content, is the same packet.
func (s Sighting) IsCopiedBy(p *Packet) bool {
	routed, unknown := s.TTL != p.TTL, s.sender == [6]byte{} || p.sender == [6]byte{}
	return p.At.Sub(s.at).Abs() <= copyWindow && s.ipID == p.ipID && (s.sender == p.sender || routed || unknown)
}

// A DatagramID is equal for datagrams with the same source, IP id and payload.
type DatagramID struct {
	from     netip.AddrPort
	ipID     uint16
	checksum uint32
}

// DatagramID returns the id of a UDP packet.
func (p *Packet) DatagramID() DatagramID { return identify(p.From, p.ipID, p.Payload) }

func identify(from netip.AddrPort, ipID uint16, data []byte) DatagramID {
	return DatagramID{from, ipID, crc32.ChecksumIEEE(data)}
}

// Recent is a map that retains only the latest few thousand keys. Its zero value is empty.
type Recent[K comparable, V any] struct{ newer, older map[K]V }

// Get returns the value of key, if it is retained.
func (r *Recent[K, V]) Get(key K) (V, bool) {
	if value, ok := r.newer[key]; ok {
		return value, true
	}
	value, ok := r.older[key]
	return value, ok
}

// Put sets the value of key.
func (r *Recent[K, V]) Put(key K, value V) {
	if r.newer == nil || len(r.newer) == maxRecent {
		r.older, r.newer = r.newer, make(map[K]V)
	}
	r.newer[key] = value
}
