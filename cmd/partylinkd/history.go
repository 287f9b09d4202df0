package main

import (
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/console/summary"
)

func newHistoryCommand() *command {
	c := &command{
		Name:     "history",
		Operands: "FILE|-...",
		usage:    "list the parties of histories, the standings, each player's best and what went wrong",
		description: `FILE is what --history has written on cab, bridge, hub or decode; - is stdin.
A party that several files have counts once.

Examples:
   partylinkd history history.jsonl --since today
   partylinkd history east.jsonl west.jsonl
   partylinkd history history.jsonl --player ALICE --music-file songs.csv
   partylinkd history history.jsonl --csv > results.csv`,
	}
	var options summary.CommandOptions
	parseSince := func(value string) (time.Time, error) { return summary.ParseSince(value, time.Now()) }
	c.Flags = []config.Flag{
		config.Parsed(&options.Filter.Since, "since", "only parties from `TIME` on, such as 2026-03-14, today, 7d or 3h",
			parseSince),
		config.Value(&options.Filter.Player, "player", "only parties of the player `NAME`, with opponents and trends"),
		config.Value(&options.Filter.Music, "music", "only parties of a `SONG`: its id, or a part of its title"),
		bindMusicFile(&options.MusicFile, "take the titles of songs from `FILE`, as 'partylinkd songs' writes it"),
		config.Value(&c.output.JSON, "json", "write one JSON object with the parties, standings, bests and failures"),
		config.Value(&options.CSV, "csv", "write CSV, with a row for each player of each party"),
	}
	c.Alternatives = [][]string{{"json", "csv"}}
	c.operands = &options.Operands
	c.run = bindOptions(&options, summary.RunCommand)
	return c
}
