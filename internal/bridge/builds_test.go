package bridge

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

// A newCab is one end of a session, of a build that sends what no known one does.
type newCab struct {
	world    *world
	session  *transport.Session
	frames   <-chan transport.Received
	versions wire.Versions
}

func (w *world) newCab(conn net.Conn, err error, codec wire.Codec) *newCab {
	if err != nil {
		w.Fatal(err)
	}
	codec.AnyVersion = true
	s := transport.StartSession(conn, transport.SessionConfig{Codec: codec, Raw: true, Drops: drops.New(zerolog.Nop())})
	w.Cleanup(func() { s.Close(); s.Wait() })
	return &newCab{w, s, s.Feed(), codec.Versions}
}

func (c *newCab) send(command wire.Command, body []byte) {
	c.session.SendFrame(wire.Frame{Versions: c.versions, Command: command, Body: body})
}

// next returns the body of the next frame with the given command, without its fill.
func (c *newCab) next(command wire.Command) []byte {
	c.world.Helper()
	for r := range c.frames {
		if r.Frame.Command == command {
			return bytes.TrimRight(r.Frame.Body, "\x00")
		}
	}
	c.world.Fatalf("the session ended before %v: %v", command, c.session.Err())
	return nil
}

func (c *newCab) want(command wire.Command, body []byte) {
	c.world.Helper()
	if got := c.next(command); !bytes.Equal(got, body) {
		c.world.Errorf("%v is\n%q, want\n%q", command, got, body)
	}
}

// seatNewCabs joins a guest with user id 2222 to a host with 1111. The guest
// finds the recruit at the address via.
func (w *world) seatNewCabs(
	hostOn, guestOn *cabtest.Node, hostCodec, guestCodec wire.Codec, via netip.Addr,
) (host, guest *newCab) {
	listener, _ := hostOn.Listen(wire.PartyPort)
	defer listener.Close()
	info, mecha := recruitAt(hostOn.Prefix().Addr(), 7), mechaAt(guestOn.Prefix().Addr(), 7)
	info.Mecha.Seats[0].UserID, mecha.Seats[0].UserID = 1111, 2222
	hostOn.Port(wire.PartyPort).Broadcast(&wire.StartRecruit{RecruitInfo: info})
	time.Sleep(2 * time.Second)
	conn, err := guestOn.Dial(w.Context(), netip.AddrPortFrom(via, wire.PartyPort))
	guest = w.newCab(conn, err, guestCodec)
	request := frameOf(&wire.RequestJoin{Mecha: mecha, Layout: wire.LayoutNew}).Body
	guest.send(wire.CmdRequestJoin, bytes.Replace(request, []byte(`"Entrys"`), []byte(`"Plate":[1,1],"Entrys"`), 1))
	conn, err = listener.Accept()
	host = w.newCab(conn, err, hostCodec)
	host.next(wire.CmdRequestJoin)
	host.session.Send(&wire.JoinResult{Result: wire.JoinSuccess})
	guest.next(wire.CmdJoinResult)
	return host, guest
}

// newLayout returns a binary body that holds the given addresses and user ids.
func newLayout(values ...any) (body []byte) {
	for _, value := range values {
		if addr, ok := value.(netip.Addr); ok {
			value = wire.AddrToUint32(addr)
		}
		body, _ = binary.Append(append(body, 7), binary.LittleEndian, value)
	}
	return append(body, bytes.Repeat([]byte{9}, 220)...)
}

