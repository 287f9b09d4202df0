package daemon

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/input"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// LinkOptions configure a bridge's link to other sites.
type LinkOptions struct {
	Listen     string
	Peers, Via []string
	// SiteName defaults to the host name.
	SiteName   string
	SecretFile string
	// InviteFile replaces SecretFile, and adds to Peers and Via.
	InviteFile  string
	ForwardPort bool
}

func (o LinkOptions) isEnabled() bool {
	return o.Listen != "" || len(o.Peers) > 0 || len(o.Via) > 0 || o.InviteFile != ""
}

func (o LinkOptions) validate() error {
	switch {
	case !o.isEnabled() && o.SecretFile != "":
		return config.NewError("--secret-file does nothing alone: add --listen, --peer or --via to reach the other site",
			"secret-file")
	case o.isEnabled() && o.SecretFile == "" && o.InviteFile == "":
		return config.NewError("there is no link without a secret: run `partylinkd secret > link.secret` once, "+
			"copy that file to every site, and add --secret-file link.secret", "secret-file")
	case o.ForwardPort && o.Listen == "":
		return config.NewError("--forward-port needs the port to forward: add --listen :50200", "forward-port")
	}
	return nil
}

// LoadInvite returns the secret and the addresses of o, with those of InviteFile.
func (o LinkOptions) LoadInvite(ctx context.Context) (invite.Invite, error) {
	switch {
	case o.InviteFile == "":
		secret, err := input.Load(ctx, o.SecretFile, tunnel.LoadSecret)
		return invite.Invite{Secret: secret, Via: o.Via, Peers: o.Peers}, config.Attribute(err, "secret-file")
	case o.SecretFile != "":
		return invite.Invite{}, config.NewError("--invite-file and --secret-file exclude each other, because an invite "+
			"holds the secret", "invite-file", "secret-file")
	}
	group, err := input.Load(ctx, o.InviteFile, invite.Load)
	group.Via, group.Peers = appendDistinct(group.Via, o.Via), appendDistinct(group.Peers, o.Peers)
	return group, config.WrapError(err, "invite-file")
}

func appendDistinct(list, additions []string) []string {
	for _, addition := range additions {
		if !slices.Contains(list, addition) {
			list = append(list, addition)
		}
	}
	return list
}

// openEndpoint returns the bound endpoint, whose Run closes it.
func (o LinkOptions) openEndpoint(ctx context.Context, log zerolog.Logger,
	dropped *drops.Counter) (*tunnel.Endpoint, error) {
	group, err := o.LoadInvite(ctx)
	if err != nil {
		return nil, err
	}
	hostname, _ := os.Hostname() // without one, other sites show this site's address
	endpoint, err := tunnel.New(tunnel.Config{
		Name:   cmp.Or(strings.TrimSpace(o.SiteName), tunnel.CleanName(hostname)),
		Listen: o.Listen, Peers: group.Peers, Via: group.Via, Secret: group.Secret,
		StateDir: findStateDir(), HardwareAddrs: listHardwareAddrs(), LocalAddrs: netaddr.LocalAddrs,
		Log: log, Drops: dropped,
	})
	return endpoint, attributeDiagnostic(err)
}

// listHardwareAddrs returns this host's MAC addresses, or nil if they cannot be listed.
func listHardwareAddrs() (addrs []string) {
	interfaces, _ := net.Interfaces()
	for _, ifi := range interfaces {
		if len(ifi.HardwareAddr) > 0 {
			addrs = append(addrs, ifi.HardwareAddr.String())
		}
	}
	return addrs
}
