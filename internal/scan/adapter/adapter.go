// Package adapter works out why cabs on a network adapter's cable do not reach
// this machine, and what to type about it. It sends no frame of the game.
package adapter

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// deliveryTime is ample for a packet on the cable to reach a socket.
	deliveryTime = time.Second
	// attemptMemory is how long a connection that never got through is reported.
	attemptMemory = 5 * time.Minute
	maxMachines   = 1024
)

// A Diagnosis is a reason why cabs cannot be reached, with the commands that
// remove it. Its Kind is empty if nothing was found.
type Diagnosis struct {
	Kind   diag.Kind
	Fields diag.Fields
	// Commands remove the cause.
	Commands []string
	// Address, if valid, is the one to use from then on.
	Address netip.Prefix
	// Interface, if set, is the one to use in place of the monitor's.
	Interface string
}

// Diagnostic returns d with its commands and address among the fields, or nil if
// nothing was found.
func (d Diagnosis) Diagnostic() *diag.Diagnostic {
	if d.Kind == "" {
		return nil
	}
	fields := maps.Clone(d.Fields)
	if len(d.Commands) > 0 {
		fields["commands"] = d.Commands
	}
	if d.Address.IsValid() {
		fields["address"] = d.Address
	}
	return diag.New(d.Kind, fields)
}

// A Monitor compares what is on an adapter's cable with what reaches the
// program. It is safe for concurrent use.
type Monitor struct {
	adapter  net.Interface
	own      []netip.Prefix
	firewall func() []string
	started  time.Time

	mu sync.Mutex
	// broadcast is the first of a cab's, and machines are those that ARP shows.
	broadcast lan.Packet
	machines  []netip.Addr
	mentioned map[netip.Addr]bool // every address that is, or may be, in use
	attempt   lan.Packet          // the first try to connect, of late
	accepted  bool
	// lastFrame is the latest frame from another host, by capture or socket, and
	// lastDelivered the latest that a socket received from one of the program's subnets.
	lastFrame, lastDelivered lan.Packet
	holders                  []holder
	others                   map[int]*otherInterface // by index
	isOnlyLAN                bool                    // the program uses no other interface
}

// NewMonitor returns a monitor for a program that uses the given addresses.
func NewMonitor(adapter net.Interface, own ...netip.Prefix) *Monitor {
	return &Monitor{
		adapter: adapter, own: own, mentioned: make(map[netip.Addr]bool), others: make(map[int]*otherInterface),
		started:  time.Now(),
		firewall: sync.OnceValue(func() []string { return openFirewall(adapter.Name) }),
	}
}

// Hooks tell of what is on the cable. Either may be nil.
type Hooks struct {
	// Datagram gets each that is for a port of the link, whatever its subnet.
	Datagram func(*lan.Packet)
	// Listens reports whether the program takes connections on a TCP port.
	Listens func(port uint16) bool
}

// Sniff listens to the cable until ctx ends. That takes Linux and CAP_NET_RAW;
// without them it fails at once, and the monitor goes by the sockets alone.
func (m *Monitor) Sniff(ctx context.Context, hooks Hooks) error {
	if m.isLoopback() {
		return nil // it has no cable, and sockets hear all that there is
	}
	return sniff(ctx, &m.adapter, func(kind packetKind, sender net.HardwareAddr, p *lan.Packet) {
		m.recordSender(sender, p.From.Addr())
		switch {
		case kind == arpPacket:
			m.noteARP(p.From.Addr(), p.To.Addr())
		case kind == udpPacket:
			if !m.isOtherInterface(sender) { // or it is from a local program, and no cab
				m.noteBroadcast(p)
			}
			if hooks.Datagram != nil {
				hooks.Datagram(p)
			}
		case hooks.Listens != nil && hooks.Listens(p.To.Port()):
			m.noteAttempt(p)
		}
	})
}

func (m *Monitor) isLoopback() bool { return len(m.own) > 0 && m.own[0].Addr().IsLoopback() }

func (m *Monitor) isOwn(addr netip.Addr) bool {
	return slices.ContainsFunc(m.own, func(p netip.Prefix) bool { return p.Addr() == addr })
}

// ownIn returns the program's address in the subnet of addr, if it has one.
func (m *Monitor) ownIn(addr netip.Addr) netip.Prefix {
	if i := slices.IndexFunc(m.own, func(p netip.Prefix) bool { return p.Contains(addr) }); i >= 0 {
		return m.own[i]
	}
	return netip.Prefix{}
}

func (m *Monitor) mention(addr netip.Addr) {
	if len(m.mentioned) < maxMachines {
		m.mentioned[addr] = true
	}
}