func TestCabsOfOneVersionMaySendWhatNobodyHasSeen(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := w.seatNewCabs(hosts.cabMachine(), guests.cabMachine(), hosts.Codec(), guests.Codec(), bridgeAddr)
		own := hosts.cabMachine().Addr() // of both cabs
		for range 2 {
			for _, command := range []wire.Command{wire.CmdPartyMemberInfo, wire.CmdPartyPlayInfo, 99} {
				host.send(command, newLayout(own, bridgeAddr))
				guest.want(command, newLayout(bridgeAddr, own))
			}
			for _, command := range []wire.Command{wire.CmdClientPlayInfo, 99} {
				guest.send(command, newLayout(own, bridgeAddr))
				host.want(command, newLayout(bridgeAddr, own))
			}
			guest.send(wire.CmdUpdateMechaInfo,
				[]byte(`{"MechaInfo":{"FumenDifs":[5,0],"Owner":3232279563,"UserType":[0,0]}}`))
			host.want(wire.CmdUpdateMechaInfo,
				[]byte(`{"MechaInfo":{"FumenDifs":[5,0],"Owner":3232279602,"UserType":[0,0]}}`))
		}
		w.wantNoDrops(hosts.Bridge, guests.Bridge)
		seen := make(map[string]bool)
		commands := make(map[wire.Command]bool)
		for _, f := range hosts.Snapshot().Surprises {
			if seen[f.String()] {
				w.Errorf("reported twice: %v", f)
			}
			seen[f.String()], commands[f.Command] = true, true
		}
		if len(commands) != 6 {
			w.Errorf("want surprises in six commands, got %v", seen)
		}
	})
}

// A filler in the known layout would be too short for such a host.
func TestNoReportIsMadeUpForAnUnknownLayout(t *testing.T) {
	twoSites(t, func(w *world, hosts, guests *arcade) {
		host, guest := w.seatNewCabs(hosts.cabMachine(), guests.cabMachine(), hosts.Codec(), guests.Codec(), bridgeAddr)
		host.send(wire.CmdPartyMemberInfo, newLayout())
		host.session.Send(&wire.StartPlay{})
		for range 2 {
			time.Sleep(5 * time.Second)
			guest.send(wire.CmdClientPlayInfo, newLayout())
			host.want(wire.CmdClientPlayInfo, newLayout())
		}
	})
}

func TestAnUnknownLayoutDoesNotReachAnotherVersion(t *testing.T) {
	inWorld(t, func(w *world) {
		hosts := w.arcade(Config{})
		guests := w.arcade(Config{MixVersions: true, Music: []int32{7}, Versions: olderVersions}, olderBuild)
		time.Sleep(settle)
		host, guest := w.seatNewCabs(hosts.cabMachine(), guests.cabMachine(), hosts.Codec(), guests.Codec(), bridgeAddr)
		roster := frameOf(&wire.PartyMemberInfo{}).Body
		host.send(wire.CmdPartyMemberInfo, append(slices.Clone(roster), "a longer body"...))
		guest.want(wire.CmdPartyMemberInfo, nil)
		host.send(wire.CmdPartyMemberInfo, newLayout())
		guest.next(wire.CmdKick)
		if dropped := guests.Snapshot().Drops; dropped["frame_not_convertible"] != 1 {
			w.Errorf("drops: %v", dropped)
		}
	})
}

// The versions that a WorldLink player claims prove nothing of its build.
func TestAStrangersRosterMustReadInAKnownCabsLayout(t *testing.T) {
	roster := func(layout wire.Layout, music int32, more string) []byte {
		members := [2]wire.MechaInfo{mechaAt(bridgeAddr, music), wire.BlankMechaInfo()}
		return append(frameOf(&wire.PartyMemberInfo{Members: members, Layout: layout}).Body, more...)
	}
	madeUp := roster(wire.LayoutNew, 7, "")
	madeUp[1+4+4+1+8+4+len(mechaAt(bridgeAddr, 7).Seats[0].Name)] = 99 // the first seat's difficulty
	for name, test := range map[string]struct {
		body []byte
		want wire.Command
	}{
		"a longer body":                 {roster(wire.LayoutNew, 7, "more"), wire.CmdPartyMemberInfo},
		"a longer body of another song": {roster(wire.LayoutNew, 8, "more"), wire.CmdKick},
		"the other layout":              {roster(wire.LayoutOld, 7, ""), wire.CmdKick},
		"a made-up difficulty":          {madeUp, wire.CmdKick},
		"no layout":                     {newLayout(), wire.CmdKick},
	} {
		inWorld(t, func(w *world) {
			server := cabtest.NewLAN(w)
			gateway, player := &Gateway{Network: server.Node().Network}, server.Node()
			a := w.arcade(Config{Gateway: gateway, Music: []int32{7}, Versions: server.Codec().Versions})
			time.Sleep(settle)
			listener, _ := player.Listen(wire.PartyPort)
			defer listener.Close()
			recruit(player, 7)
			conn, err := a.cabMachine().Dial(w.Context(), netip.AddrPortFrom(bridgeAddr, wire.PartyPort))
			guest := w.newCab(conn, err, a.Codec())
			guest.session.Send(&wire.RequestJoin{Mecha: mechaAt(a.cabMachine().Addr(), 7), Layout: wire.LayoutNew})
			conn, err = listener.Accept()
			host := w.newCab(conn, err, server.Codec())
			host.session.Send(&wire.JoinResult{Result: wire.JoinSuccess})
			guest.next(wire.CmdJoinResult)
			host.send(wire.CmdPartyMemberInfo, test.body)
			if got := (<-guest.frames).Frame.Command; got != test.want {
				w.Errorf("after %s the cab gets %v, want %v", name, got, test.want)
			}
		})
	}
}

