package scan

import (
	"net"
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/scan/adapter"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A LAN is what a scan received on one interface. A scan with a ping sets only
// Name, Cabs and Findings.
type LAN struct {
	Name     string            `json:"lan"`
	Cabs     []survey.Cab      `json:"cabs"`
	Findings []explain.Finding `json:"findings"`

	Interface net.Interface `json:"-"`
	// Configured is set if the interface has an address that is not link-local.
	Configured bool `json:"-"`
	// Diagnosis has the address to use on the interface, and the commands to run first.
	Diagnosis adapter.Diagnosis `json:"-"`
	// Hosts are the senders of ARP packets, which is all that a waiting cabinet sends.
	Hosts []netip.Addr `json:"-"`
	// CaptureErr is the error of the packet capture, if only sockets could be used.
	CaptureErr error `json:"-"`

	monitor *adapter.Monitor
	// wrongInterface is set if another interface must be used in place of this one.
	wrongInterface adapter.Diagnosis
}

// Spec returns the value for --lan. It names the interface too if another has an address in that subnet.
func (l LAN) Spec() lan.Spec {
	spec := lan.Spec{Prefix: l.Diagnosis.Address}
	all, _ := lan.Attachments()
	if slices.ContainsFunc(all, func(a lan.Attachment) bool {
		return spec.Prefix.Contains(a.Prefix.Addr()) && a.Index != l.Interface.Index
	}) {
		spec.Interface = l.Interface.Name
	}
	return spec
}

// HasAddress reports whether the interface already has the address of [LAN.Spec].
func (l LAN) HasAddress() bool {
	all, _ := lan.Attachments()
	return slices.ContainsFunc(all, func(a lan.Attachment) bool {
		return a.Index == l.Interface.Index && a.Prefix == l.Diagnosis.Address
	})
}

// NeedsStandIn reports whether one of the two boot roles was not detected.
func (l LAN) NeedsStandIn() bool {
	return !l.hasRole(survey.SettingHost) || !l.hasRole(survey.DeliveryServer)
}

func (l LAN) hasRole(role survey.Role) bool {
	return slices.ContainsFunc(l.Cabs, func(cab survey.Cab) bool { return slices.Contains(cab.Roles, role) })
}

// FindChildren returns the hosts that may need a stand-in: the cabs that lack a
// boot role, then the hosts of the subnet that only ARP has shown.
func (l LAN) FindChildren() (children []netip.Addr) {
	for _, cab := range l.Cabs {
		if !slices.Contains(cab.Roles, survey.SettingHost) || !slices.Contains(cab.Roles, survey.DeliveryServer) {
			children = append(children, cab.Source)
		}
	}
	for _, host := range l.Hosts {
		if !slices.ContainsFunc(l.Cabs, func(cab survey.Cab) bool { return cab.Source == host }) {
			children = append(children, host)
		}
	}
	local := l.Diagnosis.Address
	return slices.DeleteFunc(children, func(child netip.Addr) bool {
		return !local.Contains(child) || child == local.Addr()
	})
}
