package survey

import (
	"net/netip"
	"slices"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// The kinds of finding about a LAN, in the order in which to fix them. A report has
// at most one of each. Their fields hold no text from the network.
const (
	Silence            diag.Kind = "silence"
	WrongKey           diag.Kind = "wrong_key"
	MixedFraming       diag.Kind = "mixed_framing"
	AddressTwice       diag.Kind = "address_twice"
	AddressSwapped     diag.Kind = "address_swapped"
	AddressNotSource   diag.Kind = "address_not_source"
	TwoDeliveryServers diag.Kind = "two_delivery_servers"
	TwoSettingHosts    diag.Kind = "two_setting_hosts"
	NoDeliveryServer   diag.Kind = "no_delivery_server"
	NoSettingHost      diag.Kind = "no_setting_host"
	ROMVersionsDiffer  diag.Kind = "rom_versions_differ"
	DataVersionsDiffer diag.Kind = "data_versions_differ"
	SealedDiffer       diag.Kind = "versions_or_keys_differ"
	EventModesDiffer   diag.Kind = "event_modes_differ"
	GroupsDiffer       diag.Kind = "groups_differ"
)

// The kinds of finding about the machine and the program that listen.
const (
	OtherSubnet          diag.Kind = "other_subnet"
	NetmaskDiffers       diag.Kind = "netmask_differs"
	ReversePathFilter    diag.Kind = "reverse_path_filter"
	Firewall             diag.Kind = "firewall"
	ARPOnOtherInterface  diag.Kind = "arp_on_other_interface"
	AddressConflict      diag.Kind = "address_conflict"
	CabsOnOtherInterface diag.Kind = "cabs_on_other_interface"
	InterfaceIsPort      diag.Kind = "interface_is_port"
	CabAddressIsLocal    diag.Kind = "cab_address_is_local"
	CabUnreachable       diag.Kind = "cab_unreachable"
	NoChildAnswered      diag.Kind = "no_child_answered"
	NoChildNamed         diag.Kind = "no_child_named"
	ChildUnreachable     diag.Kind = "child_unreachable"
)

// The reasons why a [Watcher] does not let its program send, one for each [State] but [Ready].
const (
	WaitingForListenTime   diag.Kind = "waiting_for_listen_time"
	WaitingForVersions     diag.Kind = "waiting_for_versions"
	WaitingForVerification diag.Kind = "waiting_for_verification"
	MutedByFraming         diag.Kind = "muted_by_framing"
)

// The kinds that a [Watcher] only logs.
const (
	StateNotSaved    diag.Kind = "lan_state_not_saved"
	VersionsRecalled diag.Kind = "versions_recalled"
)

// A check returns a finding whose Kind and Minor are yet to be set, or nil if it passes.
type check func(*view) *diag.Diagnostic

// A severity says whether a finding hinders a virtual cab or a bridge. These need
// no boot roles, may be first on the LAN, and dial a recruit's source.
type severity bool

const major, minor severity = false, true

// A rule is a check, and the kind and severity of its finding.
type rule struct {
	kind     diag.Kind
	severity severity
	check    check
}

// checks are in the order of the kinds. Of two with one kind, the first wins.
var checks = slices.Concat(
	[]rule{{Silence, minor, (*view).silence}},
	newMismatchRules(WrongKey, (*view).wrongKey),
	newMismatchRules(MixedFraming, differ((*source).plainOrEncrypted)),
	[]rule{
		{AddressTwice, major, (*view).addressTwice},
		{AddressSwapped, major, findAddressMismatch(true)},
		{AddressNotSource, minor, findAddressMismatch(false)},
		{TwoDeliveryServers, major, rivals(wire.DeliveryPort)},
		{TwoDeliveryServers, minor, takenOver(wire.DeliveryPort)},
		{TwoSettingHosts, major, rivals(wire.SettingPort)},
		{TwoSettingHosts, minor, takenOver(wire.SettingPort)},
		{NoDeliveryServer, minor, missing(wire.DeliveryPort)},
		{NoSettingHost, minor, missing(wire.SettingPort)},
	},
	newMismatchRules(ROMVersionsDiffer, differ((*source).romVersion)),
	newMismatchRules(DataVersionsDiffer, differ((*source).dataVersion)),
	newMismatchRules(SealedDiffer, (*view).sealedDiffer),
	newMismatchRules(EventModesDiffer, differ((*source).eventModeValue)),
	newMismatchRules(GroupsDiffer, differ((*source).linkGroup)),
)

// Kinds returns every kind of finding that a [Survey] has.
func Kinds() []diag.Kind {
	var kinds []diag.Kind
	for _, c := range checks {
		kinds = append(kinds, c.kind)
	}
	return slices.Compact(kinds)
}

func (v *view) findings() []*diag.Diagnostic {
	findings := []*diag.Diagnostic{}
	for _, c := range checks {
		finding := c.check(v)
		if finding == nil || len(findings) > 0 && findings[len(findings)-1].Kind == c.kind {
			continue
		}
		finding.Kind, finding.Minor = c.kind, c.severity == minor && !v.whole
		findings = append(findings, finding)
	}
	return findings
}

// newFinding returns a finding about sources, or nil if there are none. The field
// "local" lists those that are addresses of this program.
func newFinding(sources []*source, fields diag.Fields) *diag.Diagnostic {
	if len(sources) == 0 {
		return nil
	}
	local := slices.DeleteFunc(slices.Clone(sources), func(src *source) bool { return !src.ours })
	if len(local) > 0 {
		fields["local"] = listAddresses(local)
	}
	return &diag.Diagnostic{Cabs: listAddresses(sources), Fields: fields}
}

func listAddresses(sources []*source) (addresses []netip.Addr) {
	for _, src := range sources {
		addresses = append(addresses, src.addr)
	}
	return addresses
}

// PrependFinding puts a finding about the local host first in findings, which it
// modifies. It removes [Silence], which that finding explains.
func PrependFinding(findings []*diag.Diagnostic, local *diag.Diagnostic) []*diag.Diagnostic {
	findings = slices.DeleteFunc(findings, func(f *diag.Diagnostic) bool { return f.Kind == Silence })
	return slices.Insert(findings, 0, local)
}
