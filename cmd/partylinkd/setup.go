package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/invite"
	"github.com/partylinkd/partylinkd/internal/setup"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func newSetupCommand() *command {
	c := &command{
		Name:  "setup",
		usage: "find your cabinet, ask a few questions, and start playing",
		description: `Setup scans, asks what it cannot find out, writes a config, and offers to start it: a virtual
partner for practice, or a bridge to friends. Each flag answers one question. It replaces no
file and changes no network setting unasked, and contacts no server that you have not named.
On Linux, run it as root to find a cabinet that is silent or in another subnet.

Examples:
   sudo partylinkd setup
   partylinkd setup --yes --key-file key.toml --invite-file friends.invite --site-name "North arcade"
   partylinkd setup --yes --key-file key.toml --via http://hub.example:20100
   partylinkd setup --yes --plain --practice --child 192.168.172.11`,
	}
	options := setup.Options{Program: os.Args[0], ScanDuration: 10 * time.Second}
	c.Flags = []config.Flag{
		config.Parsed(&options.LAN, "lan", lanUsage, lan.ParseSpec),
		config.Value(&options.ScanDuration, "for", "scan for this `DURATION`").WithDefault(options.ScanDuration),
		config.Optional(&options.ConfigureNetwork, "configure-network",
			"run the commands that this machine needs to reach the cabinets, such as adding an address"),
		bindKeyFile(&options.Framing),
		bindPlain(&options.Framing),
		config.List(&options.Children, "child", "let the cabinet at `ADDRESS` boot, which hangs at its network "+
			"check. With a wrong key it needs a restart", daemon.ParseHostAddr),
		config.Value(&options.Practice, "practice", "play with a virtual partner, and not with friends"),
		config.Parsed(&options.SiteName, "site-name", "the `NAME` that friends see for this site",
			func(name string) (string, error) { return strings.TrimSpace(name), nil }).WithDefault("the host name"),
		config.Path(&options.InviteFile, "invite-file", "join the group whose invite is in `FILE`"),
		config.Value(&options.MakeInvite, "make-invite", "start a group, and make its invite"),
		config.List(&options.Via, "via", "start a group that meets at a hub: its `URL`, or its UDP HOST[:PORT]",
			func(address string) (string, error) { return address, invite.ValidateVia(address) }),
		config.Optional(&options.ForwardPort, "forward-port",
			"start a group that dials this site, and ask the router to forward the port"),
		config.List(&options.PublicAddresses, "public-address",
			"start a group that dials this site at `HOST[:PORT]`, which leads to its UDP port 50200",
			func(address string) (string, error) { return address, invite.ValidatePeer(address) }),
		config.Path(&options.Output, "output", "write the config to `FILE`, and its secrets beside it").
			WithDefault("bridge.toml or cab.toml in the user's configuration directory"),
		config.Value(&options.Overwrite, "overwrite", "replace the files of an earlier setup"),
		config.Value(&options.Yes, "yes", "take the default for each question, write the config and exit"),
		config.FileFlag(),
	}
	c.Alternatives = [][]string{framingAlternatives}
	c.run = func(ctx context.Context, out *console.Console) error {
		options.Start = func(ctx context.Context, args []string) error {
			origins, err := dispatch(ctx, args, &console.Console{Stdin: out.Stdin, Stdout: out.Stdout, Stderr: out.Stderr})
			if err != nil {
				return errors.New(origins.Explain(err))
			}
			return nil
		}
		return setup.Run(ctx, out, options)
	}
	return c
}
