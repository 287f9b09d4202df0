package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/partylinkd/partylinkd/internal/config"
	"github.com/partylinkd/partylinkd/internal/config/tomlfile"
	"github.com/partylinkd/partylinkd/internal/daemon"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func newCabCommand() *command {
	c := &command{
		Name:  "cab",
		usage: "run a virtual cab beside a real one",
		description: `The cab listens for 4 to 6 s, then joins or hosts one party after another. By default it
follows its partner: the same difficulty, a score close behind, and the same end.

Examples:
   partylinkd cab --lan eth1 --key-file key.toml --role join
   partylinkd cab --lan 192.168.172.50/24 --plain --role host --music 11692 --songs 3
   partylinkd cab --lan eth1 --key-file key.toml --role idle --stand-in --child 192.168.172.11
   partylinkd cab --lan eth1 --key-file key.toml --role join --history runs.jsonl --replay runs.jsonl
   partylinkd cab --worldlink http://hub.example:20100 --role join --partner ALICE`,
	}
	options := daemon.CabOptions{JoinAfter: cab.DefaultJoinAfter, Players: daemon.PlayerOptions{First: cab.Bot{Seed: 1}}}
	c.Flags = slices.Concat([]config.Flag{
		config.Parsed(&options.LAN, "lan", lanUsage, lan.ParseSpec),
		bindKeyFile(&options.Framing),
		bindPlain(&options.Framing),
		bindWorldLink(&options.WorldLink, "play on the WorldLink server whose lobby is at `URL`, and not on a LAN"),
		config.Value(&options.Role, "role", "the cab's `ROLE` in Party: join, host or idle"),
		config.Int(&options.Music, "music", "host the song with id `N`; as a guest, join only that song",
			1, math.MaxInt32),
		bindMusicFile(&options.MusicFile,
			"a `FILE` of the songs that the cabinet has, for their titles and to check --music"),
		config.Int(&options.Songs, "songs", "exit after `N` finished songs", 0, math.MaxInt32),
		config.Value(&options.SongLength, "song-length", "play for this `TIME`").
			WithDefault("until the partner finishes, at most 5m"),
		config.Value(&options.JoinAfter, "join-after", "leave a recruit to people for this `TIME`").
			WithDefault(options.JoinAfter),
		config.Value(&options.Partner, "partner", "join only the player with this `NAME`, or any").
			WithDefault("any, on a LAN"),
	}, bindPlayers(&options.Players), bindVersions(&options.Versions), []config.Flag{
		config.Value(&options.Setting, "setting", "take part in Setting in this `ROLE`: host or child"),
		config.Value(&options.Delivery, "delivery", "take part in DeliveryChecker in this `ROLE`: server or client"),
		config.Parsed(&options.AdvertiseWait, "advertise",
			"take part in Advertise rounds, and lead one after each `WAIT`, such as 30s", parseWait),
	}, bindStandIn(&options.StandIn), []config.Flag{
		bindJSONEvents(&c.output), bindHistory(&options.HistoryFile), bindRecord(&options.RecordFile),
		bindStatus(&options.Status),
	})
	c.Alternatives = worldLinkAlternatives
	c.run = bindOptions(&options, daemon.RunCab)
	return c
}

func bindPlayers(options *daemon.PlayerOptions) []config.Flag {
	first := &options.First
	return []config.Flag{
		config.Parsed(&first.Name, "name", "the first player's `NAME`, of up to 8 characters", parseName).
			WithDefault(cab.DefaultName),
		config.Parsed(&options.SecondName, "name2", "seat a second player with this `NAME`", parseName),
		config.Int(&options.Seats, "seats", "seat `N` players, 1 or 2", 1, 2).WithDefault("1, or 2 with --name2"),
		config.Int(&first.Rating, "rating", "the `RATING` that the players show", 0, cab.MaxRating),
		config.Parsed(&first.Skill, "skill", "the players' `SKILL`, above 0 and up to 1, which never misses",
			parseSkill).WithDefault(cab.DefaultSkill),
		config.Value(&first.Seed, "seed", "the same `NUMBER` gives the same play").WithDefault(first.Seed),
		config.Value(&first.Target, "target",
			"end at this `SCORE`, such as 99.5, or this far from the partner's, such as +0.2 or -1"),
		config.Parsed(&first.Difficulty, "difficulty",
			"play the chart `LEVEL`: basic, advanced, expert, master, or remaster where the partner does",
			parseDifficulty).WithDefault("the partner's"),
		config.Path(&options.ReplayFile, "replay",
			"play back the partner's best run on the chart, from the history in `FILE`"),
		config.Value(&options.ReplayPlayer, "replay-player",
			"with --replay, the runs of the player `NAME`, or any for the best of all").WithDefault("the partner"),
	}
}

func parseName(text string) (string, error) { return text, cab.Bot{Name: text}.Validate() }

func parseSkill(text string) (float64, error) {
	skill, err := strconv.ParseFloat(text, 64)
	if err != nil || !(skill > 0 && skill <= 1) {
		return 0, fmt.Errorf("%q is not a number above 0 and up to 1", text)
	}
	return skill, nil
}

func parseDifficulty(name string) (*wire.Difficulty, error) {
	plain := strings.NewReplacer(":", "", "-", "", " ", "").Replace
	for d := wire.DifficultyBasic; d <= wire.DifficultyReMaster; d++ {
		if strings.EqualFold(plain(name), plain(d.String())) {
			return &d, nil
		}
	}
	return nil, fmt.Errorf("%q is not one of basic, advanced, expert, master, remaster", name)
}

// parseWait also takes a bare number of seconds, which is how a cabinet counts.
func parseWait(text string) (time.Duration, error) {
	wait, err := tomlfile.ParseText[time.Duration](text)
	if err != nil {
		wait, err = tomlfile.ParseText[time.Duration](text + "s")
	}
	if err != nil || wait <= 0 {
		return 0, fmt.Errorf("%q is not a time such as 30s", text)
	}
	return wait, nil
}
