package partylink_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestLobbyCatchUpReadsDelayedDatagrams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := memlan.New(1)
		host := network.MustAdd("10.0.0.1/24")
		delayed := lan.Wrap(network.MustAdd("10.0.0.2/24"), lan.Hooks{Filter: func(*lan.Packet) bool {
			time.Sleep(time.Second)
			return true
		}})
		codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1055000, Data: 1055003}}
		lobby := test.Must(partylink.NewLobby(partylink.Config{Network: delayed, Codec: codec}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go lobby.Run(ctx)

		port := test.Must(host.ListenPacket(wire.PartyPort))
		recruit := wire.RecruitInfo{Mecha: wire.BlankMechaInfo(), Music: 7, JoinNumber: 1}
		recruit.Mecha.Joined, recruit.Mecha.Addr, recruit.Mecha.Music = true, host.Prefix().Addr(), 7
		checkRecruitCount := func(m wire.Message, expected int) {
			port.Broadcast(test.Must(codec.Append(nil, m)))
			synctest.Wait()
			caughtUp := lobby.CatchUp(ctx)
			if count := len(lobby.Recruits()); !caughtUp || count != expected {
				t.Errorf("after %v: CatchUp %v with %d recruits, expected %d", m.Command(), caughtUp, count, expected)
			}
		}
		checkRecruitCount(&wire.StartRecruit{RecruitInfo: recruit}, 1)
		checkRecruitCount(&wire.FinishRecruit{RecruitInfo: recruit}, 0)

		cancel()
		synctest.Wait()
		if lobby.CatchUp(t.Context()) {
			t.Error("CatchUp returned true after Run ended")
		}
	})
}
