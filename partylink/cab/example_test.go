package cab_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// Two cabs play one song. Beside a real cabinet, the network comes from
// lan.Open and the framing from its key file.
func Example() {
	lan := memlan.New(1)
	host, err := cab.New(cab.Config{
		Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003},
		Role: cab.Host, Music: 11692, Songs: 1, SongLength: time.Second,
		Players: []cab.Player{cab.Bot{Name: "ALICE", Skill: 1}},
	})
	if err != nil {
		log.Fatal(err)
	}
	go host.Run(context.Background(), lan.MustAdd("192.168.172.11/24"))

	// The guest learns the versions, and follows its partner.
	guest, err := cab.New(cab.Config{Framing: wire.Plain(), Role: cab.Join, Songs: 1, JoinAfter: -1})
	if err != nil {
		log.Fatal(err)
	}
	if err := guest.Run(context.Background(), lan.MustAdd("192.168.172.12/24")); err != nil {
		log.Fatal(err)
	}
	for _, player := range cab.ResultOf(&guest.Status().Last.Party).Players {
		fmt.Println(player.Rank, player.Name)
	}
	// Output:
	// 1 ALICE
	// 2 VIRTUAL
}

// A Replay learns from a history, and from each party of its own cab.
func ExampleReplay() {
	run := []wire.Score{{Achievement: 400_000, Combo: 3}, {Achievement: 987_654, Combo: 2}}
	alice := record.Player{
		Name: "ALICE", Difficulty: wire.DifficultyMaster, Achievement: 987_654,
		Reports: record.ReportsOf(run),
	}
	var replay cab.Replay // as one of cab.Config's Players, with its Add as OnParty
	replay.Add(record.Party{Music: 11692, Final: true, Members: []record.Member{{Players: []record.Player{alice}}}})

	moment := cab.Moment{Music: 11692, Difficulty: wire.DifficultyMaster, Notes: 10, First: true}
	for range run {
		moment.Clock += wire.ReportInterval
		fmt.Println(replay.Play(moment).Achievement)
		moment.First = false
	}
	// Output:
	// 40.0000%
	// 98.7654%
}
