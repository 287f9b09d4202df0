package setting_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

const ms = time.Millisecond

func startHost(t *testing.T, node *memlan.Node, config setting.HostConfig) (*setting.Host, func() error) {
	config.Network, config.Codec = node, bt.Codec()
	host := test.Must(setting.NewHost(config))
	return host, test.Start(t, host.Run)
}

func startChild(t *testing.T, node *memlan.Node) *setting.Client {
	child := test.Must(setting.NewClient(setting.ClientConfig{Network: node, Codec: bt.Codec()}))
	test.Start(t, child.Run)
	return child
}

// connect opens a bare connection to machine 1, and sends messages on it.
func connect(t *testing.T, node *memlan.Node, messages ...wire.Message) net.Conn {
	conn := test.Must(node.Dial(t.Context(), netip.AddrPortFrom(bt.Addr(1), wire.SettingPort)))
	for _, m := range messages {
		conn.Write(test.Must(bt.Codec().Append(nil, m)))
	}
	bt.Sleep(0)
	return conn
}

func TestHostListensAndThenAnnouncesEveryThreeSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		otherGroup := bt.NewPeer(bt.Node(l, 2), wire.SettingPort, bt.Codec())
		startHost(t, bt.Node(l, 1), setting.HostConfig{})
		otherGroup.Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(2), Group: wire.GroupOff})
		bt.Sleep(10 * time.Second)
		heard := otherGroup.Heard()
		bt.Equal(t, "announcements", len(heard), 3)
		for i, h := range heard {
			bt.Equal(t, "time", h.After, time.Duration(4+3*i)*time.Second)
			bt.Equal(t, "message", *h.Message.(*wire.SettingHostAddress), wire.SettingHostAddress{Addr: bt.Addr(1)})
		}
	})
}

func TestHostRefusesToStartBesideARivalOfAnyVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, codec := memlan.New(1), bt.Codec()
		codec.Versions.Data++
		node := bt.Node(l, 1)
		_, stop := startHost(t, node, setting.HostConfig{})
		bt.NewPeer(bt.Node(l, 2), wire.SettingPort, codec).Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(11)})
		bt.Sleep(0)
		if err, ok := errors.AsType[*claim.RivalError](stop()); !ok ||
			err.Rival.String() != "10.0.0.2 (announcing 10.0.0.11)" {
			t.Errorf("the refusal is %v", err)
		}
		startHost(t, node, setting.HostConfig{}) // the ports are free again
	})
}

func TestAHostThatYieldsKeepsItsChildren(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		host, _ := startHost(t, bt.Node(l, 1), setting.HostConfig{Policy: claim.Policy{StandIn: true}})
		child := startChild(t, bt.Node(l, 2))
		startChild(t, bt.Node(l, 3))
		bt.Sleep(5 * time.Second)
		bt.Equal(t, "settings", child.Snapshot().Settings, setting.Settings{EventTracks: 4})

		rival := bt.NewPeer(bt.Node(l, 4), wire.SettingPort, bt.Codec())
		rival.Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(4)})
		bt.Sleep(time.Minute)
		host.Update(setting.Settings{EventMode: true, EventTracks: 3})
		child.Refresh()
		bt.Sleep(0)
		bt.Equal(t, "announcements", len(rival.Heard()), 0)
		bt.Equal(t, "state", host.Snapshot().State, claim.Yielded)
		bt.Equal(t, "members", host.Snapshot().MemberCount, 3)
		bt.Equal(t, "child", child.Snapshot().ClientStatus, setting.ClientStatus{
			State: setting.Ready, Host: bt.Addr(1), Known: true,
			Settings: setting.Settings{EventMode: true, EventTracks: 3},
		})
	})
}

func TestHostAnswersAnotherGroupAndHangsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := drops.New(zerolog.Nop())
		l := memlan.New(1)
		host, _ := startHost(t, bt.Node(l, 1), setting.HostConfig{Drops: counter})
		began := time.Now()
		got := test.Must(io.ReadAll(connect(t, bt.Node(l, 2), &wire.SettingRequest{Group: wire.GroupOff})))
		want := test.Must(bt.Codec().Append(nil,
			&wire.SettingResponse{Data: wire.SettingData{Valid: true, EventTracks: 4}}))
		bt.Equal(t, "answer", string(got), string(want))
		bt.Equal(t, "time to the end of the stream", time.Since(began), 0)
		bt.Equal(t, "members", host.Snapshot().MemberCount, 1)
		bt.Equal(t, "drops", counter.Counts()["child_group_mismatch"], 1)
	})
}

func TestHostDropsASilentChildAfterSixSecondsAndABrokenOneAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		host, _ := startHost(t, bt.Node(l, 1), setting.HostConfig{})
		connect(t, bt.Node(l, 2), &wire.SettingRequest{})
		connect(t, bt.Node(l, 3), &wire.SettingRequest{}).Write([]byte("GET / HTTP/1.1\r\n"))
		bt.Sleep(6 * time.Second)
		bt.Equal(t, "members at 6 s", host.Snapshot().MemberCount, 2)
		bt.Sleep(ms)
		bt.Equal(t, "members after 6 s", host.Snapshot().MemberCount, 1)
		events := bt.Drain(host.Events())
		bt.Equal(t, "last event", events[len(events)-1], setting.HostEvent{Kind: setting.ChildLeft, Child: bt.Addr(2)})
	})
}

func TestHostLimitsConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		counter := drops.New(zerolog.Nop())
		l := memlan.New(1)
		host, _ := startHost(t, bt.Node(l, 1), setting.HostConfig{Drops: counter})
		check := func(when string, connections, members int, dropped uint64) {
			t.Helper()
			bt.Equal(t, "connections "+when, len(host.Members()), connections)
			bt.Equal(t, "members "+when, host.Snapshot().MemberCount, members)
			bt.Equal(t, "drops "+when, counter.Counts()["setting_connection_limit"], dropped)
		}
		noisy := bt.Node(l, 2)
		connect(t, noisy, &wire.SettingRequest{})
		for range setting.MaxPerAddress - 1 {
			connect(t, noisy)
		}
		check("at one address's limit", setting.MaxPerAddress, 2, 0)
		connect(t, noisy)
		check("over it", setting.MaxPerAddress, 2, 1)

		for n := range setting.MaxConnections - 1 {
			connect(t, bt.Node(l, n+3), &wire.SettingRequest{})
		}
		check("once children have displaced the idle", setting.MaxConnections, setting.MaxConnections+1,
			setting.MaxPerAddress)
		connect(t, bt.Node(l, 200), &wire.SettingRequest{})
		check("over the limit", setting.MaxConnections, setting.MaxConnections+1, setting.MaxPerAddress+1)
	})
}

func TestGroupOffTakesNoPart(t *testing.T) {
	_, hostErr := setting.NewHost(setting.HostConfig{Group: wire.GroupOff})
	_, childErr := setting.NewClient(setting.ClientConfig{Group: wire.GroupOff})
	bt.Equal(t, "errors", [2]error{hostErr, childErr}, [2]error{setting.ErrGroupOff, setting.ErrGroupOff})
}

func TestHostRefusesTracksThatACabinetCannotStore(t *testing.T) {
	for _, tracks := range []int32{-1, 5} {
		config := setting.HostConfig{Network: bt.Node(memlan.New(1), 1),
			Settings: setting.Settings{EventTracks: tracks}}
		if _, err := setting.NewHost(config); err == nil {
			t.Errorf("%d tracks were accepted", tracks)
		}
	}
}
