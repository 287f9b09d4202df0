package partylink

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// RecruitInterval is the time between a host's broadcasts of its recruit.
	RecruitInterval = wire.RecruitInterval
	// RecruitLifetime is how long a recruit is kept without being heard again.
	RecruitLifetime = wire.RecruitLifetime

	maxRecruits          = 1024
	maxRecruitsPerSource = 16

	errTooManyRecruits drops.Reason = "recruit_limit"
	errNoAddress       drops.Reason = "recruit_without_address"
)

// A Recruit is an invitation that a [Client] can follow.
type Recruit struct {
	wire.RecruitInfo
	// Source is the sender. A game on a PC may announce another address.
	Source     netip.Addr `json:"source"`
	FirstHeard time.Time  `json:"first_heard"`
	LastHeard  time.Time  `json:"last_heard"`

	own *party // set by [Host.Open]
	// sourceOnly says that the announced address is that of another cab, whose
	// song a connection could end.
	sourceOnly bool
}

// A recruitKey has the source too, because games on PCs all announce the same
// address by default. It has the group and the event mode, because a bridge
// advertises a recruit of each from one address.
type recruitKey struct {
	source, announced netip.Addr
	group             wire.Group
	eventMode         bool
}

// A Lobby keeps the recruits of other cabs, of every group and event mode.
type Lobby struct {
	own       netip.Addr
	socket    *transport.Socket
	barrier   *transport.Barrier
	drops     *drops.Counter
	changed   task.Signal
	onRecruit func(Recruit, bool)

	mu       sync.Mutex
	recruits map[recruitKey]Recruit
	senders  map[netip.Addr]bool // of any recruit so far, up to maxRecruits
}

// NewLobby starts listening. Call [Lobby.Run] or [Lobby.Close] next.
func NewLobby(config Config) (*Lobby, error) {
	config = config.withDefaults()
	dropped := config.Drops
	socket, err := transport.OpenSocket(config.Network, wire.PartyPort, config.Codec, dropped)
	if err != nil {
		return nil, err
	}
	l := &Lobby{
		own: config.Network.Prefix().Addr(), socket: socket, barrier: socket.NewBarrier(), drops: dropped,
		changed: task.NewSignal(), recruits: make(map[recruitKey]Recruit), senders: make(map[netip.Addr]bool),
		onRecruit: config.OnRecruit,
	}
	l.update(nil) // the port may have been open for a while
	return l, nil
}

// Recruits returns the current recruits, oldest first.
func (l *Lobby) Recruits() []Recruit {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedFunc(maps.Values(l.recruits), func(a, b Recruit) int {
		return cmp.Or(a.FirstHeard.Compare(b.FirstHeard), a.Source.Compare(b.Source),
			a.Mecha.Addr.Compare(b.Mecha.Addr))
	})
}

// CatchUp waits until [Lobby.Recruits] reflects every datagram that has arrived.
// Call it just before joining: after a pause of the process, a FinishRecruit may
// still be in the kernel, and a connection would end that host's song. It returns
// false if ctx or [Lobby.Run] ends first.
func (l *Lobby) CatchUp(ctx context.Context) bool { return l.barrier.CatchUp(ctx) }

// Changed signals one reader that [Lobby.Recruits] may have changed.
func (l *Lobby) Changed() <-chan struct{} { return l.changed }

// Close releases the port of a Lobby that will not be run.
func (l *Lobby) Close() error {
	l.mu.Lock()
	for key := range l.recruits {
		l.remove(key)
	}
	l.mu.Unlock()
	return l.socket.Close()
}

// Run listens until ctx ends, releases the port and returns nil.
func (l *Lobby) Run(ctx context.Context) error {
	defer l.Close()
	defer l.barrier.Close()
	expiry := task.NewTimer()
	defer expiry.Stop()
	expiry.Set(l.update(nil))
	for {
		var packet *lan.Packet
		select {
		case <-ctx.Done():
			return nil
		case packet = <-l.socket.Packets():
		case request := <-l.barrier.Requests():
			l.barrier.Serve(request, func(queued *lan.Packet) { l.update(queued) })
		case <-expiry.C():
		}
		expiry.Set(l.update(packet))
	}
}

// update takes in packet and all that wait behind it, so that nobody acts on a
// recruit whose end has already arrived. It returns the time of the next expiry.
func (l *Lobby) update(packet *lan.Packet) (next time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := len(l.recruits)
	if packet != nil {
		l.receive(packet)
	}
	for range len(l.socket.Packets()) {
		l.receive(<-l.socket.Packets())
	}
	now := time.Now()
	for key, r := range l.recruits {
		if expires := r.LastHeard.Add(RecruitLifetime); expires.After(now) {
			next = task.Earliest(next, expires)
		} else {
			l.remove(key)
		}
	}
	if before > 0 || len(l.recruits) > 0 {
		l.changed.Notify()
	}
	return next
}

func (l *Lobby) receive(packet *lan.Packet) {
	source := packet.From.Addr()
	for m := range l.socket.Messages(packet) {
		switch m := m.(type) {
		case *wire.StartRecruit:
			l.start(Recruit{RecruitInfo: m.RecruitInfo, Source: source, FirstHeard: packet.At, LastHeard: packet.At})
		case *wire.FinishRecruit:
			for key, r := range l.recruits {
				if key.source == source && key.announced == m.Mecha.Addr && r.StartTicks == m.StartTicks {
					l.remove(key)
				}
			}
		}
	}
}

func (l *Lobby) start(r Recruit) {
	key := recruitKey{r.Source, r.Mecha.Addr, r.Group, r.EventMode}
	switch old, known := l.recruits[key]; {
	case !key.announced.IsValid():
		l.drops.Add(r.Source, errNoAddress)
		return
	case key.announced == l.own:
		return
	case !known:
		l.makeRoom(r.Source)
	case old.StartTicks == r.StartTicks:
		r.FirstHeard = old.FirstHeard
	default:
		l.remove(key)
	}
	if _, isRepeat := l.recruits[key]; !isRepeat {
		l.onRecruit(r, true)
	}
	r.sourceOnly = key.announced != r.Source && l.senders[key.announced]
	if l.recruits[key] = r; len(l.senders) < maxRecruits {
		l.senders[r.Source] = true
	}
}

// remove deletes the recruit with key, which must exist.
func (l *Lobby) remove(key recruitKey) {
	l.onRecruit(l.recruits[key], false)
	delete(l.recruits, key)
}

// makeRoom forgets the stalest recruit if a limit is reached. A source that
// floods loses its own recruits, and not those of others.
func (l *Lobby) makeRoom(source netip.Addr) {
	all := slices.Collect(maps.Keys(l.recruits))
	among := slices.DeleteFunc(slices.Clone(all), func(key recruitKey) bool { return key.source != source })
	if len(among) < maxRecruitsPerSource {
		if among = all; len(all) < maxRecruits {
			return
		}
	}
	l.remove(slices.MinFunc(among, func(a, b recruitKey) int {
		return l.recruits[a].LastHeard.Compare(l.recruits[b].LastHeard)
	}))
	l.drops.Add(source, errTooManyRecruits)
}
