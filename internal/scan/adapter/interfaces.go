package adapter

import (
	"context"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// cabTTL is how long a cab counts as running after a broadcast, which it repeats every 2 to 5 s.
	cabTTL = 6 * time.Second
	// maxOtherInterfaces is how many of the host's other interfaces a monitor listens on.
	maxOtherInterfaces = 8
	// interfacePollInterval is the time between listings of the host's interfaces.
	interfacePollInterval = 5 * time.Second
	// maxCopyDelay is the longest time between the copies of one broadcast on two interfaces.
	// An access point delays broadcasts by a few beacon intervals.
	maxCopyDelay = 500 * time.Millisecond
)

// An otherInterface is another interface of the host, with what was received on it.
type otherInterface struct {
	net.Interface
	cancel context.CancelFunc
	// lastFrame is the latest frame of the game from another host.
	lastFrame lan.Packet
	// sharedAt is when one broadcast last arrived both here and on the monitor's interface.
	sharedAt time.Time
}

// WatchOtherInterfaces listens on the host's other interfaces until ctx ends, to detect those
// that are on the same LAN. If isOnlyLAN is set, cabs that are only on another interface are
// diagnosed too. It works only on Linux, and needs no capability.
func (m *Monitor) WatchOtherInterfaces(ctx context.Context, isOnlyLAN bool) {
	if runtime.GOOS != "linux" || m.isLoopback() {
		return
	}
	var listeners sync.WaitGroup
	defer listeners.Wait()
	m.mu.Lock()
	m.isOnlyLAN = isOnlyLAN
	m.mu.Unlock()
	update := func() { m.updateOtherInterfaces(ctx, &listeners) }
	update()
	task.Every(ctx, interfacePollInterval, update)
}

// updateOtherInterfaces starts and stops listeners as interfaces gain and lose their carrier.
func (m *Monitor) updateOtherInterfaces(ctx context.Context, listeners *sync.WaitGroup) {
	active := m.listOtherInterfaces()
	m.mu.Lock()
	defer m.mu.Unlock()
	for index, other := range m.others {
		if !slices.ContainsFunc(active, func(a net.Interface) bool { return a.Index == index }) {
			other.cancel()
			delete(m.others, index)
		}
	}
	for _, a := range active {
		if m.others[a.Index] == nil {
			listenerCtx, cancel := context.WithCancel(ctx)
			other := &otherInterface{Interface: a, cancel: cancel}
			m.others[a.Index] = other
			listeners.Go(func() { m.listenOn(listenerCtx, other) })
		}
	}
}

func (m *Monitor) listOtherInterfaces() []net.Interface {
	all, _ := net.Interfaces()
	all = slices.DeleteFunc(all, func(other net.Interface) bool {
		const required = net.FlagUp | net.FlagRunning | net.FlagBroadcast
		return other.Index == m.adapter.Index || other.Flags&required != required || IsPort(other)
	})
	return all[:min(len(all), maxOtherInterfaces)]
}

// listenOn captures the packets of other until ctx ends. Without CAP_NET_RAW it uses sockets, which
// receive the broadcasts of the program's subnets and, with isOnlyLAN, of those that other has at that time.
func (m *Monitor) listenOn(ctx context.Context, other *otherInterface) {
	err := sniff(ctx, &other.Interface, func(kind packetKind, _ net.HardwareAddr, p *lan.Packet) {
		if kind == udpPacket {
			m.recordOtherFrame(other, p)
		}
	})
	if err == nil {
		return
	}
	prefixes := m.own
	if m.isOnlyLAN { // set before any listener starts
		prefixes = slices.Concat(prefixes, listPrefixes(other.Index))
	}
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, prefix := range prefixes {
		network := lan.OpenPassive(lan.Attachment{Name: other.Name, Index: other.Index, Prefix: prefix})
		for _, port := range []uint16{wire.PartyPort, wire.SettingPort, wire.DeliveryPort} {
			conn, err := network.ListenPacket(port)
			if err != nil {
				continue // another program has the port
			}
			readers.Go(func() {
				defer conn.Close()
				ReadPackets(ctx, conn, func(p *lan.Packet) { m.recordOtherFrame(other, p) })
			})
		}
	}
}

// ReadPackets passes each packet of conn to handle, until ctx ends.
func ReadPackets(ctx context.Context, conn lan.PacketConn, handle func(*lan.Packet)) {
	for {
		select {
		case <-ctx.Done():
			return
		case packet := <-conn.Packets():
			handle(packet)
		}
	}
}

func (m *Monitor) recordOtherFrame(other *otherInterface, p *lan.Packet) {
	if _, _, err := wire.Cut(p.Data); err != nil || m.isOwn(p.From.Addr()) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	other.lastFrame = *p
	other.matchFrame(m.lastFrame)
}

// matchFrame updates sharedAt if frame is a copy of lastFrame. The source address alone would
// not show that, since the cabs of separate LANs often have equal addresses.
func (o *otherInterface) matchFrame(frame lan.Packet) {
	last := o.lastFrame
	if frame.From == last.From && slices.Equal(frame.Data, last.Data) && frame.At.Sub(last.At).Abs() < maxCopyDelay {
		o.sharedAt = frame.At
	}
}

