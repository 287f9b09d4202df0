package setup

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/explain"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/internal/tunnel/forward"
)

const secrecyWarning = "The invite is as secret as a password: whoever has it can join your group. Send it privately."

// PrintInvite writes the invite to the group of a bridge with these options to stdout.
func PrintInvite(ctx context.Context, out *console.Console, options daemon.LinkOptions) error {
	if options.SecretFile == "" && options.InviteFile == "" {
		return config.NewError("an invite needs the group's secret: give --secret-file with --via or --peer, or a "+
			"bridge's --config. `partylinkd setup` starts a new group", "secret-file")
	}
	group, err := options.LoadInvite(ctx)
	if err != nil {
		return err
	}
	if len(group.Via)+len(group.Peers) == 0 && options.Listen != "" {
		group.Peers, err = findListenerAddresses(ctx, out, options)
		if err != nil {
			return err
		}
	}
	line, err := group.Encode()
	if err != nil {
		return err
	}
	text.WriteProse(out.Stderr, "", secrecyWarning)
	_, err = fmt.Fprintln(out.Stdout, line)
	return err
}

// findListenerAddresses returns the addresses at which other sites can dial options.Listen.
func findListenerAddresses(ctx context.Context, out *console.Console, options daemon.LinkOptions) ([]string, error) {
	listen, err := netaddr.ParseListen(options.Listen, "0.0.0.0")
	if err != nil {
		return nil, config.WrapError(err, "listen")
	}
	host, err := netip.ParseAddr(listen.Host)
	if err != nil {
		return []string{listen.String()}, nil // a name
	}
	var peers []string
	if options.ForwardPort {
		forwarder, err := forward.New(netip.AddrPortFrom(host, listen.Port), zerolog.Nop())
		if err != nil {
			return nil, config.Attribute(err, "forward-port", "listen")
		}
		// There is no Release, because a running bridge has the same forward.
		external, err := forwarder.Request(ctx)
		if err == nil {
			peers = append(peers, external.String())
		} else {
			text.WriteProse(out.Stderr, "", explain.Error(err))
		}
	}
	if !host.IsUnspecified() {
		if len(peers) == 0 && !options.ForwardPort {
			peers = append(peers, listen.String())
		}
		return peers, nil
	}
	public, isPublic := forward.FindPublicAddr()
	if isPublic && len(peers) == 0 {
		peers = append(peers, netip.AddrPortFrom(public, listen.Port).String())
	}
	return append(peers, findIPv6Peers(listen.Port)...), nil
}

// maxIPv6Peers keeps the invite short on a host with many addresses.
const maxIPv6Peers = 2

// findIPv6Peers returns this host's public IPv6 addresses, with port.
func findIPv6Peers(port uint16) (peers []string) {
	for _, addr := range listStableAddrs() {
		if addr.Is6() && addr.IsGlobalUnicast() && !addr.IsPrivate() && len(peers) < maxIPv6Peers {
			peers = append(peers, netip.AddrPortFrom(addr, port).String())
		}
	}
	return peers
}
