package lan

import (
	"errors"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// ErrNotUp reports an interface or address that is missing, down or unfit for a
// LAN. That may change; see [Keep].
var ErrNotUp = errors.New("not up")

// The kinds of [diag.Diagnostic] that wrap [ErrNotUp].
const (
	ErrInterfaceDown      diag.Kind = "interface_down" // or missing
	ErrAddressNotFound    diag.Kind = "address_not_found"
	ErrAddressNotAssigned diag.Kind = "address_not_assigned"
	ErrNoIPv4Address      diag.Kind = "no_ipv4_address"
	ErrNetmaskMismatch    diag.Kind = "interface_netmask_mismatch"
	ErrNoBroadcast        diag.Kind = "no_broadcast_address"
	ErrLinkLocalOnly      diag.Kind = "link_local_address_only"
	ErrCabSubnetLost      diag.Kind = "cab_subnet_lost"
)

// The kinds of [diag.Diagnostic] that [Keep] does not retry.
const (
	ErrAmbiguous     diag.Kind = "lan_ambiguous"
	ErrPortInUse     diag.Kind = "lan_port_in_use"
	ErrPortShared    diag.Kind = "lan_port_held_on_all_addresses"
	ErrPortForbidden diag.Kind = "lan_port_forbidden"
)

// The kinds of [Interface.SendFault].
const (
	ErrLocalNetworkDenied diag.Kind = "local_network_denied"
	ErrSendForbidden      diag.Kind = "lan_send_forbidden"
)

// Waiting is what [Keep] logs while the LAN is not up. It wraps the cause.
const Waiting diag.Kind = "waiting_for_lan"

func newNotUpError(kind diag.Kind, fields diag.Fields) error {
	return diag.Wrap(kind, ErrNotUp, fields)
}
