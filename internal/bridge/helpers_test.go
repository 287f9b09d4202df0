package bridge

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A steady player never misses, and counts the notes that it hits.
type steady struct {
	name  string
	id    wire.UserID
	score wire.Achievement
	notes atomic.Int32
}

func (p *steady) Seat(wire.Seat) wire.Seat {
	return wire.Seat{Entry: true, Name: p.name, UserID: p.id, Icon: 1}
}

func (p *steady) Play(m cab.Moment) wire.Score {
	score := wire.Score{Achievement: wire.Achievement(float64(p.score) * m.Progress), Combo: 1 + p.notes.Load()%5}
	if p.notes.Add(score.Combo); m.Last {
		score.Achievement, score.FullCombo = p.score, wire.FullComboFC
	}
	return score
}

// A match is one song between two cabs.
type match struct {
	world       *world
	host, guest *cabtest.Cab
	players     [2]*steady
}

// match starts a song. The cabs are alike but for what host and guest set.
func (w *world) match(hostOn, guestOn *cabtest.Node, host, guest cab.Config) *match {
	m := &match{world: w, players: [2]*steady{{name: "HOST", score: 1_002_000}, {name: "GUEST", score: 970_000}}}
	if w.accounts {
		m.players[0].id, m.players[1].id = 1111, 2222
	}
	if host.SongLength == 0 {
		host.SongLength = song
	}
	host.Role, host.Songs, host.Players = cab.Host, 1, []cab.Player{m.players[0]}
	guest.Role, guest.Songs, guest.Players, guest.SongLength, guest.Music = cab.Join, 1, []cab.Player{m.players[1]},
		host.SongLength, host.Music
	m.host, m.guest = hostOn.Cab(host), guestOn.Cab(guest)
	return m
}

// finish checks that both cabs end with the true scores, and every note counted once.
func (m *match) finish() {
	m.world.Helper()
	host, guest := m.host.AwaitResult(), m.guest.AwaitResult()
	if diff := cabtest.Diff(host, guest); diff != "" {
		m.world.Errorf("the cabs disagree (-host +guest):\n%s", diff)
	}
	var notes int32
	for i, p := range m.players {
		if notes += p.notes.Load(); host.Players[i].Achievement != p.score {
			m.world.Errorf("%s ends with %v, want %v", p.name, host.Players[i].Achievement, p.score)
		}
	}
	if !m.world.accounts && (host.MaxChain != notes || !host.FullChain) {
		m.world.Errorf("the players hit %d notes, but the result is %+v", notes, host)
	}
	m.host.Stop()
	m.guest.Stop()
}

func (w *world) playBothWays(a, b *cabtest.Node, config cab.Config) {
	w.Helper()
	w.match(a, b, config, config).finish()
	w.match(b, a, config, config).finish()
}

// A listing is the list of recruits that a cabinet would keep.
type listing struct {
	mu      sync.Mutex
	entries map[netip.Addr]wire.RecruitInfo
	heard   int // datagrams
	last    time.Time
}

func (w *world) listing(on *cabtest.LAN, prefix string) *listing {
	l := &listing{entries: make(map[netip.Addr]wire.RecruitInfo)}
	conn, _ := on.NodeAt(prefix).ListenPacket(wire.PartyPort)
	test.Run(w, func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case packet := <-conn.Packets():
				if err := l.hear(on.Codec(), packet); err != nil {
					return err
				}
			}
		}
	})
	return l
}

func (a *arcade) listing() *listing { return a.world.listing(a.LAN, "192.168.172.200/24") }

func (l *listing) hear(codec wire.Codec, packet *lan.Packet) error {
	f, err := codec.Open(nil, packet.Data)
	if err != nil {
		return err
	}
	m, err := f.Decode(wire.LayoutUnknown)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard, l.last = l.heard+1, packet.At
	switch m := m.(type) {
	case *wire.StartRecruit:
		l.entries[m.Mecha.Addr] = m.RecruitInfo
	case *wire.FinishRecruit:
		if l.entries[m.Mecha.Addr].StartTicks == m.StartTicks {
			delete(l.entries, m.Mecha.Addr)
		}
	}
	return err
}

func (l *listing) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard
}

// wantSongs checks which songs are listed, once things have crossed.
func (w *world) wantSongs(l *listing, want ...int32) {
	w.Helper()
	time.Sleep(10 * oneWay)
	l.mu.Lock()
	defer l.mu.Unlock()
	var got []int32
	for _, r := range l.entries {
		got = append(got, r.Music)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		w.Fatalf("the cab lists songs %v, want %v", got, want)
	}
}

func (w *world) wantFinding(b *Bridge, kind diag.Kind) *diag.Diagnostic {
	w.Helper()
	findings := b.Snapshot().Findings
	i := slices.IndexFunc(findings, func(f *diag.Diagnostic) bool { return f.Kind == kind })
	if i < 0 {
		w.Fatalf("no finding %s among %+v", kind, findings)
	}
	return findings[i]
}

func (w *world) wantNoDrops(bridges ...*Bridge) {
	w.Helper()
	for _, b := range bridges {
		if dropped := b.Snapshot().Drops; len(dropped) > 0 {
			w.Errorf("a healthy bridge dropped %v", dropped)
		}
	}
}

func mechaAt(addr netip.Addr, music int32) wire.MechaInfo {
	m := wire.BlankMechaInfo()
	m.Joined, m.Addr, m.Music, m.Seats[0].Entry = true, addr, music, true
	return m
}

func recruitAt(addr netip.Addr, music int32) wire.RecruitInfo {
	return wire.RecruitInfo{
		Mecha: mechaAt(addr, music), Layout: wire.LayoutNew, Music: music, JoinNumber: 1,
		StartTicks: wire.TicksAt(time.Now()),
	}
}

// recruit broadcasts one StartRecruit from a machine.
func recruit(from *cabtest.Node, music int32) (*cabtest.Port, wire.RecruitInfo) {
	port, info := from.Port(wire.PartyPort), recruitAt(from.Addr(), music)
	port.Broadcast(&wire.StartRecruit{RecruitInfo: info})
	time.Sleep(10 * oneWay)
	return port, info
}

// askBridge asks the bridge for a seat, as a cabinet does.
func askBridge(from *cabtest.Node, music int32) *cabtest.Session {
	s := from.Connect(bridgeAddr, wire.PartyPort)
	s.Send(&wire.ClientState{State: wire.StateRequest},
		&wire.RequestJoin{Mecha: mechaAt(from.Addr(), music), Layout: wire.LayoutNew})
	return s
}

func (w *world) wantAnswer(s *cabtest.Session, want wire.JoinResultID) {
	w.Helper()
	if got := cabtest.Expect[*wire.JoinResult](s).Result; got != want {
		w.Errorf("the guest is told %v, want %v", got, want)
	}
}

// forbidConnections fails the test if anything connects to a machine's Party port.
func (w *world) forbidConnections(to *cabtest.Node) {
	listener, _ := to.Listen(wire.PartyPort)
	test.Run(w, func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { listener.Close() })
		if conn, err := listener.Accept(); err == nil {
			conn.Close()
			return fmt.Errorf("a stray connection from %v", conn.RemoteAddr())
		}
		return nil
	})
}
