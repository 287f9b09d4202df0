package main

import (
	"net/url"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
)

// This file binds the flags that several commands share.

const lanUsage = "the cabinets' LAN, as `CIDR|INTERFACE`: this machine's address there (192.168.172.50/24) " +
	"or its adapter (eth1)"

var (
	framingAlternatives = []string{"key-file", "plain", "opaque"}
	secretAlternatives  = []string{"secret-file", "invite-file"}
	// worldLinkAlternatives are for a command that runs on either a LAN or WorldLink.
	worldLinkAlternatives = [][]string{framingAlternatives, {"lan", "worldlink"}, {"key-file", "worldlink"}}
)

func bindKeyFile(framing *config.Framing) config.Flag {
	return config.Path(&framing.KeyFile, "key-file",
		"the cabinets encrypt, as stock ones do: their key is in the TOML `FILE`")
}

func bindPlain(framing *config.Framing) config.Flag {
	return config.Value(&framing.Plain, "plain", "the games do not encrypt, as with the WorldLink mod")
}

func bindWorldLink(lobby **url.URL, usage string) config.Flag {
	return config.Parsed(lobby, "worldlink", usage, worldlink.ParseURL)
}

func bindVersions(versions *wire.Versions) []config.Flag {
	const suffix = "; learned from the LAN if left out"
	return []config.Flag{
		config.Parsed(&versions.ROM, "rom-version", "the cabinets' ROM `VERSION`, such as 1.55.00"+suffix,
			wire.ParseVersion),
		config.Parsed(&versions.Data, "data-version", "the cabinets' data `VERSION`, such as 1.55.03 or 1.55-C"+suffix,
			wire.ParseVersion),
	}
}

func bindStandIn(options *daemon.StandInOptions) []config.Flag {
	return []config.Flag{
		config.Optional(&options.Enabled, "stand-in", "supply the delivery server and the setting host if the LAN "+
			"lacks them, so that a lone cabinet boots; it finds the cabinet's versions by itself"),
		config.List(&options.Children, "child", "with --stand-in, serve the silent cabinet at `ADDRESS`, which "+
			"scan prints; repeat it for several. With a wrong key that cabinet needs a restart", daemon.ParseHostAddr),
		config.Value(&options.Retake, "retake", "with --stand-in, take a role back when its owner has been silent "+
			"for 10 s. A cabinet that is only rebooting may then fail its check"),
		config.Value(&options.Settings.EventMode, "event-mode",
			"be in event mode, and as setting host put the children in it"),
		config.Int(&options.Settings.EventTracks, "event-tracks",
			"as setting host, give children `N` tracks a game in event mode, from 1 to 4", 1, wire.MaxEventTracks).
			WithDefault(setting.DefaultEventTracks),
	}
}

func bindMusicFile(path *string, usage string) config.Flag {
	return config.Path(path, "music-file", usage)
}

func bindJSONEvents(output *console.Options) config.Flag {
	return config.Value(&output.JSON, "json", "write events to stdout, and the log to stderr, as JSON lines")
}

func bindHistory(path *string) config.Flag {
	return config.Path(path, "history",
		"append each party, with its players and scores, to `FILE`; 'partylinkd history' reads it")
}

func bindRecord(path *string) config.Flag {
	return config.Path(path, "record",
		"write all that is exchanged with cabs to the pcapng `FILE`, for a bug report; it holds players' user ids")
}

// bindStatus also sets the version that the page shows.
func bindStatus(options *daemon.StatusOptions) config.Flag {
	options.Version = versionText()
	return config.Parsed(&options.Addr, "http",
		"serve a status page, /api/status, /api/events, /healthz and /metrics on `ADDR`; a bare port is on loopback",
		daemon.ParseStatusAddr)
}
