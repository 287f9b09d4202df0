package main

import (
	"slices"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func newBridgeCommand(options *daemon.BridgeOptions) *command {
	c := &command{
		Name:  "bridge",
		usage: "let cabinets on different subnets or at different sites play together",
		description: `The bridge listens for 4 to 6 s, then carries recruits and parties between its LANs, other
sites and a WorldLink server. The cabinets stay as they are, and may have the same address.

Examples:
   partylinkd bridge --lan eth1 --key-file key.toml --invite-file friends.invite
   partylinkd bridge --lan eth1 --key-file key.toml --secret-file link.secret --listen :50200
   partylinkd bridge --lan eth1 --key-file key.toml --secret-file link.secret --peer arcade.example:50200
   partylinkd bridge --secret-file link.secret --listen :50200    # a centre for other sites
   partylinkd bridge --lan eth1 --lan eth2 --key-file key.toml
   partylinkd bridge --lan eth1 --opaque --borrow 192.168.172.12 --secret-file link.secret --listen :50200
   partylinkd bridge --lan eth1 --key-file key.toml --worldlink http://hub.example:20100`,
	}
	c.Flags = slices.Concat([]config.Flag{
		config.List(&options.LANs.Specs, "lan", lanUsage+"; repeat it to join several", lan.ParseSpec),
		bindKeyFile(&options.Framing),
		bindPlain(&options.Framing),
		config.Value(&options.Opaque, "opaque",
			"no key is at hand: pass frames on unread, which needs routed subnets or --borrow"),
		config.List(&options.LANs.Spares, "spare",
			"a further `ADDRESS` of this machine, to list one more far recruit; a cabinet shows only the first",
			daemon.ParseHostAddr),
		config.List(&options.LANs.Borrow, "borrow",
			"with --opaque, take the far cab's `ADDRESS` while it recruits (Linux, CAP_NET_ADMIN, CAP_NET_RAW)",
			daemon.ParseHostAddr),
	}, bindLink(&options.Link), []config.Flag{
		bindWorldLink(&options.WorldLink, "play with WorldLink players through the lobby at `URL`"),
		config.Path(&options.PseudonymFile, "pseudonym-file",
			"the `FILE` that keeps players' pseudonyms the same at other sites and on WorldLink; it is made if missing").
			WithDefault("in the user's configuration folder"),
		config.List(&options.PlayWith, "play-with",
			"let the cabinets here play only with the `SITE` of that name; repeat it for several", daemon.ParseSiteName),
		config.Value(&options.LocalFirst, "local-first",
			"keep a recruit on its LAN for `DURATION`, such as 10s, so that the next cabinet gets the seat first"),
		config.Value(&options.MixVersions, "mix-versions",
			"let in recruits of other versions, but only for songs that the cabs here are known to have"),
		bindMusicFile(&options.MusicFile, "a `FILE` of the songs that the cabs here have: it gives titles, and says "+
			"which recruits --mix-versions and --worldlink let in"),
	}, bindVersions(&options.Versions), bindStandIn(&options.StandIn), []config.Flag{
		bindHistory(&options.HistoryFile), bindRecord(&options.RecordFile), bindStatus(&options.Status),
		config.Path(&options.ControlTokenFile, "control-token-file",
			"with --http, let whoever has the token in `FILE` choose the opponent on the page; it is made if missing"),
	})
	c.Alternatives = [][]string{framingAlternatives, secretAlternatives}
	c.run = bindOptions(options, daemon.RunBridge)
	return c
}

func bindLink(options *daemon.LinkOptions) []config.Flag {
	return []config.Flag{
		config.Strings(&options.Via, "via", "meet other sites at a hub: its `URL`, or its UDP HOST[:PORT] (port 20102)"),
		config.Value(&options.Listen, "listen",
			"accept other sites on the UDP address `HOST:PORT`; :50200 listens on every address"),
		config.Strings(&options.Peers, "peer", "dial the site that listens at `HOST[:PORT]` (port 50200)"),
		config.Value(&options.SiteName, "site-name", "the `NAME` that other sites show for this one").
			WithDefault("the host name"),
		config.Path(&options.SecretFile, "secret-file",
			"the `FILE` with the secret that all sites share, from \"partylinkd secret\""),
		config.Path(&options.InviteFile, "invite-file",
			"the `FILE` with an invite, which holds the secret and the group's addresses"),
		config.Value(&options.ForwardPort, "forward-port",
			"with --listen, ask the router to forward that port (UPnP or NAT-PMP), and log the --peer value"),
	}
}
