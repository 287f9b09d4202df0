package transport_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan/memlan"
)

var codec = wire.Codec{Framing: wire.Plain(), Versions: wire.Versions{ROM: 1, Data: 1}}

// A rig is a session, and the bare connection at its other end.
type rig struct {
	*transport.Session
	received <-chan transport.Received
	peer     net.Conn
	drops    *drops.Counter
	start    time.Time
}

func run(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		l := memlan.New(1)
		a, b := l.MustAdd("10.0.0.1/24"), l.MustAdd("10.0.0.2/24")
		listener, _ := b.Listen(wire.PartyPort)
		conn, err := a.Dial(t.Context(), netip.AddrPortFrom(b.Addr(), wire.PartyPort))
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{drops: drops.New(zerolog.Nop()), start: time.Now()}
		r.peer, _ = listener.Accept()
		r.Session = transport.StartSession(conn, transport.SessionConfig{Codec: codec, Drops: r.drops})
		r.received = r.Feed()
		defer r.Wait()
		defer r.Close()
		test(t, r)
	})
}

func (r *rig) write(c wire.Codec, m wire.Message) {
	sealed, _ := c.Append(nil, m)
	r.peer.Write(sealed)
}

func (r *rig) awaitEnd() error {
	for range r.received {
	}
	return r.Err()
}

func TestHeartbeatsGoOutAndAreAnswered(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		time.AfterFunc(5*time.Second, func() { r.write(codec, &wire.HeartBeatRequest{}) })
		reader := wire.NewReader(r.peer)
		for _, want := range []struct {
			second  time.Duration
			command wire.Command
		}{{3, wire.CmdHeartBeatRequest}, {5, wire.CmdHeartBeatResponse}, {6, wire.CmdHeartBeatRequest}, {9, wire.CmdHeartBeatRequest}} {
			sealed, _ := reader.Next()
			if frame, err := codec.Open(nil, sealed); frame.Command != want.command || time.Since(r.start) != want.second*time.Second {
				t.Fatalf("got %v, %v after %v; want %v", frame.Command, err, time.Since(r.start), want)
			}
		}
	})
}

func TestOnlyRequestsKeepASessionAlive(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		time.Sleep(wire.HeartbeatTimeout) // just in time
		r.write(codec, &wire.HeartBeatRequest{})
		time.Sleep(5 * time.Second)
		r.write(codec, &wire.HeartBeatResponse{})
		r.write(codec, &wire.ClientState{})
		if err := r.awaitEnd(); err != transport.ErrSilent || time.Since(r.start).Truncate(time.Second) != 12*time.Second {
			t.Errorf("ended after %v: %v", time.Since(r.start), err)
		}
	})
}

func TestOtherVersionsAreSkippedAndUnknownCommandsPassed(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.write(wire.Codec{Framing: wire.Plain()}, &wire.ClientState{})
		sealed, _ := codec.Framing.Seal(nil, wire.Frame{Versions: codec.Versions, Command: 99, Body: []byte("news")})
		r.peer.Write(sealed)
		if got := <-r.received; got.Message != nil || string(got.Frame.Body) != "news" || r.drops.Counts()[string(wire.ErrVersion)] != 1 {
			t.Errorf("got %+v, with drops %v", got, r.drops.Counts())
		}
	})
}

func TestBadInputEndsTheSessionWithACountedReason(t *testing.T) {
	outOfRange, _ := codec.Framing.Seal(nil, wire.Frame{Versions: codec.Versions, Command: wire.CmdClientState, Body: []byte(`{"State":99}`)})
	for want, input := range map[wire.Fault][]byte{
		wire.ErrSize: {0xff, 0xff, 0xff, 0x7f}, wire.ErrTruncated: outOfRange[:10], wire.ErrRange: outOfRange,
	} {
		run(t, func(t *testing.T, r *rig) {
			r.peer.Write(input)
			r.peer.Close()
			if err := r.awaitEnd(); !errors.Is(err, want) || r.drops.Counts()[string(want)] != 1 {
				t.Errorf("got %v with drops %v; want %v", err, r.drops.Counts(), want)
			}
		})
	}
}

func TestAPeerThatStopsReadingNeverBlocksTheSender(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		sent := 0
		for ; r.Err() == nil; sent++ {
			r.Send(&wire.PartyPlayInfo{})
			synctest.Wait()
		}
		const size, held = 212, 2 * 64 << 10 // by the network, and by the session
		if r.Err() != transport.ErrSlowPeer || sent < held/size || sent > held/size+4 || time.Since(r.start) != 0 {
			t.Errorf("ended after %d frames and %v: %v", sent, time.Since(r.start), r.Err())
		}
	})
}

func TestCloseSendsWhatIsQueued(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		r.Send(&wire.ClientState{State: wire.StateWait})
		r.Close()
		if got, err := io.ReadAll(r.peer); len(got) != 36 || err != nil {
			t.Errorf("the peer read %q, %v", got, err)
		}
		if r.Wait(); time.Since(r.start) > time.Second {
			t.Errorf("a peer that does not close held the session for %v", time.Since(r.start))
		}
	})
}

func TestOnlyARecycledMessageIsUsedAgain(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		pass := func(sent wire.PartyPlayInfo) *wire.PartyPlayInfo {
			r.write(codec, &sent)
			got := (<-r.received).Message.(*wire.PartyPlayInfo)
			if *got != sent {
				t.Errorf("got %+v; want %+v", *got, sent)
			}
			return got
		}
		first := pass(wire.PartyPlayInfo{Chain: 1, FullChain: true})
		r.Recycle(first)
		second, third := pass(wire.PartyPlayInfo{Chain: 2}), pass(wire.PartyPlayInfo{Chain: 3})
		if second != first || third == second {
			t.Errorf("the messages are at %p, %p and %p", first, second, third)
		}
	})
}
