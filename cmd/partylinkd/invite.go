package main

import (
	"context"
	"slices"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/internal/setup"
)

func newInviteCommand() *command {
	c := &command{
		Name:  "invite",
		usage: "print one line with which another site joins your group",
		description: `The line holds the secret and the addresses at which to reach the group. A friend pastes it
into 'partylinkd setup', or saves it for 'partylinkd bridge --invite-file'. It is as secret as
the secret: whoever has it can join, so send it privately.

--config takes a bridge's file. If that has no via and no peer, the invite has the public
addresses at which the bridge listens.

Examples:
   partylinkd invite --config bridge.toml
   partylinkd invite --secret-file link.secret --via http://hub.example:20100
   partylinkd invite --secret-file link.secret --peer arcade.example > friends.invite`,
	}
	var options daemon.LinkOptions
	isUnused := func(flag config.Flag) bool { return flag.Name == "site-name" }
	c.Flags = append(slices.DeleteFunc(bindLink(&options), isUnused), config.FileFlag())
	c.Alternatives = [][]string{secretAlternatives}
	bridge := newBridgeCommand(new(daemon.BridgeOptions))
	bridge.addCommonFlags()
	for _, flag := range bridge.Flags {
		if !slices.ContainsFunc(c.Flags, func(used config.Flag) bool { return used.Name == flag.Name }) {
			c.IgnoredKeys = append(c.IgnoredKeys, flag.Name)
		}
	}
	c.run = func(ctx context.Context, out *console.Console) error {
		hideFromOthers(out.Stdout)
		return setup.PrintInvite(ctx, out, options)
	}
	return c
}
