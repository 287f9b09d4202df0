package standin

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/test"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

func searcher(l *memlan.LAN, n int) *machine {
	m := standIn(l, n)
	m.config.Versions = wire.Versions{}
	return m
}

// bootChild returns how long a child of these versions takes to get its settings.
func bootChild(t *testing.T, node lan.Network, versions wire.Versions) (child *setting.Client, took time.Duration) {
	codec := wire.Codec{Framing: bt.Codec().Framing, Versions: versions}
	child, began := test.Must(setting.NewClient(setting.ClientConfig{Network: node, Codec: codec})), time.Now()
	test.Run(t, child.Run)
	for !child.Snapshot().Known {
		if bt.Sleep(100 * time.Millisecond); time.Since(began) > 10*time.Minute {
			t.Fatalf("a child of %v never boots", versions)
		}
	}
	return child, time.Since(began)
}

// recordAnnouncements gives the times of those on the Setting port, since it was last asked.
func recordAnnouncements(m *machine) func() []time.Time {
	times := make(chan time.Time, 1<<16)
	m.node = lan.TapSent(m.node, func(r lan.Record) {
		if r.Kind == lan.RecordDatagram && r.To.Port() == wire.SettingPort {
			times <- r.At
		}
	})
	return func() []time.Time { return bt.Drain(times) }
}

// The limits are those of the table in docs/first-song.md.
func TestCandidatesCoverEveryVersionAndTheLikelyOnesSoon(t *testing.T) {
	const triesPerCycle = (delivery.AnnounceInterval-survey.SettingGuardInterval)/searchInterval + 1
	const meanInterval = delivery.AnnounceInterval / triesPerCycle
	order, tries := candidates(), make(map[wire.Versions][]time.Duration)
	for i, v := range slices.Concat(order, order) {
		tries[v] = append(tries[v], survey.RecruitListenTime+survey.ListenTime+time.Duration(i)*meanInterval)
	}
	for minor := range wire.Version(100) {
		for _, data := range []wire.Version{minor, minor - minor%5} {
			for release := range wire.Version(27) {
				v := wire.Versions{ROM: 1_000_000 + minor*1000, Data: 1_000_000 + data*1000 + release}
				first, again := 6*time.Minute, 12*time.Minute
				if minor < 30 || minor > 80 {
					first = again
				} else if data%5 == 0 && minor-data <= 1 {
					first, again = 40*time.Second, 40*time.Second
				}
				at := tries[v]
				if len(at) == 0 || at[0] > first {
					t.Fatalf("%v is tried at %v", v, at)
				}
				for i := 1; i < len(at); i++ {
					if at[i]-at[i-1] > again {
						t.Fatalf("a cabinet of %v that starts at %v waits until %v", v, at[i-1], at[i])
					}
				}
			}
		}
	}
}

func TestASilentChildBootsAndKeepsItsSession(t *testing.T) {
	for _, versions := range []wire.Versions{
		{ROM: 1_030_000, Data: 1_030_026}, {ROM: 1_041_000, Data: 1_040_007}, {ROM: 1_080_000, Data: 1_080_000},
	} {
		t.Run(fmt.Sprint(versions.Data), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := memlan.New(1)
				l.SetFaults(memlan.Faults{Delay: time.Millisecond, Split: 0.5})
				m := searcher(l, 1)
				announcements := recordAnnouncements(m)
				m.start(t)
				child, took := bootChild(t, bt.Node(l, 2), versions)
				times := announcements()
				for i := 30; i < len(times); i++ {
					if times[i].Sub(times[i-30]) < time.Second {
						t.Fatalf("announcement %d is the 31st within a second", i)
					}
				}
				bt.Drain(child.Events())
				bt.Sleep(time.Minute)
				if codec, sure := m.watcher.Codec(); took > 40*time.Second || !sure || codec.Versions != versions {
					t.Errorf("it took %v, and found %v", took, codec.Versions)
				}
				bt.Equal(t, "what happened to the child since", len(child.Events()), 0)
				bt.Equal(t, "findings", len(m.watcher.Snapshot().Findings), 0)
			})
		})
	}
}

func TestRememberedVersionsComeFirstAndAreNotTheLastWord(t *testing.T) {
	dir, odd := t.TempDir(), wire.Versions{ROM: 1_041_000, Data: 1_040_020}
	for _, run := range []struct {
		child       wire.Versions
		least, most time.Duration
	}{
		{odd, 15 * time.Second, 40 * time.Second},
		{odd, 0, 5 * time.Second},
		{wire.Versions{ROM: 1_031_000, Data: 1_030_026}, 15 * time.Second, 38 * time.Second}, // the last likely one
	} {
		synctest.Test(t, func(t *testing.T) {
			l := memlan.New(1)
			m := searcher(l, 1)
			m.config.Memory = &survey.Memory{Dir: dir}
			m.start(t)
			if _, took := bootChild(t, bt.Node(l, 2), run.child); took < run.least || took > run.most {
				t.Errorf("%v took %v, want %v to %v", run.child, took, run.least, run.most)
			}
		})
	}
}

