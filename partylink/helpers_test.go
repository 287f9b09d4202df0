package partylink_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

func onLAN(t *testing.T, test func(*testing.T, *cabtest.LAN)) {
	synctest.Test(t, func(t *testing.T) { test(t, cabtest.NewLAN(t)) })
}

// A runningClient is a client that is running.
type runningClient struct {
	cancel context.CancelFunc
	done   chan struct{}
	party  partylink.Party
	err    error
}

func startClient(t *testing.T, config partylink.Config, recruit partylink.Recruit) *runningClient {
	ctx, cancel := context.WithCancel(context.Background())
	c := &runningClient{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.party, c.err = partylink.NewClient(config, recruit, steadyPlayer{"ＯＷＮ", 500_000, 20 * time.Second}).Run(ctx)
	}()
	t.Cleanup(func() {
		cancel()
		<-c.done
	})
	return c
}

func (c *runningClient) wait() error {
	<-c.done
	return c.err
}

func wantError[E error](t *testing.T, got error, want E) {
	t.Helper()
	if typed, ok := errors.AsType[E](got); !ok || typed.Error() != want.Error() {
		t.Errorf("got %v; want %v", got, want)
	}
}

func states(list ...wire.ClientStateID) (messages []wire.Message) {
	for _, state := range list {
		messages = append(messages, &wire.ClientState{State: state})
	}
	return messages
}

func mechaOf(node *cabtest.Node) wire.MechaInfo {
	return wire.MechaInfo{Joined: true, Addr: node.Addr(), Music: cabtest.Music,
		Seats: [2]wire.Seat{{Entry: true, Name: "ＰＲＯＢＥ"}}}
}
