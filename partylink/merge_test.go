package partylink_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"os"
	"testing"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

var addrs = [...]netip.Addr{netip.MustParseAddr("192.168.172.11"), netip.MustParseAddr("192.168.172.12")}

// vectorScores is how the vectors spell one member's scores.
type vectorScores struct {
	IPAddress                              uint32
	Count                                  int32
	IsActive                               bool
	Rankings                               [2]uint8
	IsValids, Miss, GameOvers              [2]bool
	Achieves, Combos, MissNums, FullCombos [2]int32
}

func (v vectorScores) score(seat int) wire.Score {
	return wire.Score{
		Achievement: wire.Achievement(v.Achieves[seat]), Combo: v.Combos[seat], MissCount: v.MissNums[seat],
		Miss: v.Miss[seat], GameOver: v.GameOvers[seat], FullCombo: wire.FullCombo(v.FullCombos[seat]),
	}
}

func (v vectorScores) report() wire.ClientPlayInfo {
	return wire.ClientPlayInfo{Addr: wire.AddrFromUint32(v.IPAddress), Count: v.Count, Seats: [2]wire.SeatReport{
		{Valid: v.IsValids[0], Score: v.score(0)}, {Valid: v.IsValids[1], Score: v.score(1)},
	}}
}

type vectorInfo struct {
	Member                     [2]vectorScores
	ChainHistory               [10]struct{ PacketNo, Chain int32 }
	Chain, ChainMiss, MaxChain int32
	CalcStatus                 wire.CalcStatus
	IsFullChain                bool
}

func (v vectorInfo) info() wire.PartyPlayInfo {
	info := wire.PartyPlayInfo{Chain: v.Chain, ChainMisses: v.ChainMiss, MaxChain: v.MaxChain,
		CalcStatus: v.CalcStatus, FullChain: v.IsFullChain}
	for i, m := range v.Member {
		info.Members[i] = wire.MemberScore{Addr: wire.AddrFromUint32(m.IPAddress), Active: m.IsActive,
			Seats: [2]wire.RankedScore{
				{Rank: m.Rankings[0], Score: m.score(0)}, {Rank: m.Rankings[1], Score: m.score(1)},
			}}
	}
	for i, link := range v.ChainHistory {
		info.History[i] = wire.ChainLink{Packet: link.PacketNo, Chain: link.Chain}
	}
	return info
}

func TestMergeVectors(t *testing.T) {
	var vectors []struct {
		Name    string
		Reports [2][]vectorScores
		Sent    []vectorInfo
	}
	text, err := os.ReadFile("../testdata/merge.json")
	if err == nil {
		err = json.Unmarshal(text, &vectors)
	}
	if err != nil || len(vectors) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors {
		var want []wire.PartyPlayInfo
		for _, sent := range v.Sent {
			want = append(want, sent.info())
		}
		// The order of arrival must not matter, so try either member first.
		for first := range 2 {
			var merge partylink.Merge
			var got []wire.PartyPlayInfo
			drain := func() {
				for merge.Round() {
					got = append(got, merge.Info())
				}
			}
			merge.Begin(addrs)
			for _, member := range []int{first, 1 - first} {
				for _, report := range v.Reports[member] {
					merge.Add(member, report.report())
					drain()
				}
				merge.Finish(member)
				drain()
			}
			if diff := cabtest.Diff(want, append(got, merge.Final())); diff != "" || !merge.Drained() {
				t.Errorf("%s, member %d first (-want +got):\n%s", v.Name, first, diff)
			}
		}
	}
}

func report(count, combo int32) wire.ClientPlayInfo {
	return wire.ClientPlayInfo{Count: count, Seats: [2]wire.SeatReport{{Valid: true, Combo: combo}}}
}

func TestMergeCarriesOnlyItsHistoryIntoTheNextSong(t *testing.T) {
	var merge partylink.Merge
	for range 2 {
		merge.Begin(addrs)
		merge.Add(0, report(1, 2))
		merge.Add(1, report(1, 3))
		merge.Round()
	}
	if got := merge.Info(); got.MaxChain != 5 ||
		got.History != [10]wire.ChainLink{{Packet: 1, Chain: 5}, {Packet: 2, Chain: 5}} {
		t.Errorf("got %+v", got)
	}
}

func TestMergeLimits(t *testing.T) {
	var merge partylink.Merge
	merge.Begin(addrs)
	for i := range int32(513) {
		if ok := merge.Add(0, report(i, math.MaxInt32)); ok != (i < 512) {
			t.Fatalf("report %d was taken: %t", i+1, ok)
		}
	}
	merge.Add(1, report(0, math.MaxInt32))
	if merge.Round(); merge.Info().Chain != math.MaxInt32 {
		t.Errorf("the chain overflowed to %d", merge.Info().Chain)
	}
}
