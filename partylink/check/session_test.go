package check_test

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

var (
	hostAddr, guestAddr = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	versions            = wire.Versions{ROM: 1_055_000, Data: 1_055_003}
)

// A flaw returns what a faulty peer sends in place of a message.
type flaw func(wire.Message) []wire.Message

// on makes a flaw that alters the messages of one type, and may send others after them.
func on[M wire.Message](alter func(M) []wire.Message) flaw {
	return func(message wire.Message) []wire.Message {
		if m, ok := message.(M); ok {
			return alter(m)
		}
		return []wire.Message{message}
	}
}

func altering[M wire.Message](alter func(M)) flaw {
	return on(func(m M) []wire.Message {
		alter(m)
		return []wire.Message{m}
	})
}

func dropping[M wire.Message]() flaw { return on(func(M) []wire.Message { return nil }) }

// after makes a peer follow each message that matches with another.
func after[M wire.Message](matches func(M) bool, extra wire.Message) flaw {
	return on(func(m M) []wire.Message {
		if matches(m) {
			return []wire.Message{m, extra}
		}
		return []wire.Message{m}
	})
}

type peer struct {
	flaw   flaw
	faults fault.Faults
	config cab.Config
}

// playSong has two cabs try one song, and returns the frames of their first session.
func playSong(t *testing.T, host, guest peer) (frames []check.Frame) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var cabs sync.WaitGroup
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		network := memlan.New(1)
		host.config.Role, guest.config.Role = cab.Host, cab.Join
		for addr, p := range map[netip.Addr]peer{hostAddr: host, guestAddr: guest} {
			p.config.Framing, p.config.Versions, p.config.Music = wire.Plain(), versions, 834
			p.config.Songs, p.config.SongLength, p.config.JoinAfter = 1, 12*time.Second, -1
			c, sessions := test.Must(fault.NewCab(p.config)), 0
			c.SetFaults(p.faults)
			write := func(data []byte, first bool) (out []byte, err error) {
				mu.Lock()
				defer mu.Unlock()
				for sealed := range wire.Split(data) {
					opened := test.Must(wire.Plain().Open(nil, sealed))
					sent := []wire.Message{test.Must(opened.Decode(wire.LayoutUnknown))}
					if p.flaw != nil {
						sent = p.flaw(sent[0])
					}
					for _, m := range sent {
						frame := test.Must(wire.NewFrame(versions, m))
						if out = test.Must(wire.Plain().Seal(out, frame)); first {
							frames = append(frames,
								check.Frame{Frame: frame, At: time.Now(), From: addr, Number: int64(len(frames) + 1)})
						}
					}
				}
				return out, nil
			}
			hooks := lan.Hooks{Conn: func(net.Conn, bool) lan.ConnHooks {
				sessions++
				first := sessions == 1
				return lan.ConnHooks{Write: func(data []byte) ([]byte, error) { return write(data, first) }}
			}}
			wrapped := lan.Wrap(network.MustAdd(addr.String()+"/24"), hooks)
			cabs.Go(func() { c.Run(ctx, wrapped) })
		}
		cabs.Wait()
	})
	return frames
}

// judge checks a session, but for the frames from index gap[0] up to gap[1].
func judge(frames []check.Frame, gap [2]int) (findings []check.Finding) {
	s := check.NewSession(frames[0].At, hostAddr, guestAddr, func(f check.Finding) { findings = append(findings, f) })
	for i, f := range frames {
		switch {
		case i >= gap[0] && i < gap[1]:
			s.Gap()
		case f.From == hostAddr:
			s.FromHost(f)
		default:
			s.FromGuest(f)
		}
	}
	s.End(frames[len(frames)-1].At)
	return findings
}

