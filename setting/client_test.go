package setting_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/test"
	bt "github.com/partylinkd/partylinkd/internal/test/boottest"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

func TestChildStartsOverFiveSecondsAfterLosingItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		first, child := bt.Node(l, 1), startChild(t, bt.Node(l, 2))
		startHost(t, first, setting.HostConfig{Settings: setting.Settings{EventMode: true}})
		bt.Sleep(8 * time.Second) // connected at 4 s, last heartbeat at 7 s
		first.Remove()
		bt.Sleep(5 * time.Second)
		bt.Equal(t, "state at 6 s of silence", child.Snapshot().State, setting.Ready)
		bt.Sleep(setting.RetryDelay)
		bt.Equal(t, "state just before the retry", child.Snapshot().State, setting.Retrying)
		bt.Sleep(ms)
		bt.Equal(t, "state at the retry", child.Snapshot().State, setting.Searching)
		bt.Equal(t, "event mode meanwhile", child.Snapshot().Settings.EventMode, true)

		startHost(t, bt.Node(l, 3), setting.HostConfig{})
		bt.Sleep(4 * time.Second)
		bt.Equal(t, "status", child.Snapshot().ClientStatus, setting.ClientStatus{
			State: setting.Ready, Host: bt.Addr(3), Known: true, Settings: setting.Settings{EventTracks: 4},
		})
	})
}

func TestWhomAChildDials(t *testing.T) {
	for _, c := range []struct {
		name              string
		source, announced int
		group             wire.Group
		want              setting.ClientState
	}{
		{"a PC that announces a default", 1, 11, wire.GroupOn, setting.Ready},
		{"a PC that announces the child's address", 1, 2, wire.GroupOn, setting.Ready},
		{"a relayed announcement", 3, 1, wire.GroupOn, setting.Ready},
		{"nobody listening", 3, 3, wire.GroupOn, setting.Retrying},
		{"another group", 1, 1, wire.GroupOff, setting.Searching},
	} {
		synctest.Test(t, func(t *testing.T) {
			l := memlan.New(1)
			nodes := map[int]*memlan.Node{1: bt.Node(l, 1), 3: bt.Node(l, 3)}
			answerWith(t, nodes[1], &wire.SettingResponse{Data: wire.SettingData{Valid: true}})
			child := startChild(t, bt.Node(l, 2))
			bt.NewPeer(nodes[c.source], wire.SettingPort,
				bt.Codec()).Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(c.announced), Group: c.group})
			bt.Sleep(3 * time.Second)
			bt.Equal(t, "state after "+c.name, child.Snapshot().State, c.want)
		})
	}
}

func TestChildTakesOnlyValidSettingsOfItsGroup(t *testing.T) {
	for want, c := range map[string]struct {
		response wire.SettingResponse
		after    time.Duration
	}{
		"no valid settings": {wire.SettingResponse{}, setting.AnswerTimeout},
		"in group OFF":      {wire.SettingResponse{Data: wire.SettingData{Valid: true}, Group: wire.GroupOff}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, began := memlan.New(1), time.Now()
			host, child := bt.Node(l, 1), startChild(t, bt.Node(l, 2))
			answerWith(t, host, &c.response)
			bt.NewPeer(host, wire.SettingPort, bt.Codec()).Broadcast(&wire.SettingHostAddress{Addr: bt.Addr(1)})
			bt.Equal(t, "first state", (<-child.Events()).State, setting.Asking)
			if status := <-child.Events(); status.Known || !strings.Contains(status.Error, want) ||
				time.Since(began) != c.after {
				t.Errorf("after %v the status is %+v, want %q after %v", time.Since(began), status, want, c.after)
			}
		})
	}
}

// answerWith serves one child with a fixed response.
func answerWith(t *testing.T, node *memlan.Node, response *wire.SettingResponse) {
	listener, done := test.Must(node.Listen(wire.SettingPort)), make(chan struct{})
	t.Cleanup(func() { listener.Close(); <-done })
	go func() {
		defer close(done)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s := transport.StartSession(conn, transport.SessionConfig{Codec: bt.Codec(), Drops: drops.New(zerolog.Nop())})
		defer s.Wait()
		for range s.Feed() {
			s.Send(response)
		}
	}()
}
