package bridge

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

// expectRosterIDs checks the host's and the guest's id in the roster of c.
func (w *world) expectRosterIDs(c *cabtest.Cab, hostID, guestID wire.UserID) {
	w.Helper()
	c.AwaitState(wire.StatePlay)
	members := c.Status().Party.Members
	for i, expected := range []wire.UserID{hostID, guestID} {
		if actual := members[i].Seats[0].UserID; actual != expected {
			w.Errorf("%s: id of member %d is %d, expected %d", c.Name, i, int64(actual), int64(expected))
		}
	}
}

func TestSitesExchangePseudonymsThroughCentre(t *testing.T) {
	inWorld(t, func(w *world) {
		w.accounts = true
		hostKey, guestKey := wlproto.NewPseudonymKey(), wlproto.NewPseudonymKey()
		w.arcade(Config{}) // the centre
		hosts, guests := w.arcade(Config{PseudonymKey: hostKey}), w.arcade(Config{PseudonymKey: guestKey})
		m := w.match(hosts.cabMachine(), guests.cabMachine(), cab.Config{}, cab.Config{})
		w.expectRosterIDs(m.host, 1111, guestKey.Pseudonym(2222))
		w.expectRosterIDs(m.guest, hostKey.Pseudonym(1111), 2222)
		m.finish()
	})
}

func TestSiteWithoutConfiguredKeySendsPseudonyms(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		w.accounts = true
		m := w.match(hosts.cabMachine(), guests.cabMachine(), cab.Config{}, cab.Config{})
		m.host.AwaitState(wire.StatePlay)
		if id := m.host.Status().Party.Members[1].Seats[0].UserID; int32(id) < 1<<30 {
			w.Errorf("the host received id %d", int64(id))
		}
		m.finish()
	})
}

func TestLinkMasksRecruitAndKeepsGuestID(t *testing.T) {
	inWorld(t, func(w *world) {
		key := wlproto.NewPseudonymKey()
		hosts, guests := w.arcade(Config{PseudonymKey: key}), w.arcade(Config{})
		time.Sleep(settle)
		port, listener := hosts.cabMachine().Port(wire.PartyPort), guests.cabMachine().Port(wire.PartyPort)
		info := recruitAt(hosts.cabMachine().Addr(), 7)
		info.Mecha.Seats[0].UserID, info.Mecha.Seats[1].UserID = 1111, wire.GuestUserID
		port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
		started := cabtest.Expect[*wire.StartRecruit](listener).Mecha
		port.Broadcast(&wire.FinishRecruit{RecruitInfo: info})
		finished := cabtest.Expect[*wire.FinishRecruit](listener).Mecha
		for _, mecha := range []wire.MechaInfo{started, finished} {
			if ids := mecha.UserIDs(); ids[0] != key.Pseudonym(1111) || ids[1] != wire.GuestUserID {
				w.Errorf("recruit has ids %d and %d", int64(ids[0]), int64(ids[1]))
			}
		}
	})
}

func TestLinkMasksUserIDsInUnknownLayout(t *testing.T) {
	inWorld(t, func(w *world) {
		key := wlproto.NewPseudonymKey() // as on two clones of one SD card
		hosts, guests := w.arcade(Config{PseudonymKey: key}), w.arcade(Config{PseudonymKey: key})
		time.Sleep(settle)
		host, guest := w.seatNewCabs(hosts.cabMachine(), guests.cabMachine(), hosts.Codec(), guests.Codec(), bridgeAddr)
		hostPseudonym, guestPseudonym := int64(key.Pseudonym(1111)), int64(key.Pseudonym(2222))
		guest.send(99, []byte(`{"Owner":"2222"}`))
		host.want(99, fmt.Appendf(nil, `{"Owner":"%d"}`, guestPseudonym))
		host.send(wire.CmdPartyMemberInfo, newLayout(int64(1111), guestPseudonym))
		guest.want(wire.CmdPartyMemberInfo, newLayout(hostPseudonym, int64(2222)))

		mecha := mechaAt(guests.cabMachine().Addr(), 7)
		mecha.Seats[1].UserID = 3333
		guest.session.Send(&wire.UpdateMechaInfo{Mecha: mecha})
		if body := host.next(wire.CmdUpdateMechaInfo); bytes.Contains(body, []byte(",3333]")) {
			w.Errorf("UpdateMechaInfo has the real id: %s", body)
		}
		guest.send(99, newLayout(int64(3333)))
		host.want(99, newLayout(int64(key.Pseudonym(3333))))
	})
}

// Other WorldLink servers forward any id, and older hubs issue pseudonyms with bit 31 set.
func TestGatewaySanitizesRemoteUserID(t *testing.T) {
	const remoteID, sanitizedID = 1<<47 | 1<<31 | 5, 1<<47 | 1<<30 | 5
	inWorld(t, func(w *world) {
		server, key := cabtest.NewLAN(w), wlproto.NewPseudonymKey()
		a := w.arcade(Config{Gateway: &Gateway{Name: "lobby", Network: server.Node().Network}, PseudonymKey: key})
		player := server.Node()
		start := func(node *cabtest.Node, role cab.Role, id wire.UserID) *cabtest.Cab {
			return node.Cab(cab.Config{
				Role: role, Relayed: node == player, Songs: 1, SongLength: song,
				Players: []cab.Player{&steady{name: "P", id: id}},
			})
		}
		local, remote := start(a.cabMachine(), cab.Host, 1111), start(player, cab.Join, remoteID)
		w.expectRosterIDs(local, 1111, sanitizedID)
		w.expectRosterIDs(remote, key.Pseudonym(1111), remoteID)
		for _, c := range []*cabtest.Cab{local, remote} {
			c.AwaitResult()
			c.Stop()
		}
		start(player, cab.Host, remoteID)
		w.expectRosterIDs(start(a.cabMachine(), cab.Join, 1111), sanitizedID, 1111)
	})
}