func TestAStrangerCannotJoinOnAMadeUpDifficulty(t *testing.T) {
	inWorld(t, func(w *world) {
		server := cabtest.NewLAN(w)
		gateway, player := &Gateway{Network: server.Node().Network}, server.Node()
		a := w.arcade(Config{Gateway: gateway, Versions: server.Codec().Versions})
		time.Sleep(settle)
		listener, _ := a.cabMachine().Listen(wire.PartyPort)
		defer listener.Close()
		recruit(a.cabMachine(), 7)
		conn, err := player.Dial(w.Context(), netip.AddrPortFrom(gateway.Network.Prefix().Addr(), wire.PartyPort))
		guest := w.newCab(conn, err, server.Codec())
		request := frameOf(&wire.RequestJoin{Mecha: mechaAt(player.Addr(), 7), Layout: wire.LayoutNew}).Body
		guest.send(wire.CmdRequestJoin, regexp.MustCompile(`"FumenDifs":\[\d`).ReplaceAll(request, []byte(`"FumenDifs":[99`)))
		guest.want(wire.CmdJoinResult, frameOf(&wire.JoinResult{Result: wire.JoinNoRecruit}).Body)
		if dropped := a.Snapshot().Drops; dropped["unknown_difficulty"] != 1 {
			w.Errorf("drops: %v", dropped)
		}
	})
}

func TestAGatewayHidesUserIDsInAnUnknownLayout(t *testing.T) {
	for _, localHosts := range []bool{true, false} {
		inWorld(t, func(w *world) {
			server, key := cabtest.NewLAN(w), wlproto.NewPseudonymKey() // unlike a hub, it hides nothing
			gateway, player, plain := server.Node().Network, server.Node(), server.Codec()
			a := w.arcade(Config{
				Gateway: &Gateway{Name: "hub", Network: gateway}, PseudonymKey: key,
				Music: []int32{7}, Versions: plain.Versions,
			})
			time.Sleep(settle)
			if localHosts {
				host, guest := w.seatNewCabs(a.cabMachine(), player, a.Codec(), plain, gateway.Prefix().Addr())
				host.send(wire.CmdPartyMemberInfo, newLayout(int64(1111)))
				if got := guest.next(wire.CmdPartyMemberInfo); bytes.Equal(got, newLayout(int64(1111))) {
					w.Error("the lobby gets the host's id")
				}
				return
			}
			host, guest := w.seatNewCabs(player, a.cabMachine(), plain, a.Codec(), bridgeAddr)
			guest.send(99, newLayout(int64(2222)))
			hidden := host.next(99)
			if bytes.Equal(hidden, newLayout(int64(2222))) {
				w.Error("the lobby gets the guest's id")
			}
			host.send(wire.CmdPartyMemberInfo, hidden)
			guest.want(wire.CmdPartyMemberInfo, newLayout(int64(2222)))
		})
	}
}
