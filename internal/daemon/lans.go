package daemon

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/bridge/borrow"
	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// ParseHostAddr parses an IPv4 address. It ignores a prefix length, as copied from --lan.
func ParseHostAddr(value string) (netip.Addr, error) {
	bare, _, _ := strings.Cut(value, "/")
	addr, err := netip.ParseAddr(bare)
	if err != nil || !addr.Is4() {
		return netip.Addr{}, fmt.Errorf("%q is not an IPv4 address, such as 192.168.172.51", value)
	}
	return addr, nil
}

// resolveHostAddrs returns the distinct addrs of the setting name. Each must be a host
// address in the subnet of one of specs.
func resolveHostAddrs(name string, addrs []netip.Addr, specs []lan.Spec) (distinct []netip.Addr, err error) {
	for _, addr := range addrs {
		if !slices.ContainsFunc(specs, func(spec lan.Spec) bool { return mayContainHost(spec, addr) }) {
			return nil, config.NewError(fmt.Sprintf("--%s %v is not a host's address in the subnet of any --lan: "+
				"correct it, or leave it out", name, addr), name, "lan")
		}
		if !slices.Contains(distinct, addr) {
			distinct = append(distinct, addr)
		}
	}
	return distinct, nil
}

// mayContainHost reports whether a host on the LAN could have addr. It is true for an
// interface whose subnet is not known yet.
func mayContainHost(spec lan.Spec, addr netip.Addr) bool {
	subnet := spec.Prefix
	if network, err := lan.Open(spec); err == nil {
		subnet = network.Prefix()
	}
	return !subnet.IsValid() || subnet.Contains(addr) && addr != subnet.Masked().Addr() &&
		addr != lan.BroadcastAddr(subnet)
}

// newProbe returns a function that reports why the LAN cannot be opened.
func newProbe(spec lan.Spec) func() error {
	return func() error {
		_, err := lan.Open(spec)
		return err
	}
}

// LANOptions are the LANs of a bridge, and the additional addresses that it uses there.
type LANOptions struct {
	Specs          []lan.Spec
	Spares, Borrow []netip.Addr
}

// resolve validates o, and returns it without duplicate addresses.
func (o LANOptions) resolve() (_ LANOptions, err error) {
	for i, spec := range o.Specs {
		if slices.Contains(o.Specs[:i], spec) {
			return o, config.NewError(fmt.Sprintf("--lan %v is given twice: give each LAN once", spec), "lan")
		}
	}
	o.Spares, err = resolveHostAddrs("spare", o.Spares, o.Specs)
	if err != nil {
		return o, err
	}
	if len(o.Spares) > bridge.MaxAddresses {
		return o, config.NewError(
			fmt.Sprintf("a bridge takes up to %d --spare, not %d", bridge.MaxAddresses, len(o.Spares)), "spare")
	}
	o.Borrow, err = resolveHostAddrs("borrow", o.Borrow, o.Specs)
	return o, err
}

// newLANs returns the LANs, each of which waits for its interface independently.
func (o LANOptions) newLANs(recorder *capture.Recorder, log zerolog.Logger) (lans []bridge.LAN) {
	for _, spec := range o.Specs {
		keep := func(ctx context.Context, serve func(context.Context, bridge.Attachment) error) error {
			return lan.Keep(ctx, spec, log, func(ctx context.Context, network *lan.Interface) error {
				attachment, err := o.attach(network, recorder)
				if err != nil {
					return err
				}
				return serve(ctx, attachment)
			})
		}
		lans = append(lans, bridge.LAN{Name: spec.String(), Keep: keep, Probe: newProbe(spec)})
	}
	return lans
}

func (o LANOptions) attach(network *lan.Interface, recorder *capture.Recorder) (bridge.Attachment, error) {
	local := network.Attachment()
	attachment := bridge.Attachment{
		Networks: []lan.Network{recorder.Tap(local.Name, network)},
		Borrow: func(ctx context.Context, addr netip.Addr, use func(context.Context, lan.Network) error) error {
			return borrow.Hold(ctx, local, addr, func(ctx context.Context) error {
				return use(ctx, recorder.Tap(local.Name, network.WithAddr(addr)))
			})
		},
	}
	hostAddrs, err := lan.Attachments()
	if err != nil {
		return attachment, err
	}
	for _, addr := range o.Spares {
		// Two LANs may share a subnet. A spare that is on no interface is used here, so
		// that the failed bind reports it.
		isAssigned := func(toLocal bool) bool {
			return slices.ContainsFunc(hostAddrs, func(other lan.Attachment) bool {
				return other.Prefix.Addr() == addr && (other.Index == local.Index) == toLocal
			})
		}
		if local.Prefix.Contains(addr) && addr != local.Prefix.Addr() && (isAssigned(true) || !isAssigned(false)) {
			attachment.Networks = append(attachment.Networks, recorder.Tap(local.Name, network.WithAddr(addr)))
		}
	}
	for _, addr := range o.Borrow {
		if !local.Prefix.Contains(addr) {
			continue
		}
		if err := borrow.Check(local, addr); err != nil {
			return attachment, bridge.Final(config.Attribute(err, "borrow"))
		}
	}
	return attachment, nil
}