// copyOthers returns the other interfaces in the order of their indexes.
func (m *Monitor) copyOthers() (others []otherInterface) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.others {
		others = append(others, *other)
	}
	slices.SortFunc(others, func(a, b otherInterface) int { return a.Index - b.Index })
	return others
}

// isOtherInterface reports whether hardwareAddr belongs to another interface of this host.
func (m *Monitor) isOtherInterface(hardwareAddr net.HardwareAddr) bool {
	return slices.ContainsFunc(m.copyOthers(), func(other otherInterface) bool {
		return slices.Equal(other.HardwareAddr, hardwareAddr)
	})
}

// SharesLAN reports whether the interface with that index is known to be on the monitor's LAN.
func (m *Monitor) SharesLAN(interfaceIndex int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	other := m.others[interfaceIndex]
	if other == nil {
		return false
	}
	return !other.sharedAt.IsZero() && m.lastFrame.At.Sub(other.sharedAt) < cabTTL ||
		slices.ContainsFunc(m.holders, func(h holder) bool { return h.isInterface(other.Interface) })
}

// diagnoseARP reports another interface on the LAN that responds to a cab's ARP requests for
// the program's address. What the cab then sends there does not reach the program's sockets.
func (m *Monitor) diagnoseARP() Diagnosis {
	cab, _ := m.findLastCab()
	if !cab.IsValid() && len(m.own) > 0 {
		cab = guessCab(m.own[0])
	}
	local := m.ownIn(cab)
	for _, other := range m.copyOthers() {
		if local.IsValid() && m.SharesLAN(other.Index) && respondsToARP(other.Interface, cab, local.Addr()) {
			return Diagnosis{
				Kind: survey.ARPOnOtherInterface, Commands: restrictARP(m.adapter.Name, other.Name),
				Fields: diag.Fields{"interface": m.adapter.Name, "other_interface": other.Name, "prefix": local},
			}
		}
	}
	return Diagnosis{}
}

// diagnosePort reports an interface whose traffic a bridge or bond device receives in its place.
func (m *Monitor) diagnosePort() Diagnosis {
	if m.HasReceivedCab() {
		return Diagnosis{}
	}
	master := findMaster(m.adapter)
	if master == nil {
		return Diagnosis{}
	}
	d := Diagnosis{
		Kind: survey.InterfaceIsPort, Interface: master.Name,
		Fields: diag.Fields{"interface": m.adapter.Name, "other_interface": master.Name},
	}
	for _, prefix := range m.own {
		d.Commands = append(d.Commands, removeAddress(m.adapter.Name, prefix))
		if !slices.ContainsFunc(listPrefixes(master.Index), prefix.Overlaps) {
			d.Commands = append(d.Commands, addAddress(master.Name, prefix)...)
		}
	}
	return d
}

// diagnoseWrongInterface reports a cab on another interface while the monitor's has none.
func (m *Monitor) diagnoseWrongInterface() Diagnosis {
	m.mu.Lock()
	isSilent := m.isOnlyLAN && m.lastFrame.At.IsZero() && !m.accepted && time.Since(m.started) > cabTTL
	m.mu.Unlock()
	if !isSilent {
		return Diagnosis{}
	}
	for _, other := range m.copyOthers() {
		cab := other.lastFrame.From.Addr()
		// A socket also receives the broadcasts of this host's other programs.
		if !cab.IsValid() || findAttachment(cab).Prefix.IsValid() {
			continue
		}
		d := Diagnosis{
			Kind: survey.CabsOnOtherInterface, Interface: other.Name,
			Fields: diag.Fields{"interface": m.adapter.Name, "other_interface": other.Name, "cab": cab},
		}
		if !slices.ContainsFunc(listPrefixes(other.Index), func(p netip.Prefix) bool { return p.Contains(cab) }) {
			subnet := subnetOf(cab, other.lastFrame.To.Addr(), netip.Prefix{})
			d.Commands = addAddress(other.Name, m.findFreeAddress(subnet, cab))
		}
		return d
	}
	return Diagnosis{}
}

// listPrefixes returns the addresses of an interface that have a broadcast address.
func listPrefixes(interfaceIndex int) (prefixes []netip.Prefix) {
	all, _ := lan.Attachments()
	for _, a := range all {
		if a.Index == interfaceIndex && a.CanBroadcast() {
			prefixes = append(prefixes, a.Prefix)
		}
	}
	return prefixes
}

// findAttachment returns the interface of this host that has addr, or the zero value.
func findAttachment(addr netip.Addr) lan.Attachment {
	all, _ := lan.Attachments()
	for _, a := range all {
		if a.Prefix.Addr() == addr {
			return a
		}
	}
	return lan.Attachment{}
}

// IsPort reports whether an adapter is part of a bridge or a bond, which is then
// the one to have an address. It is always false outside Linux.
func IsPort(adapter net.Interface) bool { return findMaster(adapter) != nil }

// IsRoutedVia reports whether the host's route to addr leads through adapter. It is always false outside Linux.
func IsRoutedVia(adapter net.Interface, addr netip.Addr) bool {
	return findRouteInterface(addr) == adapter.Index
}
