package bridge

import (
	"bytes"
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/tunnel"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func TestGuestsThatCannotBeCarriedAreAnswered(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := hosts.Node(), guests.Node()
		w.forbidConnections(host)
		port, info := recruit(host, 7)

		probe := guest.Connect(bridgeAddr, wire.PartyPort)
		probe.AwaitEnd()
		w.wantAnswer(askBridge(guest, 8), wire.JoinNoRecruit)

		info.JoinNumber = 2
		port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
		w.wantAnswer(askBridge(guest, 7), wire.JoinFull)

		// The request and the end of the recruit cross on the link.
		port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
		w.wantAnswer(askBridge(guest, 7), wire.JoinNoRecruit)
		w.wantAnswer(askBridge(guest, 7), wire.JoinNoRecruit)

		recruit(host, 9)
		w.internet.Partition(hosts.uplink.node)
		w.wantAnswer(askBridge(guest, 9), wire.JoinNoRecruit)
	})
}

// Its FinishRecruit may have been lost, and a connection would end its song.
func TestAHostThatMissedABroadcastIsNotDialled(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		w.forbidConnections(hosts.cabMachine())
		recruit(hosts.cabMachine(), 7)
		time.Sleep(wire.RecruitInterval + time.Second)
		w.wantAnswer(askBridge(guests.Node(), 7), wire.JoinNoRecruit)
	})
}

// After a pause of the process, a join may be read before a FinishRecruit that came first.
func TestBridgeReadsPendingFinishBeforeDial(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		hosts.stop()
		hosts.node.Network = lan.Wrap(hosts.node.Network, lan.Hooks{Filter: func(p *lan.Packet) bool {
			if f, err := hosts.Codec().Open(nil, p.Data); err == nil && f.Command == wire.CmdFinishRecruit {
				time.Sleep(time.Second)
			}
			return true
		}})
		hosts.start()
		time.Sleep(2 * settle)

		w.forbidConnections(hosts.cabMachine())
		port, info := recruit(hosts.cabMachine(), 7)
		port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
		w.wantAnswer(askBridge(guests.Node(), 7), wire.JoinNoRecruit)
	})
}

func TestAHostThatTakesNoConnection(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		recruit(hosts.Node(), 7)
		w.wantAnswer(askBridge(guests.Node(), 7), wire.JoinNoRecruit)
		if dropped := hosts.Snapshot().Drops; dropped["host_unreachable"] != 1 {
			w.Errorf("drops: %v", dropped)
		}
	})
}

// seatGuest joins a scripted guest to a scripted host.
func seatGuest(w *world, hosts, guests *arcade) (host, guest *cabtest.Session) {
	door := hosts.cabMachine().Door(wire.PartyPort)
	recruit(hosts.cabMachine(), 7)
	guest, host = askBridge(guests.cabMachine(), 7), door.Accept()
	if from := cabtest.Expect[*wire.RequestJoin](host).Mecha.Addr; from != bridgeAddr {
		w.Errorf("the host sees its guest at %v", from)
	}
	host.Send(&wire.JoinResult{Result: wire.JoinSuccess})
	w.wantAnswer(guest, wire.JoinSuccess)
	return host, guest
}

// A second connection from the bridge's address would replace the first.
func TestASecondGuestDoesNotDisplaceTheFirst(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		w.wantAnswer(askBridge(guests.Node(), 7), wire.JoinFull)
		guest.Send(&wire.ClientState{State: wire.StateJoined})
		cabtest.Expect[*wire.ClientState](host)
	})
}

func wantLeft(host *cabtest.Session) {
	for cabtest.Expect[*wire.ClientState](host).State != wire.StateWait {
	}
	host.AwaitEnd()
}

func TestARefusedSessionEndsEvenWithoutTheLink(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		door := hosts.cabMachine().Door(wire.PartyPort)
		recruit(hosts.cabMachine(), 7)
		askBridge(guests.Node(), 7)
		host := door.Accept()
		w.internet.Partition(hosts.uplink.node)
		refused := time.Now()
		host.Send(&wire.JoinResult{Result: wire.JoinFull})
		if wantLeft(host); time.Since(refused) > time.Second {
			w.Errorf("the session lingered for %v", time.Since(refused))
		}
	})
}

// A cabinet does not notice a closed connection.
func TestACabIsToldWhenTheOtherVanishes(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		host.Close()
		cabtest.Expect[*wire.Kick](guest)
	})
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		guest.Close()
		wantLeft(host)
	})
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		guests.stop()
		cabtest.Expect[*wire.Kick](guest)
		wantLeft(host)
	})
}

func TestAFloodEndsItsParty(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := seatGuest(w, hosts, guests)
		send := func(n int, interval time.Duration) {
			for range n {
				guest.Send(&wire.ClientState{State: wire.StateJoined})
				time.Sleep(interval)
			}
		}
		send(500, 10*time.Millisecond)
		w.wantNoDrops(hosts.Bridge, guests.Bridge)
		send(2*relay.MaxRate, 0)
		cabtest.Expect[*wire.Kick](guest)
		wantLeft(host)
	})
}

