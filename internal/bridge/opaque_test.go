package bridge

import (
	"net/netip"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/bridge/opaque"
	"github.com/partylinkd/partylinkd/internal/bridge/relay"
	"github.com/partylinkd/partylinkd/internal/bridge/sitemux"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

var (
	firstCab   = netip.MustParseAddr("192.168.172.11")
	secondCab  = netip.MustParseAddr("192.168.172.12")
	anotherKey = wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{}))
	otherKey   = cabtest.WithFraming(anotherKey)
)

func borrowing(addrs ...netip.Addr) Config { return Config{Opaque: true, Borrow: addrs} }

// startHosting broadcasts twice, as a host does when its own client joins.
func startHosting(from *cabtest.Node) (finish func()) {
	port, info := recruit(from, 7)
	info.JoinNumber = 0
	port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
	return func() { port.Broadcast(&wire.FinishRecruit{RecruitInfo: info}) }
}

// recruitOnce gives an opaque bridge that has just started its proof.
func recruitOnce(from *cabtest.Node) *cabtest.Node {
	time.Sleep(settle)
	startHosting(from)()
	time.Sleep(10 * oneWay)
	return from
}

func TestOpaqueOverRoutedSubnets(t *testing.T) {
	inWorld(t, func(w *world) {
		routed := cabtest.NewLAN(w, encrypted)
		for _, prefix := range []string{"10.1.1.50/24", "10.2.2.50/24", "10.1.1.60/24", "10.2.2.60/24"} {
			w.linkedBridge(routed, prefix, borrowing())
		}
		list := w.listing(routed, "10.1.1.200/24")
		w.playBothWays(routed.NodeAt("10.1.1.11/24"), recruitOnce(routed.NodeAt("10.2.2.11/24")), cab.Config{})
		if time.Sleep(time.Minute); list.count() > 30 {
			w.Errorf("with two bridges on each LAN, two songs took %d datagrams", list.count())
		}
	})
}

func TestOpaqueOnOneMachineBetweenRoutedSubnets(t *testing.T) {
	inWorld(t, func(w *world) {
		routed := cabtest.NewLAN(w, encrypted)
		w.run(Config{
			Opaque: true, LANs: []LAN{
				FixedLAN("left", routed.NodeAt("10.1.1.1/24")), FixedLAN("right", routed.NodeAt("10.2.2.1/24")),
			},
		})
		w.playBothWays(routed.NodeAt("10.1.1.11/24"), recruitOnce(routed.NodeAt("10.2.2.11/24")), cab.Config{})
	})
}

func TestOpaqueWithBorrowedAddresses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.arcade(borrowing()) // the star's centre only passes things on
		a, b := w.arcade(borrowing(secondCab)), w.arcade(borrowing(firstCab))
		w.playBothWays(a.Node(), recruitOnce(b.NodeAt("192.168.172.12/24")), cab.Config{SongLength: 90 * time.Second})
		w.wantNoDrops(a.Bridge, b.Bridge)
		// One address goes back on exit, and the other when it has lain idle.
		a.stop()
		a.NodeAt("192.168.172.12/24")
		time.Sleep(time.Minute)
		b.NodeAt("192.168.172.11/24")
	})
}

func TestOpaqueCasesThatCannotWork(t *testing.T) {
	plain := cabtest.WithFraming(wire.Plain())
	for name, c := range map[string]struct {
		guests                    Config
		guestAt                   string
		hostFraming, guestFraming cabtest.Option
		want                      diag.Kind
	}{
		"no --borrow":        {borrowing(), "192.168.172.12/24", encrypted, encrypted, opaque.NeedsBorrow},
		"the same address":   {borrowing(firstCab), "192.168.172.11/24", encrypted, encrypted, opaque.CannotBorrow},
		"plain to encrypted": {borrowing(firstCab), "192.168.172.12/24", plain, encrypted, opaque.OtherFraming},
		"encrypted to plain": {borrowing(firstCab), "192.168.172.12/24", encrypted, plain, opaque.OtherFraming},
		"a translating site": {Config{}, "192.168.172.12/24", encrypted, encrypted, SitesIncompatible},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				hosts, guests := w.arcade(borrowing(), c.hostFraming), w.arcade(c.guests, c.guestFraming)
				list := guests.listing()
				recruitOnce(guests.NodeAt(c.guestAt)).Cab(cab.Config{Delivery: cab.DeliveryServer})
				time.Sleep(2 * settle)
				recruit(hosts.Node(), 7)
				w.wantSongs(list)
				w.wantFinding(guests.Bridge, c.want)
			})
		})
	}
}

// A recruit under another key would jam a cabinet's port, and fails the listing.
func TestOpaqueComparesKeysWithoutKnowingThem(t *testing.T) {
	for name, c := range map[string]struct {
		hosts  cabtest.Option
		proven bool
		want   diag.Kind
	}{
		"the same key":     {encrypted, true, ""},
		"another key":      {otherKey, true, opaque.OtherKeyOrVersions},
		"other versions":   {olderBuild, true, opaque.OtherKeyOrVersions},
		"no local recruit": {encrypted, false, opaque.NeedsLocalRecruit},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				hosts, guests := w.arcade(borrowing(), c.hosts), w.arcade(borrowing(firstCab))
				if guests.addDisk(); c.proven {
					recruitOnce(guests.NodeAt("192.168.172.12/24"))
				}
				guests.stop()
				guests.start()
				time.Sleep(time.Hour)
				list := guests.listing()
				for range 2 {
					finish := startHosting(hosts.cabMachine())
					if c.want == "" {
						w.wantSongs(list, 7)
					}
					finish()
					w.wantSongs(list)
				}
				if c.want != "" {
					w.wantFinding(guests.Bridge, c.want)
				}
			})
		})
	}
}

func TestOpaqueHoldsBackAHostThatChangesItsKeyInMidRecruit(t *testing.T) {
	inWorld(t, func(w *world) {
		hosts, guests := w.arcade(borrowing()), w.arcade(borrowing(firstCab))
		recruitOnce(guests.NodeAt("192.168.172.12/24"))
		list, host := guests.listing(), hosts.Node()
		startHosting(host)
		frame, _ := wire.Codec{Framing: anotherKey}.Append(nil,
			&wire.StartRecruit{RecruitInfo: recruitAt(host.Addr(), 8)})
		port, _ := host.ListenPacket(wire.PartyPort)
		port.Broadcast(frame)
		w.wantSongs(list, 7)
	})
}

func TestAnOpaquePeerReachesOnlyACabThatRecruits(t *testing.T) {
	inWorld(t, func(w *world) {
		a := w.arcade(borrowing())
		r, host := w.rogue(sitemux.Hello{Protocol: sitemux.Protocol, Opaque: true}), a.Node()
		w.forbidConnections(host)
		sealed, _ := a.Codec().Append(nil, &wire.HeartBeatRequest{})
		plain, _ := wire.Codec{Framing: wire.Plain()}.Append(nil, &wire.HeartBeatRequest{})
		try := func(frame []byte) {
			r.Open(relay.Target{Host: host.Addr()}, r).Send(wire.Frame{Body: frame})
			<-r.answers
		}
		try(sealed)
		port, info := recruit(host, 7)
		try(plain)
		try(sealed[:len(sealed)-1])
		info.JoinNumber = 2
		port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
		port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
		try(sealed)
	})
}
