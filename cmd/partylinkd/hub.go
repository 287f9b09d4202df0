package main

import (
	"fmt"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
)

func newHubCommand() *command {
	c := &command{
		Name:  "hub",
		usage: "run a WorldLink server: a lobby and a relay for games with the mod",
		description: "Players set the mod's lobby URL to http://HOST:20100, or to http://HOST:20100/r/NAME for an\n" +
			"unlisted lobby. That URL also shows the rooms in a browser. Examples:\n\n" +
			"   partylinkd hub\n" +
			"   partylinkd hub --http 8082 --ban-file bans.txt\n" +
			"   partylinkd hub --rendezvous :20102\n" +
			"   partylinkd hub --lobby 127.0.0.1:8080 --trusted-proxy 127.0.0.1   # behind an HTTPS proxy",
	}
	options := daemon.HubOptions{
		Lobby: fmt.Sprintf(":%d", worldlink.LobbyPort), Relay: fmt.Sprintf(":%d", worldlink.RelayPort),
		DrainTimeout: 5 * time.Minute,
	}
	// The fallback variables are those of worldlinkd and NyanLink.
	c.Flags = []config.Flag{
		config.Parsed(&options.Lobby, "lobby", "serve the lobby (HTTP) on `ADDR`, or else on $LOBBY_PORT",
			daemon.ParseHubAddr).WithDefault(options.Lobby).WithFallback("LOBBY_PORT"),
		config.Parsed(&options.Relay, "relay", "serve the relay (TCP) on `ADDR`, or else on $RELAY_PORT",
			daemon.ParseHubAddr).WithDefault(options.Relay).WithFallback("RELAY_PORT"),
		config.Parsed(&options.Rendezvous, "rendezvous",
			"let bridges that use --via meet on `ADDR` (UDP), such as :20102; off if left out", daemon.ParseHubAddr),
		config.Parsed(&options.Advertise, "relay-host", "tell games that the relay is at `HOST[:PORT]`",
			daemon.ParseRelayHost).WithDefault("$HOST_OVERRIDE, or the lobby's own host and the port of --relay").
			WithFallback("HOST_OVERRIDE"),
		config.List(&options.TrustedProxies, "trusted-proxy",
			"trust X-Forwarded-For and PROXY lines only from a proxy at `ADDRESS|CIDR`, such as 127.0.0.1",
			hub.ParseNetwork),
		config.Path(&options.BanFile, "ban-file",
			"keep out the addresses and networks in `FILE`, one to a line; changes take hold by themselves"),
		config.Value(&options.DrainTimeout, "drain", "when told to stop, wait up to `DURATION` for the songs under way").
			WithDefault(options.DrainTimeout),
		config.Value(&options.NoRateLimits, "no-rate-limits",
			"lift the limits on rates and on single addresses, for load tests"),
		bindHistory(&options.HistoryFile),
		bindMusicFile(&options.MusicFile,
			"show the titles of songs, from the table in `FILE` that 'partylinkd songs' prints"),
		bindStatus(&options.Status),
	}
	c.run = bindOptions(&options, daemon.RunHub)
	return c
}
