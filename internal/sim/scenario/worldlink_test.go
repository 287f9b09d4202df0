package scenario_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/hub"
	"github.com/partylinkd/partylinkd/internal/sim/scenario"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/worldlink"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// An internet has a server at 10.0.0.1, 10 ms from the machine that runs the cabs.
type internet struct {
	*memlan.LAN
	server, client *memlan.Node
}

func newInternet() internet {
	l := memlan.New(1)
	l.SetFaults(memlan.Faults{Delay: 10 * time.Millisecond})
	return internet{l, l.MustAdd("10.0.0.1/24"), l.MustAdd("10.0.0.2/24")}
}

// startHub has the hooks on the connections of its relay.
func (n internet) startHub(t *testing.T, hooks lan.Hooks) (stop func()) {
	lobby := test.Must(n.server.Listen(worldlink.LobbyPort))
	relay := test.Must(lan.Wrap(n.server, hooks).Listen(worldlink.RelayPort))
	return test.Run(t, hub.New(hub.Config{Lobby: lobby, Relay: relay}).Run)
}

func (n internet) run(t *testing.T, url string, s *scenario.Scenario) (*scenario.Report, error) {
	return scenario.Run(t.Context(), s, scenario.Options{
		Progress: io.Discard, WorldLink: test.Must(worldlink.ParseURL(url)),
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			return n.client.Dial(ctx, netip.MustParseAddrPort(address))
		},
	})
}

func pairs(cabs int) *scenario.Scenario { return test.Must(scenario.Pairs(cabs, 20*time.Second, 1)) }

// 40 cabs open more rooms than one address may have in one lobby.
func TestWorldLinkReportsSongsAndDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet()
		n.startHub(t, lan.Hooks{})
		report := test.Must(n.run(t, "10.0.0.1", pairs(40)))
		if !report.OK || report.PartiesFinished != 20 || len(report.Findings) > 0 {
			t.Errorf("%d parties finished; %v; %v", report.PartiesFinished, report.Findings, report.Expectations)
		}
		if d := report.Delay; d == nil || d.Reports < 20*80 || d.Median != 20 || d.Worst != 20 {
			t.Errorf("the delay is %+v, want 20 ms for each of 1,600 reports", d)
		}
	})
}

// Below a named lobby there are no others, as on a server that has none.
func TestWorldLinkRunsInOneLobbyKeepApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const url = "http://10.0.0.1:20100/r/everyone"
		n := newInternet()
		n.startHub(t, lan.Hooks{})
		reports := make(chan *scenario.Report)
		for _, role := range []string{"host", "join"} {
			s := test.Must(load(t, "timeout = '20s'\n[[cab]]\nname = 'CAB1'\nrole = '"+role+"'"))
			s.Cabs[0].Music = 834
			go func() { reports <- test.Must(n.run(t, url, s)) }()
		}
		s := pairs(2)
		s.Cabs[0].Music = 834
		if report := test.Must(n.run(t, url, s)); !report.OK || len(report.Cabs[0].Aborts) > 0 {
			t.Errorf("the pair was disturbed: %+v", report)
		}
		for range 2 {
			if lone := (<-reports).Cabs[0]; len(lone.Results)+len(lone.Aborts) > 0 {
				t.Errorf("a cab played outside its run: %+v", lone)
			}
		}
	})
}

func TestWorldLinkSharedLobbyRequiresMusicOfEveryHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, s := newInternet(), pairs(4)
		n.startHub(t, lan.Hooks{})
		s.Cabs[0].Music = 834
		report, err := n.run(t, "http://10.0.0.1:20100/r/everyone", s)
		if !errors.Is(err, scenario.ErrMusicRequired) || report.OK || len(report.Cabs) > 0 {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}

func TestWorldLinkServerThatRepeatsAFrameFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		codec := wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1_055_000, Data: 1_055_003}}
		measure := base64.StdEncoding.AppendEncode(nil, test.Must(codec.Append(nil, &wire.ResponseMeasure{})))
		repeat := func(data []byte) (out []byte, _ error) {
			for line := range bytes.Lines(data) {
				if out = append(out, line...); bytes.Contains(line, measure) {
					out = append(out, line...)
				}
			}
			return out, nil
		}
		n := newInternet()
		n.startHub(t, lan.Hooks{Conn: func(net.Conn, bool) lan.ConnHooks { return lan.ConnHooks{Write: repeat} }})
		report := test.Must(n.run(t, "10.0.0.1", pairs(2)))
		if f := report.Findings; report.OK || len(f) != 1 || f[0].Rule != check.SurplusMeasure || f[0].Cab != "CAB2" {
			t.Errorf("ok is %t, with %v", report.OK, f)
		}
	})
}

func TestWorldLinkExcusesACabWithFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet()
		n.startHub(t, lan.Hooks{})
		s := test.Must(load(t, strings.Replace(pair, "role", "song_length = '20s'\nrole", 1)+
			"[[fault]]\ncab = 'BOB'\ndrop_heartbeats = true\n[[expect]]\ncab = 'ALICE'\naborted = 'heartbeat'"))
		if report := test.Must(n.run(t, "10.0.0.1", s)); !report.OK {
			t.Errorf("got %v with %v", report.Expectations, report.Findings)
		}
	})
}

func TestDeadWorldLinkServerFailsWithin15s(t *testing.T) {
	const midSong = 5 * time.Second
	for name, tt := range map[string]struct {
		at  time.Duration
		die func(n internet, stop func())
	}{
		"never there":      {0, func(_ internet, stop func()) { stop() }},
		"never answering":  {0, func(n internet, _ func()) { n.Partition(n.server) }},
		"gone in a song":   {midSong, func(n internet, _ func()) { n.server.Reset(); n.server.Remove() }},
		"silent in a song": {midSong, func(n internet, _ func()) { n.Partition(n.server) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n, death := newInternet(), time.Now().Add(tt.at)
				stop := n.startHub(t, lan.Hooks{})
				time.AfterFunc(tt.at, func() { tt.die(n, stop) })
				synctest.Wait()
				report, err := n.run(t, "10.0.0.1", pairs(2))
				if err == nil || !strings.Contains(err.Error(), "no connection") || time.Since(death) > 15*time.Second {
					t.Fatalf("got %v after %v", err, time.Since(death))
				}
				if report.OK || report.Ending != scenario.Failed || report.Expectations[0].Problem != err.Error() {
					t.Errorf("the report hides the error: %+v", report)
				}
				n.Heal()
			})
		})
	}
}

// The lobby and the relay each take as long as a slow lookup would.
func TestWorldLinkWaitsForSlowConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newInternet()
		n.startHub(t, lan.Hooks{})
		report, err := scenario.Run(t.Context(), pairs(2), scenario.Options{
			Progress: io.Discard, WorldLink: test.Must(worldlink.ParseURL("10.0.0.1")),
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				task.Sleep(ctx, 4*time.Second)
				return n.client.Dial(ctx, netip.MustParseAddrPort(address))
			},
		})
		if err != nil || !report.OK {
			t.Errorf("Run returned %v, %+v", err, report)
		}
	})
}