func TestTheSearchStopsAtOnceForARealParent(t *testing.T) {
	for name, framing := range map[string]wire.Framing{"our key": bt.Codec().Framing,
		"another": wire.Encrypted(wire.NewKey([16]byte{9}, [16]byte{9}))} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := memlan.New(1)
				m := searcher(l, 1)
				announcements := recordAnnouncements(m)
				m.start(t)
				bt.Sleep(15 * time.Second)
				parent := bt.NewPeer(bt.Node(l, 2), wire.SettingPort,
					wire.Codec{Framing: framing, Versions: bt.Codec().Versions})
				if len(announcements()) < 100 {
					t.Fatal("it is not searching")
				}
				for range 5 {
					parent.Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(2)})
					bt.Sleep(3 * time.Second)
				}
				bt.Equal(t, "announcements since", len(announcements()), 0)
			})
		})
	}
}

// announceEvery has a real machine keep a boot role for a time.
func announceEvery(peer bt.Peer, m wire.Message, length time.Duration) {
	for end := time.Now().Add(length); time.Now().Before(end); bt.Sleep(2 * time.Second) {
		peer.Broadcast(m)
	}
}

func TestTheSearchStopsAtOnceForARealServerAndThenTriesOnlyItsVersions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, codec := memlan.New(1), bt.Codec()
		codec.Versions = wire.Versions{ROM: 1_073_000, Data: 1_073_020}
		m := searcher(l, 1)
		announcements := recordAnnouncements(m)
		m.start(t)
		bt.Sleep(15 * time.Second)
		if len(announcements()) < 100 {
			t.Fatal("it is not searching")
		}
		server := bt.NewPeer(bt.Node(l, 2), wire.DeliveryPort, codec)
		advocate := &wire.AdvocateDelivery{Addr: bt.Addr(2)}
		announceEvery(server, advocate, survey.ParentTimeout-time.Second)
		bt.Equal(t, "announcements while it may be a parent", len(announcements()), 0)
		announceEvery(server, advocate, time.Minute)
		if count := len(announcements()); count < 15 || count > 20 {
			t.Errorf("%d announcements in the next minute, expected 15 to 20", count)
		}
		if f := m.watcher.Snapshot().Findings; len(f) != 1 || f[0].Fields["delivery_server"] == nil {
			t.Errorf("findings are %+v", f)
		}
		if _, took := bootChild(t, server.Node, codec.Versions); took > 4*time.Second {
			t.Errorf("as a child it takes %v", took)
		}
	})
}

// After a power cut, the program is back minutes before the cabinets are.
func TestARoleThatWasLeftToACabinetStaysItsAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	restart := func(change func(*machine), check func(*testing.T, *memlan.LAN, *machine)) {
		synctest.Test(t, func(t *testing.T) {
			l := memlan.New(1)
			m := searcher(l, 1)
			m.config.Memory = &survey.Memory{Dir: dir}
			change(m)
			check(t, l, m)
		})
	}
	asItWas := func(*machine) {}
	endsAs := func(want states) func(*testing.T, *memlan.LAN, *machine) {
		return func(t *testing.T, _ *memlan.LAN, m *machine) {
			announcements := recordAnnouncements(m)
			bt.Equal(t, "the roles", m.runFor(t, time.Minute), want)
			bt.Equal(t, "it announced a parent", len(announcements()) > 0, want[0] == claim.Serving)
		}
	}
	besideAParent := func(t *testing.T, l *memlan.LAN, m *machine) {
		m.start(t)
		parent := bt.NewPeer(bt.Node(l, 2), wire.SettingPort, bt.Codec())
		announceEvery(parent, &wire.SettingHostAddress{Addr: bt.Addr(2)}, 10*time.Second)
	}
	restart(asItWas, besideAParent)
	restart(asItWas, endsAs(states{claim.Yielded, claim.Serving}))
	restart(func(m *machine) { m.config.Versions = bt.Codec().Versions }, endsAs(states{claim.Yielded, claim.Serving}))
	restart(func(m *machine) { m.Retake = true }, endsAs(states{claim.Serving, claim.Serving}))
	restart(asItWas, endsAs(states{claim.Serving, claim.Serving}))
}

func TestANeighbourLearnsNothingFromASearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		first, second := searcher(l, 1), searcher(l, 2)
		first.config.Children = append(first.config.Children, bt.Addr(3))
		first.start(t)
		bt.Sleep(9 * time.Second)
		second.start(t)
		bt.Sleep(10 * time.Second)
		if codec, sure := second.watcher.Codec(); sure || second.states() != (states{claim.Yielded, claim.Yielded}) {
			t.Errorf("the neighbour has %v and is %v", codec.Versions, second.states())
		}
		bootChild(t, bt.Node(l, 3), bt.Codec().Versions)
		bt.Sleep(7 * time.Second)
		codec, _ := second.watcher.Codec()
		bt.Equal(t, "its versions in the end", codec.Versions, bt.Codec().Versions)
	})
}

func TestWrongVersionFlagsAreNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		m := standIn(l, 1)
		m.start(t)
		bt.Sleep(20 * time.Second)
		if f := m.watcher.Snapshot().Findings; len(f) != 1 || f[0].Kind != survey.NoChildAnswered || f[0].Minor {
			t.Errorf("findings are %+v", f)
		}
		bootChild(t, bt.Node(l, 2), bt.Codec().Versions)
		bt.Equal(t, "findings once a child has answered", len(m.watcher.Snapshot().Findings), 0)
	})
}
