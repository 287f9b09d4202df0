package standin

import (
	"context"
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/test"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// states are the setting host's and the delivery server's.
type states [2]claim.State

// A machine is where services run, one attachment after another.
type machine struct {
	Services
	node    lan.Network
	config  survey.Config
	watcher *survey.Watcher
}

func standIn(l *memlan.LAN, n int) *machine {
	return &machine{
		StandIn: true, node: bt.Node(l, n),
		config: survey.Config{
			Framing: bt.Codec().Framing, Versions: bt.Codec().Versions, StandIn: true,
			Children: []netip.Addr{bt.Addr(1), bt.Addr(2)},
		},
	}
}

func (m *machine) start(t *testing.T) (stop func() error) {
	m.watcher = test.Must(survey.Listen(m.node, m.config))
	return test.Start(t, func(ctx context.Context) error {
		group := task.NewGroup(ctx)
		group.Support(m.watcher.Run)
		group.Go(func(context.Context) error { return m.Start(group, m.watcher.Guard(m.node), m.watcher) })
		return group.Wait()
	})
}

func (m *machine) states() states {
	snapshot := m.Snapshot()
	return states{snapshot.SettingHost.State, snapshot.DeliveryServer.State}
}

// runFor runs the services once, and returns how they stood at the end.
func (m *machine) runFor(t *testing.T, d time.Duration) states {
	stop := m.start(t)
	defer func() { bt.Equal(t, "error", stop(), nil) }()
	bt.Sleep(d)
	return m.states()
}

func TestSuppliesOnlyWhatIsMissingAndRemembersAYield(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		m, cabinet := standIn(l, 1), bt.NewPeer(bt.Node(l, 2), wire.DeliveryPort, bt.Codec())
		time.AfterFunc(time.Second, func() { cabinet.Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(2)}) })
		bt.Equal(t, "first run", m.runFor(t, time.Minute), states{claim.Serving, claim.Yielded})
		bt.Equal(t, "second run", m.runFor(t, time.Minute), states{claim.Serving, claim.Yielded})
		bt.Equal(t, "announcements", len(cabinet.Heard()), 0)

		m.Retake = true
		bt.Equal(t, "with retake", m.runFor(t, claim.ListenTime), states{claim.Serving, claim.Serving})
	})
}

func TestTheWatchersListeningSavesTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := standIn(memlan.New(1), 1).runFor(t, survey.ListenTime)
		bt.Equal(t, "on a quiet LAN", got, states{claim.Serving, claim.Serving})
	})
}

func TestARoleTakenOutrightRefusesBeforeAnythingIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		m, ear := standIn(l, 1), bt.NewPeer(bt.Node(l, 9), wire.DeliveryPort, bt.Codec())
		m.SettingHost = true
		stop := m.start(t)
		bt.Sleep(time.Second)
		bt.NewPeer(ear.Node, wire.SettingPort, bt.Codec()).Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(9)})
		bt.Sleep(time.Minute)
		err := stop()
		conflict, ok := errors.AsType[*claim.RivalError](err)
		if !ok || conflict.Rival.Source != bt.Addr(9) || !errors.Is(err, claim.RoleTaken) {
			t.Errorf("the error is %v", err)
		}
		bt.Equal(t, "announcements", len(ear.Heard()), 0)
		bt.Equal(t, "once the rival is gone", m.runFor(t, time.Minute), states{claim.Serving, claim.Serving})
	})
}

// On a direct cable, the rival's reboot is what ends the first run.
func TestADuplicateStaysSilentInLaterRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		m, cabinet := standIn(l, 1), bt.NewPeer(bt.Node(l, 2), wire.DeliveryPort, bt.Codec())
		m.DeliveryServer, m.Retake = true, true
		time.AfterFunc(5*time.Second, func() { cabinet.Broadcast(&wire.AdvocateDelivery{Addr: bt.Addr(2)}) })
		bt.Equal(t, "first run", m.runFor(t, time.Minute), states{claim.Serving, claim.Duplicate})
		bt.Equal(t, "second run", m.runFor(t, time.Minute), states{claim.Serving, claim.Yielded})
		bt.Equal(t, "third run", m.runFor(t, time.Minute), states{claim.Serving, claim.Yielded})
		bt.Equal(t, "announcements", len(cabinet.Heard()), 1)
	})
}

func TestTwoStandInsThatNameEachOtherServeEachRoleOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, changes := memlan.New(1), make(task.Feed[claim.Status], 1)
		l.SetFaults(memlan.Faults{Delay: time.Millisecond})
		a, b := standIn(l, 1), standIn(l, 2)
		b.ServerChanged = changes.Publish
		a.start(t)
		b.start(t)
		bt.Sleep(30 * time.Second)
		// The lower address wins the delivery role. The setting role goes to the first to
		// announce it, and both become eligible at the same virtual time.
		expectedLower, expectedHigher := states{claim.Serving, claim.Serving}, states{claim.Yielded, claim.Yielded}
		if a.states()[0] == claim.Yielded {
			expectedLower[0], expectedHigher[0] = claim.Yielded, claim.Serving
		}
		bt.Equal(t, "the lower address", a.states(), expectedLower)
		bt.Equal(t, "the higher address", b.states(), expectedHigher)
		bt.Equal(t, "its last event", (<-changes).State, claim.Yielded)
	})
}