func (m *Monitor) noteARP(sender, target netip.Addr) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mention(sender)
	m.mention(target)
	if sender.IsUnspecified() { // a machine that is booting checks its own address
		sender = target
	}
	if sender.IsGlobalUnicast() && !m.isOwn(sender) && len(m.machines) < maxMachines &&
		!slices.Contains(m.machines, sender) {
		m.machines = append(m.machines, sender)
	}
}

func (m *Monitor) noteBroadcast(p *lan.Packet) (isFrame bool) {
	if _, _, err := wire.Cut(p.Data); err != nil || p.From.Addr().IsUnspecified() {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mention(p.From.Addr())
	if !m.isOwn(p.From.Addr()) {
		m.lastFrame = *p
		for _, other := range m.others {
			other.matchFrame(*p)
		}
	}
	// A cab in an own subnet explains more than one elsewhere.
	if !m.isOwn(p.From.Addr()) && !m.isOwn(p.To.Addr()) &&
		(m.broadcast.At.IsZero() || m.ownIn(p.From.Addr()).IsValid() && !m.ownIn(m.broadcast.From.Addr()).IsValid()) {
		m.broadcast = lan.Packet{From: p.From, To: p.To, At: p.At}
	}
	return true
}

func (m *Monitor) noteAttempt(p *lan.Packet) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isOwn(p.To.Addr()) && m.ownIn(p.From.Addr()).IsValid() && time.Since(m.attempt.At) > attemptMemory {
		m.attempt = *p
	}
}

// Delivered takes in a datagram that one of the program's sockets received.
func (m *Monitor) Delivered(p *lan.Packet) {
	if from := p.From.Addr(); m.noteBroadcast(p) && m.ownIn(from).IsValid() && !m.isOwn(from) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.lastDelivered = *p
	}
}

// findLastCab returns the source and time of the latest frame that a socket received from a cab.
func (m *Monitor) findLastCab() (netip.Addr, time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastDelivered.From.Addr(), m.lastDelivered.At
}

// HasReceivedCab reports whether a socket has received a frame from a cab in one of the program's subnets.
func (m *Monitor) HasReceivedCab() bool {
	cab, _ := m.findLastCab()
	return cab.IsValid()
}

// Machines returns the hosts that ARP has shown, in order of appearance.
func (m *Monitor) Machines() []netip.Addr {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.machines)
}

// Accepted notes that a TCP connection has reached the program.
func (m *Monitor) Accepted() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accepted = true
}

// Diagnose returns what is wrong so far. It may ask the system, and take a moment.
func (m *Monitor) Diagnose() Diagnosis {
	// The first three faults also stop delivery, so they would be taken for a firewall.
	checks := []func() Diagnosis{
		m.diagnoseConflict, m.diagnosePort, m.diagnoseWrongInterface, m.diagnoseDelivery, m.diagnoseARP,
	}
	for _, check := range checks {
		if d := check(); d.Kind != "" {
			return d
		}
	}
	return Diagnosis{}
}

// diagnoseDelivery reports why packets that arrive on the interface do not reach the program.
func (m *Monitor) diagnoseDelivery() Diagnosis {
	m.mu.Lock()
	broadcast, attempt, accepted := m.broadcast, m.attempt, m.accepted
	machines := m.machines // only ever appended to
	m.mu.Unlock()
	switch age := time.Since(attempt.At); {
	case !accepted && age > deliveryTime && age < attemptMemory:
		cab := attempt.From.Addr()
		return m.blocked(cab, diag.Fields{"cab": cab, "tcp_port": attempt.To.Port()})
	case m.HasReceivedCab():
		return Diagnosis{}
	case !broadcast.At.IsZero():
		return m.diagnoseBroadcast(broadcast)
	}
	for _, own := range m.own {
		if d := m.reversePath(guessCab(own)); d.Kind != "" {
			return d
		}
	}
	reachable := func(machine netip.Addr) bool { return m.ownIn(machine).IsValid() }
	if accepted || len(machines) == 0 || slices.ContainsFunc(machines, reachable) {
		return Diagnosis{}
	}
	d := m.Join(netip.PrefixFrom(machines[0], 24))
	d.Kind, d.Fields = survey.OtherSubnet, diag.Fields{"interface": m.adapter.Name, "arp_host": machines[0]}
	return d
}

func (m *Monitor) diagnoseBroadcast(p lan.Packet) Diagnosis {
	cab := p.From.Addr()
	own := m.ownIn(cab)
	subnet := subnetOf(cab, p.To.Addr(), own)
	for _, p := range m.own {
		if !own.IsValid() && subnet.Contains(p.Addr()) { // our subnet is a part of the cab's
			own = p
		}
	}
	switch {
	case !own.IsValid():
		d := m.Join(subnet)
		d.Kind, d.Fields = survey.OtherSubnet, diag.Fields{"interface": m.adapter.Name, "cab": cab, "subnet": subnet}
		return d
	case own.Bits() != subnet.Bits():
		d := m.Join(subnet)
		if subnet.Contains(own.Addr()) {
			d.Address = netip.PrefixFrom(own.Addr(), subnet.Bits())
			d.Commands = append([]string{removeAddress(m.adapter.Name, own)}, addAddress(m.adapter.Name, d.Address)...)
		}
		d.Kind = survey.NetmaskDiffers
		d.Fields = diag.Fields{
			"interface": m.adapter.Name, "prefix": own, "cab": cab, "cab_prefix_length": subnet.Bits(),
		}
		return d
	case time.Since(p.At) > deliveryTime:
		return m.blocked(cab, diag.Fields{"cab": cab})
	}
	return Diagnosis{}
}

