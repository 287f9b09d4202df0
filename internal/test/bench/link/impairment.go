//go:build linux

package link

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/partylinkd/partylinkd/internal/test/impair"
)

// A trafficClass is the kind of route that a packet belongs to.
type trafficClass int

const (
	bridgeTraffic trafficClass = iota
	kcptunTraffic
	tcpTraffic
)

// classifyPacket takes an IPv4 packet without options.
func classifyPacket(packet []byte) trafficClass {
	const protocolOffset, sourcePortOffset, destinationPortOffset = 9, 20, 22
	switch {
	case packet[protocolOffset] != unix.IPPROTO_UDP:
		return tcpTraffic
	case binary.BigEndian.Uint16(packet[sourcePortOffset:]) == kcptunPort,
		binary.BigEndian.Uint16(packet[destinationPortOffset:]) == kcptunPort:
		return kcptunTraffic
	}
	return bridgeTraffic
}

// An impairment gives each class of traffic its own path from each source, so that routes
// can be measured at the same time without sharing a queue. All paths have the same holes,
// and those from one source have the same other traffic.
type impairment struct {
	mu       sync.Mutex
	profile  impair.Profile
	holeSeed uint64
	paths    map[pathKey]*impair.Path // nil until the first profile
}

type pathKey struct {
	source netip.Addr
	class  trafficClass
}

// setProfile also resets the counts. The seed is new each time.
func (m *impairment) setProfile(profile impair.Profile) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.profile, m.holeSeed, m.paths = profile, rand.Uint64(), make(map[pathKey]*impair.Path)
}

func (m *impairment) transmit(now time.Time, source netip.Addr, packet []byte) (delay time.Duration, isDelivered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paths == nil {
		return 0, true
	}
	key := pathKey{source, classifyPacket(packet)}
	if m.paths[key] == nil {
		m.paths[key] = impair.NewPath(m.profile, uint64(binary.BigEndian.Uint32(source.AsSlice())), m.holeSeed)
	}
	return m.paths[key].Transmit(now, len(packet))
}

// readCounts returns the counts of the direction in which class has sent more bytes.
func (m *impairment) readCounts(class trafficClass) (busiest impair.Counts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, path := range m.paths {
		if key.class == class && path.Bytes > busiest.Bytes {
			busiest = path.Counts
		}
	}
	return busiest
}