// A rogue is a site that has the secret, and says what it likes.
type rogue struct {
	*sitemux.Mux
	answers chan wire.JoinResultID
}

func (w *world) rogue(hello sitemux.Hello) *rogue {
	endpoint, err := tunnel.New(tunnel.Config{
		Secret: w.secret, Peers: []string{"10.0.0.1:50200"}, ListenUDP: w.internet.MustAdd("10.0.0.66/24").ListenUDP,
	})
	if err != nil {
		w.Fatal(err)
	}
	test.Run(w, endpoint.Run)
	link := <-endpoint.Links()
	r := &rogue{sitemux.New(muxLink{link}, nil), make(chan wire.JoinResultID, 64)}
	go func() {
		for data := range link.Messages() {
			r.Receive(data)
		}
	}()
	r.Mux.Send(hello)
	time.Sleep(settle)
	return r
}

func (r *rogue) Send(wire.Frame)                                {}
func (r *rogue) SendTimes(relay.StartTimes)                     {}
func (r *rogue) Close(answer wire.JoinResultID, _ record.Cause) { r.answers <- answer }

func (r *rogue) join(target relay.Target) relay.Peer {
	peer := r.Open(target, r)
	peer.Send(frameOf(&wire.RequestJoin{
		Mecha: mechaAt(netip.MustParseAddr("8.8.8.8"), target.Music), Layout: wire.LayoutNew,
	}))
	return peer
}

func frameOf(m wire.Message) wire.Frame {
	f, err := wire.NewFrame(wire.Versions{}, m)
	if err != nil {
		panic(err)
	}
	return f
}

func TestAPeerReachesOnlyACabThatRecruits(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.arcade(Config{})
		list, r := a.listing(), w.rogue(sitemux.Hello{Protocol: sitemux.Protocol})
		w.forbidConnections(a.cabMachine())
		for _, target := range []relay.Target{{Host: a.cabMachine().Addr()}, {Ticks: 1, Music: 7}} {
			if r.join(target); <-r.answers != wire.JoinNoRecruit {
				w.Errorf("%+v is not refused", target)
			}
		}

		start := frameOf(&wire.StartRecruit{RecruitInfo: recruitAt(spareAddr, 7)})
		start.Body = bytes.Replace(start.Body, []byte("[true,false]"), []byte("[true]"), 1)
		for _, m := range []sitemux.Message{
			sitemux.Recruit{Frame: start},
			sitemux.Recruit{Frame: frameOf(&wire.AdvocateDelivery{Addr: spareAddr})},
			sitemux.Datagram{Host: spareAddr, Sealed: make([]byte, 36)},
		} {
			r.Mux.Send(m)
		}
		time.Sleep(time.Second)
		if dropped := a.Snapshot().Drops; list.count() > 0 || dropped["malformed_body"] != 1 ||
			dropped["not_a_recruit"] != 2 {
			w.Errorf("%d datagrams reached the LAN, and the drops are %v", list.count(), dropped)
		}
	})
}

func TestAPeerPassesACabOnlyValidFrames(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.arcade(Config{})
		r, door := w.rogue(sitemux.Hello{Protocol: sitemux.Protocol}), a.cabMachine().Door(wire.PartyPort)
		_, info := recruit(a.cabMachine(), 7)
		peer := r.join(relay.Target{Ticks: info.StartTicks, Music: 7})
		host := door.Accept()
		peer.Send(frameOf(&wire.StartPlay{}))
		peer.Send(frameOf(&wire.ResponseMeasure{}))
		peer.Send(wire.Frame{Command: 99, Body: []byte("newer")})
		peer.Send(wire.Frame{Command: wire.CmdClientState, Body: []byte(`{"State":77}`)})
		wantLeft(host) // a session that is sent a bad frame ends without this
		dropped, timeline := a.Snapshot().Drops, []byte(a.Timeline())
		if dropped["command_in_wrong_direction"] != 2 || dropped["value_out_of_range"] != 1 {
			w.Errorf("drops: %v", dropped)
		}
		if bytes.Contains(timeline, []byte("Measure")) || !bytes.Contains(timeline, []byte("99")) {
			w.Errorf("want the unknown command passed, and no surplus measure:\n%s", timeline)
		}
	})
}

func TestNothingCrossesToAnIncompatibleSite(t *testing.T) {
	for _, hello := range []sitemux.Hello{{Protocol: sitemux.Protocol + 1},
		{Protocol: sitemux.Protocol, Opaque: true}} {
		inWorld(t, func(w *world) {
			a := w.arcade(Config{})
			list, r := a.listing(), w.rogue(hello)
			r.Mux.Send(sitemux.Recruit{Frame: frameOf(&wire.StartRecruit{RecruitInfo: recruitAt(spareAddr, 7)})})
			w.wantSongs(list)
			w.wantFinding(a.Bridge, SitesIncompatible)
		})
	}
}