// blocked explains what is on the cable for this program, and does not reach it.
func (m *Monitor) blocked(cab netip.Addr, fields diag.Fields) Diagnosis {
	if local := findAttachment(cab); local.Prefix.IsValid() {
		return Diagnosis{
			Kind: survey.CabAddressIsLocal, Commands: []string{removeAddress(local.Name, local.Prefix)},
			Fields: diag.Fields{"cab": cab, "other_interface": local.Name},
		}
	}
	if d := m.reversePath(cab); d.Kind != "" {
		return d
	}
	return Diagnosis{Kind: survey.Firewall, Commands: m.firewall(), Fields: fields}
}

func (m *Monitor) reversePath(cab netip.Addr) Diagnosis {
	other, cure := strictReversePath(&m.adapter, cab)
	if other == "" {
		return Diagnosis{}
	}
	return Diagnosis{Kind: survey.ReversePathFilter, Commands: []string{cure}, Fields: diag.Fields{
		"interface": m.adapter.Name, "subnet": m.ownIn(cab).Masked(), "route_interface": other,
	}}
}

// Join returns the address to use in a subnet, with the commands that add it if
// the adapter has none there. It does not add an address that is in used.
func (m *Monitor) Join(subnet netip.Prefix, used ...netip.Addr) Diagnosis {
	all, _ := lan.Attachments()
	for _, a := range all {
		if a.Index == m.adapter.Index && a.Prefix.Masked() == subnet.Masked() {
			return Diagnosis{Address: a.Prefix}
		}
	}
	free := m.findFreeAddress(subnet, used...)
	return Diagnosis{Address: free, Commands: addAddress(m.adapter.Name, free)}
}

// findFreeAddress returns an address of subnet that is not in used, on this host or seen on the LAN.
func (m *Monitor) findFreeAddress(subnet netip.Prefix, used ...netip.Addr) netip.Prefix {
	local, _ := lan.Attachments()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, addr := range used {
		m.mention(addr)
	}
	for _, a := range local {
		m.mention(a.Prefix.Addr())
	}
	// Cabinets count up from .11 and routers take the ends, so .50 and on is likely free.
	free := netip.PrefixFrom(hostIn(subnet, 50), subnet.Bits())
	for n := uint32(51); n < 50+maxMachines && m.mentioned[free.Addr()]; n++ {
		free = netip.PrefixFrom(hostIn(subnet, n), subnet.Bits())
	}
	return free
}

// guessCab returns another host address in the subnet of local, for a route lookup. The game's first is .11.
func guessCab(local netip.Prefix) netip.Addr {
	if cab := hostIn(local, 11); cab != local.Addr() {
		return cab
	}
	return hostIn(local, 12)
}

// hostIn returns the nth host address of a subnet, counting round if it has fewer.
func hostIn(subnet netip.Prefix, n uint32) netip.Addr {
	hosts := uint32(1)<<(32-subnet.Bits()) - 2
	return wire.AddrFromUint32(wire.AddrToUint32(subnet.Masked().Addr()) + 1 + (n-1)%hosts)
}

// subnetOf returns the likeliest subnet in which cab would broadcast to that
// address. A broadcast to everyone reveals none, and fits the own one if any.
func subnetOf(cab, broadcast netip.Addr, own netip.Prefix) netip.Prefix {
	candidates := []netip.Prefix{own, netip.PrefixFrom(cab, 24), netip.PrefixFrom(cab, 16), netip.PrefixFrom(cab, 8)}
	for bits := 30; bits > 8; bits-- {
		candidates = append(candidates, netip.PrefixFrom(cab, bits))
	}
	candidates = slices.DeleteFunc(candidates, func(p netip.Prefix) bool { return !p.IsValid() })
	fitting := slices.IndexFunc(candidates, func(p netip.Prefix) bool { return lan.BroadcastAddr(p) == broadcast })
	return candidates[max(fitting, 0)].Masked()
}

// A packetHandler receives a captured packet, with the hardware address that sent it.
type packetHandler func(kind packetKind, sender net.HardwareAddr, p *lan.Packet)

type packetKind int

const (
	arpPacket packetKind = iota // with only the addresses of its sender and target
	udpPacket
	synPacket // without data
)
