package standin

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/statefile"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// recordDestinations returns a function that lists the distinct destinations of
// the datagrams sent to port since its last call, sorted.
func recordDestinations(m *machine, port uint16) func() []netip.Addr {
	destinations := make(chan netip.Addr, 1<<16)
	m.node = lan.TapSent(m.node, func(r lan.Record) {
		if r.Kind == lan.RecordDatagram && r.To.Port() == port {
			destinations <- r.To.Addr()
		}
	})
	return func() []netip.Addr {
		return slices.Compact(slices.SortedFunc(slices.Values(bt.Drain(destinations)), netip.Addr.Compare))
	}
}

func assertHosts(t *testing.T, actual []netip.Addr, expected ...int) {
	t.Helper()
	if !slices.EqualFunc(actual, expected, func(addr netip.Addr, n int) bool { return addr == bt.Addr(n) }) {
		t.Errorf("destinations are %v, expected hosts %v", actual, expected)
	}
}

func TestStandInSendsOnlyToValidNamedChildren(t *testing.T) {
	invalid := []netip.Addr{bt.Addr(0), bt.Addr(1), bt.Addr(255), netip.MustParseAddr("10.0.1.2")}
	for name, c := range map[string]struct {
		children []netip.Addr
		expected []int
	}{
		"none":    {},
		"invalid": {children: invalid},
		"two":     {append(invalid, bt.Addr(7), bt.Addr(5)), []int{5, 7}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, newMachine := range []func(*memlan.LAN, int) *machine{standIn, searcher} {
				synctest.Test(t, func(t *testing.T) {
					m := newMachine(memlan.New(1), 1)
					m.config.Children = c.children
					settings, deliveries := recordDestinations(m, wire.SettingPort), recordDestinations(m, wire.DeliveryPort)
					m.start(t)
					bt.Sleep(20 * time.Second)
					assertHosts(t, settings(), c.expected...)
					assertHosts(t, deliveries(), c.expected...)
					hasFinding := slices.ContainsFunc(m.watcher.Snapshot().Findings,
						func(f *diag.Diagnostic) bool { return f.Kind == survey.NoChildNamed })
					bt.Equal(t, "no_child_named", hasFinding, c.expected == nil)
				})
			}
		})
	}
}

func TestOutrightRoleBroadcastsOnlyWithVerifiedFraming(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		m := searcher(l, 1)
		m.SettingHost, m.DeliveryServer, m.config.Children = true, true, []netip.Addr{bt.Addr(2)}
		settings, deliveries := recordDestinations(m, wire.SettingPort), recordDestinations(m, wire.DeliveryPort)
		m.start(t)
		bt.Sleep(20 * time.Second)
		assertHosts(t, append(settings(), deliveries()...), 2, 2)
		bootChild(t, bt.Node(l, 2), bt.Codec().Versions)
		settings()
		deliveries()
		bt.Sleep(10 * time.Second)
		assertHosts(t, append(settings(), deliveries()...), 255, 255)
	})
}

func TestStandInServesDetectedCabOnlyTheRoleItLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		m := standIn(l, 1)
		m.config.Children = nil
		settings, deliveries := recordDestinations(m, wire.SettingPort), recordDestinations(m, wire.DeliveryPort)
		m.start(t)
		bt.Sleep(time.Minute)
		server := bt.NewPeer(bt.Node(l, 2), wire.DeliveryPort, bt.Codec())
		advocate := &wire.AdvocateDelivery{Addr: bt.Addr(2)}
		for range 2 { // the second boot may be that of a parent too
			announceEvery(server, advocate, survey.ParentTimeout-time.Second)
			assertHosts(t, settings())
			announceEvery(server, advocate, 10*time.Second)
			bt.Sleep(time.Minute)
			assertHosts(t, settings(), 2)
		}
		assertHosts(t, deliveries())
	})
}