func TestHealthyPartiesPassWhateverIsMissedOfThem(t *testing.T) {
	clumsy := cab.Config{Players: []cab.Player{cab.Bot{Name: "A", Skill: 0.3}, cab.Bot{Name: "B", Skill: 0.9}}}
	for name, peers := range map[string][2]peer{
		"plain":                 {},
		"old layout":            {{config: cab.Config{Layout: wire.LayoutOld}}, {}},
		"four seats and misses": {{config: clumsy}, {config: clumsy}},
		"late reports": {
			{faults: fault.Faults{SkipEvery: 3}, config: clumsy}, {faults: fault.Faults{SkipEvery: 2}},
		},
		"the guest leaves": {{}, {faults: fault.Faults{LeaveAt: 2 * time.Second}}},
		"the host leaves":  {{faults: fault.Faults{LeaveAt: 2 * time.Second}}, {}},
		"a refusal":        {{}, {faults: fault.Faults{WrongMusic: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			frames := playSong(t, peers[0], peers[1])
			for start := range frames {
				for _, length := range []int{0, 1, 9} {
					if found := judge(frames, [2]int{start, start + length}); len(found) > 0 {
						t.Fatalf("without %d frames after the first %d: %v", length, start, found)
					}
					if start > 40 && start < len(frames)-30 {
						break // the song is all alike
					}
				}
			}
		})
	}
}

func TestEachRuleCatchesAFaultyPeer(t *testing.T) {
	order := func(state wire.ClientStateID) wire.Message { return &wire.StartClientState{State: state} }
	orders := func(state wire.ClientStateID) func(*wire.StartClientState) bool {
		return func(m *wire.StartClientState) bool { return m.State == state }
	}
	enters := func(state wire.ClientStateID) func(*wire.ClientState) bool {
		return func(m *wire.ClientState) bool { return m.State == state }
	}
	inMidSong := func(alter func(*wire.PartyPlayInfo)) flaw {
		return altering(func(m *wire.PartyPlayInfo) {
			if m.MaxChain > 10 {
				alter(m)
			}
		})
	}
	always := func(*wire.StartPlay) bool { return true }
	for _, tc := range []struct {
		rule        check.Rule
		detail      string
		host, guest flaw
	}{
		{check.EarlyOrder, "AllBeginPlay is ordered",
			after(orders(wire.StateToReady), order(wire.StateAllBeginPlay)), nil},
		{check.EarlyOrder, "Sync is ordered", after(orders(wire.StateAllBeginPlay), &wire.StartPlay{}), nil},
		{check.EarlyOrder, "News is ordered", after(always, order(wire.StateNews)), nil},
		{check.EarlyOrder, "Result is ordered", after(orders(wire.StateNews), order(wire.StateResult)), nil},
		{check.RanAhead, "Ready is reported while the host waits for BeginPlay", nil,
			after(enters(wire.StateBeginPlay), &wire.ClientState{State: wire.StateReady})},
		{check.RanAhead, "Joined is reported", nil, after(enters(wire.StateRequest),
			&wire.ClientState{State: wire.StateJoined})},
		{check.SurplusMeasure, "", nil,
			on(func(m *wire.ResponseMeasure) []wire.Message { return []wire.Message{m, m} })},
		{check.MissedHeartbeat, "for 6", dropping[*wire.HeartBeatRequest](), nil},
		{check.MissedHeartbeat, "for 6", nil, dropping[*wire.HeartBeatRequest]()},
		{check.NotInRoster, "no joined member", altering(func(m *wire.PartyMemberInfo) {
			m.Members[1].Addr = guestAddr.Next()
		}), nil},
		{check.NotInRoster, "no joined member",
			altering(func(m *wire.PartyMemberInfo) { m.Members[1].Joined = false }), nil},
		{check.NotInRoster, "both members",
			altering(func(m *wire.PartyMemberInfo) { m.Members[0].Addr = guestAddr }), nil},
		{check.WrongMerge, "ranks", inMidSong(func(m *wire.PartyPlayInfo) { m.Members[0].Seats[1].Rank = 1 }), nil},
		{check.WrongMerge, "a chain of", inMidSong(func(m *wire.PartyPlayInfo) { m.Chain += 100 }), nil},
		{check.WrongMerge, "a chain of", inMidSong(func(m *wire.PartyPlayInfo) { m.MaxChain++ }), nil},
		{check.WrongMerge, "not reported", inMidSong(func(m *wire.PartyPlayInfo) {
			m.Members[1].Seats[0].MissCount += 50
		}), nil},
		{check.WrongMerge, "guest's address",
			inMidSong(func(m *wire.PartyPlayInfo) { m.Members[1].Addr = hostAddr }), nil},
		{check.WrongMerge, "full chain", altering(func(m *wire.PartyPlayInfo) {
			m.FullChain = m.FullChain != (m.CalcStatus == wire.CalcFinal)
		}), nil},
		{check.WrongMerge, "no final", altering(func(m *wire.PartyPlayInfo) {
			m.CalcStatus, m.FullChain = wire.CalcRunning, false
		}), nil},
		{check.Command, "a guest does not send", nil, after(enters(wire.StateJoined), &wire.CancelJoin{})},
		{check.Command, "a host does not send", after(always, &wire.ResponseMeasure{}), nil},
		{check.Sequence, "does not order Play", after(always, order(wire.StatePlay)), nil},
		{check.Sequence, "no PartyMemberInfo", dropping[*wire.PartyMemberInfo](), nil},
		{check.Sequence, "sent in Joined", nil, after(enters(wire.StateJoined), &wire.ClientPlayInfo{Addr: guestAddr})},
		{check.Sequence, "Joined is reported after Play", nil,
			after(enters(wire.StatePlay), &wire.ClientState{State: wire.StateJoined})},
	} {
		t.Run(string(tc.rule)+" "+tc.detail, func(t *testing.T) {
			frames, culprit := playSong(t, peer{flaw: tc.host}, peer{flaw: tc.guest}), hostAddr
			if tc.guest != nil {
				culprit = guestAddr
			}
			found := judge(frames, [2]int{})
			if len(found) == 0 || found[0].Rule != tc.rule || found[0].From != culprit ||
				!strings.Contains(found[0].Detail, tc.detail) {
				t.Fatalf("found %v", found)
			}
			if f := found[0]; f.Rule != check.MissedHeartbeat && frames[f.Frame-1].Command != f.Command {
				t.Errorf("%v names a frame of %v", f, frames[f.Frame-1].Command)
			}
		})
	}
}

func TestARosterInTheNewLayoutForAnOldGuest(t *testing.T) {
	host := peer{config: cab.Config{Layout: wire.LayoutOld},
		flaw: altering(func(m *wire.PartyMemberInfo) { m.Layout = wire.LayoutNew })}
	if found := judge(playSong(t, host, peer{}), [2]int{}); len(found) == 0 || found[0].Rule != check.WrongLayout {
		t.Errorf("found %v", found)
	}
}

// A bridge passes on only the newest scores of a backlog, and a cabinet with a full queue loses reports.
func TestScoresMayPassOverRounds(t *testing.T) {
	frames, seen := playSong(t, peer{}, peer{}), 0
	thinned := slices.DeleteFunc(frames, func(f check.Frame) bool {
		if f.Command != wire.CmdPartyPlayInfo {
			return false
		}
		seen++
		return seen > 5 && seen < 45
	})
	if found := judge(thinned, [2]int{}); len(found) > 0 {
		t.Errorf("found %v", found)
	}
}

func TestAHostThatDropsTheLastReport(t *testing.T) {
	frames := playSong(t, peer{}, peer{})
	at := slices.IndexFunc(frames,
		func(f check.Frame) bool { return strings.HasPrefix(string(f.Body), `{"State":13}`) })
	better := &wire.ClientPlayInfo{Addr: guestAddr, Count: 49, Seats: [2]wire.SeatReport{{Valid: true}}}
	better.Seats[0].Achievement = wire.MaxUtageAchievement
	extra := check.Frame{Frame: test.Must(wire.NewFrame(versions, better)), At: frames[at].At, From: guestAddr}
	found := judge(slices.Insert(frames, at, extra), [2]int{})
	if len(found) != 1 || !strings.Contains(found[0].Detail, "its last report has 202") {
		t.Errorf("found %v", found)
	}
}
