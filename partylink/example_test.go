package partylink_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// steadyPlayer is the least that a [partylink.Game] needs.
type steadyPlayer struct {
	name   string
	score  wire.Achievement
	length time.Duration
}

func (p steadyPlayer) Seats(partylink.Party) [2]wire.Seat {
	return [2]wire.Seat{{Entry: true, Name: p.name}, {Difficulty: wire.DifficultyNone}}
}

func (p steadyPlayer) Report(_ partylink.Party, clock time.Duration) partylink.Report {
	return partylink.Report{Scores: [2]wire.Score{{Achievement: p.score, Combo: 1}}, Last: clock >= p.length}
}

func (steadyPlayer) Delay(wire.ClientStateID) time.Duration { return 0 }
func (steadyPlayer) Observe(partylink.Party)                {}

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	lan, codec := memlan.New(1),
		wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
	alice := partylink.Config{Network: lan.MustAdd("192.168.172.11/24"), Codec: codec}
	bob := partylink.Config{Network: lan.MustAdd("192.168.172.12/24"), Codec: codec}

	// Bob listens for recruits.
	lobby, err := partylink.NewLobby(bob)
	if err != nil {
		log.Fatal(err)
	}
	go lobby.Run(ctx)

	// Alice opens a party, and plays in it.
	host, err := partylink.NewHost(alice)
	if err != nil {
		log.Fatal(err)
	}
	go host.Run(ctx)
	own, err := host.Open(partylink.Offer{Music: 11692})
	if err != nil {
		log.Fatal(err)
	}
	go partylink.NewClient(alice, own, steadyPlayer{"ＡＬＩＣＥ", 990_000, time.Second / 2}).Run(ctx)

	<-lobby.Changed()
	party, err := partylink.NewClient(bob, lobby.Recruits()[0],
		steadyPlayer{"ＢＯＢ", 1_005_000, time.Second / 2}).Run(ctx)
	if err != nil {
		log.Fatal(err)
	}
	for i, member := range party.Members {
		score := party.Scores.Members[i].Seats[0]
		fmt.Println(score.Rank, member.Seats[0].Name, score.Achievement)
	}
	// Output:
	// 2 ＡＬＩＣＥ 99.0000%
	// 1 ＢＯＢ 100.5000%
}
