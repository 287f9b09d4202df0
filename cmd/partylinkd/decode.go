package main

import (
	"math"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/decode"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
)

func newDecodeCommand() *command {
	c := &command{
		Name:     "decode",
		Operands: "FILE|-|HEX",
		usage:    "turn a capture into a timeline, each party's outcome and findings",
		description: `FILE is a pcap or pcapng capture, a text file of WorldLink relay lines, or a frame in
hex; - is stdin. Without the key, encrypted frames are told apart by port and size.

Examples:
   partylinkd decode evening.pcapng --key-file key.toml
   partylinkd decode my-mod.pcap --check --summary
   partylinkd decode cabinet.pcapng --key-file key.toml --report
   tcpdump -i any -U -w - portrange 50100-50103 | partylinkd decode -
   partylinkd decode 14000000181910001b191000010000000baca8c0`,
	}
	options := decode.CommandOptions{RelayPort: worldlink.RelayPort, Version: versionText()}
	c.Flags = []config.Flag{
		bindKeyFile(&options.Key),
		bindHistory(&options.HistoryPath),
		bindMusicFile(&options.MusicFile, "show the titles in the music `FILE`"),
		config.Value(&options.SummaryOnly, "summary", "leave out the timeline"),
		config.Value(&options.Check, "check", "list violations and surprises, and exit 1 if there is any"),
		config.Value(&options.Report, "report", "write only a report on the game, which is safe to send in public"),
		config.Value(&c.output.JSON, "json", "write JSON lines: the events, the parties, and last a summary"),
		config.Value(&options.UserIDs, "show-user-ids", "show players' user ids, which identify their accounts"),
		config.Int(&options.RelayPort, "relay-port", "read TCP `PORT` as a WorldLink relay", 1, math.MaxUint16).
			WithDefault(options.RelayPort),
	}
	c.operands = &options.Operands
	c.run = bindOptions(&options, decode.RunCommand)
	return c
}