func TestStandInRemembersServedChildUnderSameKeyOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, l := t.TempDir(), memlan.New(1)
		first := searcher(l, 1)
		first.config.Memory = &survey.Memory{Dir: dir}
		stop := first.start(t)
		bootChild(t, bt.Node(l, 2), bt.Codec().Versions)
		stop()
		bt.Sleep(statefile.LeaseTTL - time.Minute)
		restart := func(framing wire.Framing) []netip.Addr {
			m := searcher(memlan.New(1), 1)
			m.config.Framing, m.config.Children, m.config.Memory = framing, nil, &survey.Memory{Dir: dir}
			settings := recordDestinations(m, wire.SettingPort)
			m.runFor(t, 10*time.Second)
			return settings()
		}
		assertHosts(t, restart(bt.Codec().Framing), 2)
		assertHosts(t, restart(wire.Plain()))
	})
}

func TestStandInSendsNothingToServedChildAfterLeaseExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, l := t.TempDir(), memlan.New(1)
		first := searcher(l, 1)
		first.config.Memory = &survey.Memory{Dir: dir}
		stop := first.start(t)
		bootChild(t, bt.Node(l, 2), bt.Codec().Versions)
		stop()
		bt.Sleep(statefile.LeaseTTL + time.Second)

		m := searcher(memlan.New(1), 1)
		m.config.Children, m.config.Memory = nil, &survey.Memory{Dir: dir}
		settings, deliveries := recordDestinations(m, wire.SettingPort), recordDestinations(m, wire.DeliveryPort)
		m.start(t)
		bt.Sleep(20 * time.Second)
		assertHosts(t, append(settings(), deliveries()...))
		finding := m.watcher.Snapshot().Findings[0]
		bt.Equal(t, "finding", finding.Kind, survey.NoChildNamed)
		earlierChildren, _ := finding.Fields["earlier_children"].([]netip.Addr)
		assertHosts(t, earlierChildren, 2)
	})
}

// The parent opens its Setting port some time after a delivery announcement, and
// its own announcement leaves one frame later.
func TestNamedParentWaitingForDeliveryServerReceivesNoSettingAnnouncement(t *testing.T) {
	for _, newMachine := range []func(*memlan.LAN, int) *machine{standIn, searcher} {
		for step := range 40 {
			synctest.Test(t, func(t *testing.T) {
				startDelay := time.Duration(step) * 530 * time.Millisecond
				settingDelay := time.Duration(step%10) * 45 * time.Millisecond
				if step < 4 { // it was waiting before the first announcement
					settingDelay = time.Duration(step) * 1100 * time.Millisecond
				}
				l := memlan.New(1)
				l.SetFaults(memlan.Faults{Delay: time.Millisecond})
				m, node := newMachine(l, 1), bt.Node(l, 2)
				m.config.Memory = &survey.Memory{Dir: t.TempDir()}
				stop := m.start(t)
				bt.Sleep(startDelay)
				<-bt.NewPeer(node, wire.DeliveryPort, bt.Codec()).Packets()
				bt.Sleep(settingDelay)
				codec := bt.Codec()
				codec.AnyVersion = true
				parent := bt.NewPeer(node, wire.SettingPort, codec)
				bt.Sleep(time.Second / 60)
				announceEvery(parent, &wire.SettingHostAddress{Addr: bt.Addr(2)}, 20*time.Second)
				stop()
				bt.Equal(t, "conflicting announcements", len(parent.Heard()), 0)

				restarted := newMachine(memlan.New(1), 1)
				restarted.config.Memory = &survey.Memory{Dir: m.config.Memory.Dir}
				roles := restarted.runFor(t, 10*time.Second)
				bt.Equal(t, "roles after a restart", roles, states{claim.Yielded, claim.Serving})
			})
		}
	}
}

func TestStandInResumesAfterCrossedSettingAnnouncement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		l.SetFaults(memlan.Faults{Delay: time.Millisecond})
		m, other := standIn(l, 1), bt.NewPeer(bt.Node(l, 2), wire.SettingPort, bt.Codec())
		m.start(t)
		<-other.Packets()
		other.Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(2)})
		bt.Sleep(time.Second)
		bt.Equal(t, "after the crossing", m.states(), states{claim.Listening, claim.Serving})
		bt.Sleep(20 * time.Second)
		bt.Equal(t, "after the other's silence", m.states(), states{claim.Serving, claim.Serving})
	})
}
