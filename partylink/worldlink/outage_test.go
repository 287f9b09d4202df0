package worldlink

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

func TestTheClientIsReachableAfterAnOutageThatTheServerMissed(t *testing.T) {
	withFake(t, func(f *fake) {
		var info string
		f.with(func() { info, f.info, f.mute = f.info, "down", true })
		time.Sleep(15 * time.Second)
		f.with(func() { f.info, f.mute = info, false })
		for _, wait := range []time.Duration{maxRetry + time.Second, time.Minute} {
			time.Sleep(wait)
			s := f.snapshot()
			f.with(func() {
				if f.relay == nil || !s.Reachable() || s.Connects != 2 {
					f.Errorf("the server has us registered: %v; we say %+v", f.relay != nil, s)
				}
			})
		}
	})
}

func TestARefusalHasTheServersReason(t *testing.T) {
	const reason, shown = "the room is full\x1b[2J", "the room is full"
	host := netip.MustParseAddrPort("0.0.0.7:50100")
	withFake(t, func(f *fake) {
		wantRefusal := func(err error, want string) {
			t.Helper()
			refusal, ok := errors.AsType[*RefusedError](err)
			if !ok || !strings.HasPrefix(refusal.Reason, want) || strings.ContainsAny(err.Error(), "\x1b") {
				f.Errorf("got %v, want a refusal with %q", err, want)
			}
		}
		go func() {
			connect, _ := wlproto.ParseLine([]byte(<-f.heard))
			refusal := reply(connect, wlproto.CmdClose)
			refusal.Data = []byte(reason)
			f.relay.Write(reply(connect, wlproto.CmdAccept).Append(refusal.Append(nil))) // as a hub does
		}()
		_, err := f.client.Dial(f.Context(), host)
		wantRefusal(err, shown)

		conn, fromHost := f.dial()
		fromHost.Command, fromHost.Data = wlproto.CmdClose, []byte(reason)
		f.say(fromHost)
		_, err = conn.Read(make([]byte, 1))
		wantRefusal(err, shown)

		ctx, cancel := context.WithTimeout(f.Context(), time.Second)
		defer cancel()
		_, err = f.client.Dial(ctx, host)
		wantRefusal(err, "the host did not answer")
	})
}

func TestSnapshotIdentifiesOutageCause(t *testing.T) {
	for kind, info := range map[error]string{
		RelayUnreachable: `{"relayHost":"203.0.113.1","relayPort":9}`, NotALobby: "text", httpdial.CaptivePortal: "<html>",
	} {
		withFake(t, func(f *fake) {
			f.with(func() { f.info = info; f.node.Reset() })
			time.Sleep(maxRetry)
			if s := f.snapshot(); s.Reachable() || !errors.Is(s.Err, kind) {
				f.Errorf("snapshot is %+v, expected %v", s, kind)
			}
		})
	}
}

func TestAddressMismatchReplacesOnlyIdleRelayConnection(t *testing.T) {
	for hasParty, expectedConnects := range map[bool]int{false: 2, true: 1} {
		withFake(t, func(f *fake) {
			if hasParty {
				conn, _ := f.dial()
				defer conn.Close()
			}
			f.with(func() { f.postRejection = wlproto.FormatReason(wlproto.ErrRecruitAddressMismatch) })
			f.broadcast(wire.CmdStartRecruit, 7)
			time.Sleep(150 * time.Millisecond)
			f.with(func() { f.postRejection = "" })
			time.Sleep(2 * time.Second)
			if s := f.snapshot(); !s.Reachable() || s.Connects != expectedConnects {
				f.Errorf("with a party %v, snapshot is %+v, expected %d connections", hasParty, s, expectedConnects)
			}
		})
	}
}

func TestSnapshotIdentifiesBan(t *testing.T) {
	withFake(t, func(f *fake) {
		f.with(func() { f.refusal = "address is banned"; f.node.Reset() })
		time.Sleep(maxRetry)
		s := f.snapshot()
		if rejection, ok := errors.AsType[*RefusedError](s.Err); !ok || rejection.Code != wlproto.ErrBanned {
			f.Errorf("snapshot is %+v, expected a ban", s)
		}
	})
}

func TestStreamReportsCloseReason(t *testing.T) {
	closeWith := func(text string) func(*fake, wlproto.Line) {
		return func(f *fake, fromHost wlproto.Line) {
			fromHost.Command, fromHost.Data = wlproto.CmdClose, []byte(text)
			f.say(fromHost)
		}
	}
	for expected, end := range map[drops.Reason]func(*fake, wlproto.Line){
		wlproto.ErrHostDisconnected: closeWith("the host left the hub"),
		wlproto.ErrHostBanned:       closeWith("the host was banned from the hub"),
		"":                          closeWith("another server's text"),
		wlproto.ErrBanned: func(f *fake, _ wlproto.Line) {
			closeWith("address is banned")(f, wlproto.Line{})
			f.with(func() { f.relay.Close() })
		},
		ErrOffline: func(f *fake, _ wlproto.Line) { f.node.Reset() },
	} {
		withFake(t, func(f *fake) {
			conn, fromHost := f.dial()
			end(f, fromHost)
			io.Copy(io.Discard, conn)
			if actual := conn.(*stream).loadCloseReason(); actual != expected {
				f.Errorf("close reason is %q, expected %q", string(actual), string(expected))
			}
		})
	}
}

func TestRefusedErrorWrapsCause(t *testing.T) {
	for text, expected := range map[string]record.Cause{
		"the room is full":    {Code: record.RelayClosed, Detail: "room_full"},
		"the hub is stopping": {Code: record.HubStopped},
		"closed for repairs":  {Code: record.RelayClosed, Detail: "closed for repairs"},
	} {
		actual, _ := errors.AsType[record.Cause](newRefusedError(wlproto.Line{Data: []byte(text)}, ""))
		if actual != expected {
			t.Errorf("%q has the cause %v, expected %v", text, actual, expected)
		}
	}
}
