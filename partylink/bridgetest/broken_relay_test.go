package bridgetest_test

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/bridgetest"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

// errorRecorder collects the errors that would fail a test.
type errorRecorder struct {
	testing.TB
	errors []string
}

func (r *errorRecorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

// A relayBug may modify the nth message of its command, and returns how many copies to send.
type relayBug func(message wire.Message, n int) (copyCount int)

func modifyMessages[M wire.Message](modify func(M)) relayBug {
	return func(message wire.Message, _ int) int {
		if m, ok := message.(M); ok {
			modify(m)
		}
		return 1
	}
}

func repeatEveryNth(command wire.Command, period, copyCount int) relayBug {
	return func(message wire.Message, n int) int {
		if message.Command() == command && n%period == 0 {
			return copyCount
		}
		return 1
	}
}

// injectBug returns network with bug applied to all that it sends.
func injectBug(network lan.Network, bug relayBug) lan.Network {
	var mu sync.Mutex
	counts := make(map[wire.Command]int)
	rewrite := func(data []byte) (rewritten []byte, err error) {
		mu.Lock()
		defer mu.Unlock()
		for encoded := range wire.Split(data) {
			frame := test.Must(wire.Plain().Open(nil, encoded))
			message := test.Must(frame.Decode(wire.LayoutUnknown))
			counts[frame.Command]++
			for range bug(message, counts[frame.Command]) {
				rewritten = test.Must(wire.Plain().Seal(rewritten, test.Must(wire.NewFrame(frame.Versions, message))))
			}
		}
		return rewritten, nil
	}
	return lan.Wrap(network, lan.Hooks{
		Send: func(_ netip.AddrPort, data []byte, send func([]byte) error) error {
			return send(test.Must(rewrite(data)))
		},
		Conn: func(net.Conn, bool) lan.ConnHooks { return lan.ConnHooks{Write: rewrite} },
	})
}

// Each topology connects a host and a guest through a relay that has the bug.
var topologies = map[string]func(testing.TB, relayBug) (host, guest *cabtest.Node, lans []*cabtest.LAN){
	"bridge": func(t testing.TB, bug relayBug) (host, guest *cabtest.Node, lans []*cabtest.LAN) {
		east, west := cabtest.NewLAN(t, cabtest.FailOnViolation()), cabtest.NewLAN(t, cabtest.FailOnViolation())
		host, guest = east.Node(), west.Node()
		config := bridge.Config{Framing: east.Codec().Framing, Versions: east.Codec().Versions}
		config.LANs = append(config.LANs,
			bridge.FixedLAN("east", injectBug(east.Node(), bug)), bridge.FixedLAN("west", injectBug(west.Node(), bug)))
		east.Go(test.Must(bridge.New(config)).Run)
		return host, guest, []*cabtest.LAN{east, west}
	},
	"relayed nodes": func(t testing.TB, bug relayBug) (host, guest *cabtest.Node, lans []*cabtest.LAN) {
		subnet := cabtest.NewLAN(t, cabtest.FailOnViolation())
		host = subnet.RelayedNode(injectBug(subnet.Node().Unwrap(), bug))
		guest = subnet.RelayedNode(injectBug(subnet.Node().Unwrap(), bug))
		return host, guest, []*cabtest.LAN{subnet}
	},
}

func TestFailOnViolationDetectsBrokenRelay(t *testing.T) {
	for name, tc := range map[string]struct {
		expected check.Rule
		bug      relayBug
	}{
		"no bug": {"", func(wire.Message, int) int { return 1 }},
		"untranslated roster": {check.RosterMismatch, modifyMessages(func(m *wire.PartyMemberInfo) {
			m.Members[0].Addr = netip.MustParseAddr("10.9.9.9")
		})},
		"altered difficulty": {check.RosterMismatch, modifyMessages(func(m *wire.PartyMemberInfo) {
			m.Members[1].Seats[0].Difficulty++
		})},
		"dropped FinishRecruit": {check.MissingFinishRecruit, repeatEveryNth(wire.CmdFinishRecruit, 1, 0)},
		"rounded start ticks": {check.MissingFinishRecruit, modifyMessages(func(m *wire.FinishRecruit) {
			m.StartTicks++
		})},
		"every fifth report lost":       {check.LostReport, repeatEveryNth(wire.CmdClientPlayInfo, 5, 0)},
		"every fifth score lost":        {check.LostReport, repeatEveryNth(wire.CmdPartyPlayInfo, 5, 0)},
		"every fifth report duplicated": {check.WrongCount, repeatEveryNth(wire.CmdClientPlayInfo, 5, 2)},
		"combo cleared": {check.LostReport, modifyMessages(func(m *wire.ClientPlayInfo) {
			m.Seats[0].Combo = 0
		})},
	} {
		for topology, connect := range topologies {
			t.Run(name+"/"+topology, func(t *testing.T) {
				var recorder errorRecorder
				var lans []*cabtest.LAN
				synctest.Test(t, func(t *testing.T) {
					var host, guest *cabtest.Node
					recorder.TB = t
					host, guest, lans = connect(&recorder, tc.bug)
					host.Cab(cab.Config{Role: cab.Host, SongLength: 10 * time.Second})
					guest.Cab(cab.Config{Role: cab.Join}).AwaitResult()
				})
				var rules []check.Rule
				for _, subnet := range lans {
					for _, finding := range subnet.Findings() {
						rules = append(rules, finding.Rule)
					}
				}
				hasBug := tc.expected != ""
				if hasBug != (len(recorder.errors) > 0) || hasBug != slices.Contains(rules, tc.expected) {
					t.Errorf("errors are %q, expected rule %q", recorder.errors, tc.expected)
				}
			})
		}
	}
}

// After an outage a bridge folds reports and drops scores, none of which is a violation.
func TestFailOnViolationAcceptsLinkOutages(t *testing.T) {
	for seed, outage := range []time.Duration{2 * time.Second, 5 * time.Second, 7 * time.Second, 12 * time.Second} {
		for _, skipEvery := range []int{0, 3} {
			synctest.Test(t, func(t *testing.T) {
				options := []cabtest.Option{cabtest.FailOnViolation(), cabtest.WithSeed(uint64(seed))}
				east, west := cabtest.NewLAN(t, options...), cabtest.NewLAN(t, options...)
				east.Host(cab.Config{SongLength: 90 * time.Second})
				guest := west.Join(cab.Config{Players: []cab.Player{cab.Bot{Name: "A", Skill: 0.5}}})
				guest.SetFaults(fault.Faults{SkipEvery: skipEvery})
				internet := bridgetest.Link(t, east, west)
				guest.AwaitState(wire.StatePlay)
				for range 4 {
					time.Sleep(8 * time.Second)
					internet.SetFaults(memlan.Faults{Loss: 1})
					time.Sleep(outage)
					internet.SetFaults(memlan.Faults{Delay: 40 * time.Millisecond, Loss: 0.05})
				}
				guest.AwaitResult()
			})
		}
	}
}
