package adapter

import (
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// maxHolders limits the hardware addresses that are recorded for the program's addresses.
const maxHolders = 16

// A holder is an interface, of this host or another, that has sent from one of the program's addresses.
type holder struct {
	hardwareAddr string
	prefix       netip.Prefix
	lastSeen     time.Time
}

// recordSender records the sender of a captured packet if addr is one of the program's addresses.
func (m *Monitor) recordSender(hardwareAddr net.HardwareAddr, addr netip.Addr) {
	if !m.isOwn(addr) {
		return
	}
	sender := holder{hardwareAddr.String(), m.ownIn(addr), time.Now()}
	m.mu.Lock()
	defer m.mu.Unlock()
	index := slices.IndexFunc(m.holders, func(h holder) bool { return h.hardwareAddr == sender.hardwareAddr })
	switch {
	case index >= 0:
		m.holders[index] = sender
	case len(m.holders) < maxHolders:
		m.holders = append(m.holders, sender)
	}
}

// expireHolders removes the holders that were last seen before cutoff.
func (m *Monitor) expireHolders(cutoff time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.holders = slices.DeleteFunc(m.holders, func(h holder) bool { return h.lastSeen.Before(cutoff) })
}

func (m *Monitor) listHolders() []holder {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.holders)
}

// diagnoseConflict reports another host that has one of the program's addresses.
func (m *Monitor) diagnoseConflict() Diagnosis {
	for _, h := range m.listHolders() {
		interfaces, err := net.Interfaces()
		if err != nil || slices.ContainsFunc(interfaces, h.isInterface) {
			continue
		}
		name, free := m.adapter.Name, m.findFreeAddress(h.prefix)
		return Diagnosis{
			Kind:     survey.AddressConflict,
			Fields:   diag.Fields{"interface": name, "prefix": h.prefix, "hardware_address": h.hardwareAddr},
			Commands: append([]string{removeAddress(name, h.prefix)}, addAddress(name, free)...),
			Address:  free,
		}
	}
	return Diagnosis{}
}

func (h holder) isInterface(local net.Interface) bool {
	return local.HardwareAddr.String() == h.hardwareAddr
}
