package rendezvous

import (
	"bytes"
	"crypto/ed25519"
	"math/rand/v2"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A rig is a server whose packets are handed in and collected directly. Whole
// links through a server are tested in package tunnel.
type rig struct {
	net.PacketConn
	*Server
	t    *testing.T
	sent map[netip.AddrPort][][]byte
}

func (r *rig) Close() error        { return nil }
func (r *rig) LocalAddr() net.Addr { return &net.UDPAddr{} }
func (r *rig) WriteTo(packet []byte, to net.Addr) (int, error) {
	r.sent[lan.AddrPort(to)] = append(r.sent[lan.AddrPort(to)], bytes.Clone(packet))
	return len(packet), nil
}

func withRig(t *testing.T, config Config, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, sent: make(map[netip.AddrPort][][]byte)}
		config.Listen, config.ListenUDP = ":1", func(uint16) (net.PacketConn, error) { return r, nil }
		r.Server, _ = New(config)
		test(r)
	})
}

// assertResult hands the server a packet, which it must drop for a reason, or take.
func (r *rig) assertResult(reason drops.Reason, packet []byte, from netip.AddrPort) {
	r.t.Helper()
	if err := r.handle(packet, byUDP(from)); (err != nil) != (reason != "") || err != nil && err != reason {
		r.t.Fatalf("got %v, want %q", err, reason)
	}
}

func byUDP(addr netip.AddrPort) source {
	return source{addr: addr, reply: net.UDPAddrFromAddrPort(addr)}
}

func (r *rig) last(to netip.AddrPort) []byte { return r.sent[to][len(r.sent[to])-1] }

type visitor struct {
	*rig
	key    ed25519.PrivateKey
	addr   netip.AddrPort
	join   join
	ticket ticket
}

func newKey() ed25519.PrivateKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return key
}

func host(n int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}), 1)
}

// visit returns a site that has a signed cookie, but has not registered.
func (r *rig) visit(key ed25519.PrivateKey, addr netip.AddrPort) *visitor {
	v := &visitor{rig: r, key: key, addr: addr}
	v.join = join{Group: groupKey(key.Public().(ed25519.PublicKey)), Site: rand.Uint64()}
	return v.fetchCookie()
}

func (v *visitor) fetchCookie() *visitor {
	v.join.Cookie = cookie{}
	v.assertResult("", encode(kindJoin, v.join), v.addr)
	response, _ := decode[challenge](v.last(v.addr))
	v.join.Cookie = response.Cookie
	copy(v.join.Signature[:], ed25519.Sign(v.key, v.join.signed()))
	return v
}

func (v *visitor) register(refusal drops.Reason) *visitor {
	v.t.Helper()
	v.assertResult(refusal, encode(kindJoin, v.join), v.addr)
	response, _, _ := decodeStatus(v.last(v.addr))
	v.ticket = response.Ticket
	return v
}

// data returns a packet that v sends to another site, or gets from it.
func (v *visitor) data(remote *visitor, size int) []byte {
	return data{v.ticket, Member{Site: remote.join.Site}}.encode(make([]byte, size))
}

func (v *visitor) reaches(remote *visitor) bool {
	v.t.Helper()
	before := len(v.sent[remote.addr])
	v.assertResult("", v.data(remote, 7), v.addr)
	return len(v.sent[remote.addr]) > before && bytes.Equal(v.last(remote.addr), remote.data(v, 7))
}

func (v *visitor) assertReaches(remote *visitor) {
	v.t.Helper()
	if !v.reaches(remote) {
		v.t.Fatal("the data did not arrive")
	}
}

func (r *rig) pair() (a, b *visitor) {
	key := newKey()
	return r.visit(key, host(1)).register(""), r.visit(key, host(2)).register("")
}

func TestStrangersCannotDisturbAGroup(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		a, b := r.pair()
		time.Sleep(time.Second)

		// This one has seen all of a's packets, but lacks the key.
		untrusted := &visitor{rig: r, key: newKey(), addr: host(3), join: a.join}
		untrusted.fetchCookie().register(dropSignature)
		r.assertResult(dropUnregistered, a.data(b, 1), untrusted.addr)
		r.assertResult("", encode(kindLeave, leave{a.ticket}), untrusted.addr)
		// This one forges a's address, but cannot see its ticket.
		r.assertResult(dropUnregistered, untrusted.data(b, 1), a.addr)
		r.assertResult("", encode(kindLeave, leave{}), a.addr)
		// This one is in a group of its own.
		if r.visit(newKey(), host(5)).register("").reaches(a) {
			t.Error("data crossed between groups")
		}
		b.assertReaches(a)

		old := *a
		a.addr = host(4)
		a.fetchCookie().register("")
		old.register(dropReplay)
		b.assertReaches(a)
	})
}

