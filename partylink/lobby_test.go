package partylink_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

func withLobby(t *testing.T, body func(*testing.T, *cabtest.LAN, *partylink.Lobby)) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		lobby := test.Must(partylink.NewLobby(partylink.Config{Network: lan.Node(), Codec: lan.Codec()}))
		test.Run(t, lobby.Run)
		body(t, lan, lobby)
	})
}

func recruitOf(addr netip.Addr, ticks wire.Ticks) wire.RecruitInfo {
	return wire.RecruitInfo{Mecha: wire.MechaInfo{Addr: addr}, StartTicks: ticks}
}

func expectRecruits(t *testing.T, lobby *partylink.Lobby, want int) []partylink.Recruit {
	t.Helper()
	synctest.Wait()
	got := lobby.Recruits()
	if len(got) != want {
		t.Fatalf("the lobby has %d recruits; want %d", len(got), want)
	}
	return got
}

func TestRecruitsEndAndExpireOneByOne(t *testing.T) {
	withLobby(t, func(t *testing.T, lan *cabtest.LAN, lobby *partylink.Lobby) {
		a, b, start := lan.Node().Port(wire.PartyPort), lan.Node().Port(wire.PartyPort), time.Now()
		same := recruitOf(netip.MustParseAddr("10.0.0.1"), 1) // as two games on PCs
		a.Broadcast(&wire.StartRecruit{RecruitInfo: same})
		b.Broadcast(&wire.StartRecruit{RecruitInfo: same})
		b.Broadcast(&wire.StartRecruit{RecruitInfo: recruitOf(addrs[0], 1)}) // our own address
		time.Sleep(partylink.RecruitLifetime - 1)
		b.Broadcast(&wire.StartRecruit{RecruitInfo: same})
		expectRecruits(t, lobby, 2)
		time.Sleep(time.Nanosecond)
		if got := expectRecruits(t, lobby, 1)[0]; !got.FirstHeard.Equal(start) || got.LastHeard.Equal(start) {
			t.Errorf("got %+v", got)
		}
		a.Broadcast(&wire.FinishRecruit{RecruitInfo: same})
		b.Broadcast(&wire.FinishRecruit{RecruitInfo: recruitOf(same.Mecha.Addr, 2)})
		expectRecruits(t, lobby, 1)
		b.Broadcast(&wire.FinishRecruit{RecruitInfo: same})
		expectRecruits(t, lobby, 0)
	})
}

func TestFloodsOfRecruitsAreBounded(t *testing.T) {
	withLobby(t, func(t *testing.T, lan *cabtest.LAN, lobby *partylink.Lobby) {
		flood := func(n int) {
			port := lan.Node().Port(wire.PartyPort)
			for i := range n {
				port.Send(addrs[0], &wire.StartRecruit{RecruitInfo: recruitOf(wire.AddrFromUint32(uint32(i+1)), 1)})
			}
			time.Sleep(time.Millisecond)
		}
		flood(1)
		flood(200)
		if got := expectRecruits(t, lobby, 1+16); got[0].Source != addrs[1] {
			t.Error("the flood pushed out another cab's recruit")
		}
		for range 64 {
			flood(16)
		}
		expectRecruits(t, lobby, 1024)
	})
}

func TestABadDatagramCostsOnlyItself(t *testing.T) {
	onLAN(t, func(t *testing.T, lan *cabtest.LAN) {
		config := partylink.Config{Network: lan.Node(), Codec: lan.Codec(), Drops: drops.New(zerolog.Nop())}
		lobby := test.Must(partylink.NewLobby(config))
		test.Run(t, lobby.Run)
		conn := test.Must(lan.Node().ListenPacket(wire.PartyPort))
		good := test.Must(lan.Codec().Append(nil, &wire.StartRecruit{RecruitInfo: recruitOf(addrs[1], 1)}))
		malformed := test.Must(lan.Codec().Framing.Seal(nil,
			wire.Frame{Versions: lan.Codec().Versions, Command: wire.CmdStartRecruit}))
		for _, datagram := range [][]byte{nil, {1, 2, 3, 4, 5}, good[:99], append(append(malformed, good...), 36)} {
			conn.Broadcast(datagram)
		}
		expectRecruits(t, lobby, 1)
		if diff := cabtest.Diff(map[string]uint64{"truncated_frame": 3, "bad_frame_size": 1, "malformed_body": 1},
			config.Drops.Counts()); diff != "" {
			t.Error(diff)
		}
	})
}

// A game on a PC announces a cabinet's address, and its firewall keeps us out.
func TestACabIsNotDialedForAnothersRecruit(t *testing.T) {
	withLobby(t, func(t *testing.T, lan *cabtest.LAN, lobby *partylink.Lobby) {
		cabinet, pc := lan.Node(), lan.Node()
		cabinet.Door(wire.PartyPort)
		recruit := recruitOf(cabinet.Addr(), 1)
		port := cabinet.Port(wire.PartyPort)
		port.Broadcast(&wire.StartRecruit{RecruitInfo: recruit})
		port.Broadcast(&wire.FinishRecruit{RecruitInfo: recruit}) // its song begins
		pc.Port(wire.PartyPort).Broadcast(&wire.StartRecruit{RecruitInfo: recruit})

		config := partylink.Config{Network: lan.Node(), Codec: lan.Codec()}
		client := startClient(t, config, expectRecruits(t, lobby, 1)[0])
		if err := client.wait(); client.party.State != wire.StateConnect {
			t.Errorf("it got as far as %v: %v", client.party.State, err)
		}
	})
}