// Behind carrier NAT, a stranger has the same public address as a site.
func TestABusyNeighbourCannotDisplaceASite(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		a, b := r.pair()
		neighbour := netip.AddrPortFrom(a.addr.Addr(), 2)
		for second := 1; second <= 3*int(cookieTTL/time.Second); second++ {
			time.Sleep(time.Second)
			if second%int(cookieTTL/time.Second) == 0 {
				for range 2 * signaturesPerSubscriber {
					r.handle(encode(kindJoin, r.visit(newKey(), neighbour).join), byUDP(neighbour))
				}
				r.visit(newKey(), neighbour).register(dropJoinRate)
				a.fetchCookie()
				b.fetchCookie()
			}
			a.register("").assertReaches(b.register(""))
		}
		// One check is all that a registration is owed.
		time.Sleep(time.Millisecond)
		a.fetchCookie().register(dropJoinRate)
	})
}

func TestNothingGoesToWhoDidNotAsk(t *testing.T) {
	withRig(t, Config{}, func(r *rig) {
		a, b := r.pair()
		third, forged := host(9), encode(kindJoin, a.join)
		r.assertResult("", forged, third)
		r.assertResult(dropMalformed, forged[:len(forged)-1], third)
		b.assertReaches(a)
		if got := r.sent[third]; len(got) != 1 || len(got[0]) > len(forged)/4 {
			t.Errorf("%d bytes in its name brought a third party %q", len(forged), got)
		}

		// Data forged in a's name does not keep it registered, nor does an old cookie.
		for range registrationTTL / time.Second {
			time.Sleep(time.Second)
			a.assertReaches(b.register(""))
		}
		time.Sleep(time.Second)
		if b.reaches(a) {
			t.Error("data went to a site that no longer asks for it")
		}
		time.Sleep(cookieTTL - registrationTTL)
		r.assertResult("", forged, a.addr)
		if r.last(a.addr)[0] != kindChallenge {
			t.Error("an old cookie was taken")
		}
		if s := r.Snapshot(); s.Sites+len(r.registry.bySubscriber) > 0 {
			t.Errorf("left over: %+v", s)
		}
	})
}

func TestBannedAddress(t *testing.T) {
	banned := false
	withRig(t, Config{Banned: func(addr netip.Addr) bool { return banned && addr == host(1).Addr() }}, func(r *rig) {
		a, b := r.pair()
		banned = true
		r.assertResult(dropBanned, a.data(b, 1), a.addr)
		a.register(dropBanned)
		b.register("")
	})
}

func TestLimits(t *testing.T) {
	for _, lifted := range []bool{false, true} {
		over := func(reason drops.Reason) drops.Reason {
			if lifted {
				return ""
			}
			return reason
		}
		withRig(t, Config{NoRateLimits: lifted}, func(r *rig) {
			a, b := r.pair()
			r.assertResult("", b.data(a, MaxPayload), b.addr)
			r.assertResult(dropMalformed, b.data(a, MaxPayload+1), b.addr)
			for range dataBurst / minCharge {
				a.assertReaches(b)
			}
			r.assertResult(over(dropDataRate), a.data(b, 1), a.addr)
			b.assertReaches(a)

			for range registrationsPerSubscriber {
				r.visit(newKey(), host(3)).register("")
			}
			r.visit(newKey(), host(3)).register(over(dropJoinRate))
			time.Sleep(time.Second)
			r.visit(newKey(), host(3)).register(over(dropFull))
		})
	}
}

func TestRegistrationLimit(t *testing.T) {
	table := newRegistry()
	register := func(n int) joinResult {
		_, result := table.register(join{Group: groupKey{byte(n >> 8), byte(n)}}, byUDP(host(n)), time.Now(), true)
		return result
	}
	for n := range maxRegistrations {
		if register(n) != registered {
			t.Fatalf("no room for site %d", n)
		}
	}
	if register(maxRegistrations) != serverFull || register(0) != registered {
		t.Error("a full server must refuse newcomers, and only them")
	}
}

func FuzzPacket(f *testing.F) {
	f.Add(encode(kindJoin, join{}))
	f.Add(encode(kindChallenge, challenge{}))
	f.Add(encode(kindStatus, status{}, []Member{{1, WebSocket}}))
	f.Add(data{}.encode([]byte("data")))
	f.Add(encode(kindLeave, leave{}))
	f.Fuzz(func(t *testing.T, packet []byte) {
		withRig(t, Config{}, func(r *rig) {
			a, b := r.pair()
			clear(r.sent)
			r.handle(packet, byUDP(a.addr))
			if len(r.sent[b.addr]) > 0 || len(bytes.Join(r.sent[a.addr], nil)) > len(packet) {
				t.Errorf("the server sent %q", r.sent)
			}
			a.assertReaches(b)

			believed := func([]byte) { t.Error("the client believed it") }
			client := NewClient(ClientConfig{Key: a.key, Changed: func() { believed(nil) }})
			client.by[UDP].send = believed
			if client.Receive(packet); len(client.conn.arrived) > 0 {
				believed(nil)
			}
		})
	})
}
