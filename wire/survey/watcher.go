package survey

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/statefile"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// reviewDelay gathers datagrams into one look at the findings, so that a flood
// cannot make the watcher work out or log more than one report a second.
const reviewDelay = time.Second

var errStopped = errors.New("no longer listening to the LAN")

// A Config says how the program that listens would speak.
type Config struct {
	// Framing may be zero, for a program that makes no frames. Such a watcher
	// is ready after [ListenTime] and never muted.
	Framing wire.Framing
	// Versions are learned from the LAN if they are zero. Giving them also vouches
	// for the framing, which a cab on the LAN must otherwise prove.
	Versions wire.Versions
	// VersionsOptional makes the watcher ready without them, for a program that
	// passes on others' frames. VersionsChanged then tells when they are learned.
	VersionsOptional bool
	// StandIn says that the program will announce the boot roles, which may bring
	// a silent child to show its versions.
	StandIn bool
	// Children are cabinets to which the stand-in announces before anything has been
	// received from them. Addresses outside the subnet are ignored.
	Children []netip.Addr
	// Memory must be the same for every watcher of one LAN, or nil.
	Memory *Memory
	// NewMonitor, if set, creates the monitor of a physical network's interface.
	NewMonitor func(lan.Attachment) Monitor
	// Drops, if set, counts the bad datagrams of all four ports.
	Drops *drops.Counter
	Log   zerolog.Logger
}

// A Watcher listens to all four UDP ports of a LAN. Its methods are safe for
// concurrent use.
type Watcher struct {
	config          Config
	addr            netip.Addr
	physical        bool             // false in memory, where there is no cabinet to harm
	iface           *lan.Interface   // set with monitor
	monitor         Monitor          // may be nil
	conns           []lan.PacketConn // in the order of ports
	wake            task.Signal      // another goroutine has changed what is known
	findings        *diag.Set
	logs            bool // findings are reviewed only for the log; a snapshot works out its own
	proofFile       *statefile.File
	versionsChanged task.Signal
	stopped         chan struct{}
	stop            sync.Once

	reviewAt time.Time // of the findings; owned by Run

	mu           sync.Mutex
	survey       *Survey
	send         sendState
	stateChanged chan struct{} // closed and replaced with each new state
	proof        *proof
	stored       proof      // as its file has it
	provedBy     netip.Addr // the neighbour that last confirmed the proof to this watcher
	versions     usedVersions
	diagnosis    *diag.Diagnostic // the monitor's latest
	handedOut    bool             // Ready has returned the versions
	// unresolvedAt is when each tracked child was last unresolved, or else the start.
	unresolvedAt map[netip.Addr]time.Time
	unresolved   []netip.Addr // at the latest check, sorted
}

// Listen opens the ports and starts the time of listening.
func Listen(network lan.Network, config Config) (*Watcher, error) {
	now := time.Now()
	config.Drops = cmp.Or(config.Drops, drops.New(config.Log))
	w := &Watcher{
		config: config, addr: network.Prefix().Addr(),
		wake: task.NewSignal(), findings: diag.NewSet(config.Log), logs: config.Log.Warn().Enabled(),
		versionsChanged: task.NewSignal(), stopped: make(chan struct{}), stateChanged: make(chan struct{}),
		survey:   New(config.Framing, now),
		send:     sendState{state: Listening, until: now.Add(ListenTime)},
		versions: usedVersions{Versions: config.Versions},
	}
	iface := lan.InterfaceOf(network)
	w.physical = iface != nil
	if w.physical && config.NewMonitor != nil {
		w.iface, w.monitor = iface, config.NewMonitor(iface.Attachment())
	}
	w.recallProof(network)
	w.own(w.addr)
	w.describeSelf()
	w.trackReachability(now)
	for _, port := range ports {
		conn, err := network.ListenPacket(port)
		if err != nil {
			w.Close()
			return nil, err
		}
		w.conns = append(w.conns, conn)
	}
	return w, nil
}

// Close releases the ports of a watcher that will not be run. [Watcher.Run]
// does so itself.
func (w *Watcher) Close() {
	w.stop.Do(func() {
		close(w.stopped)
		for _, conn := range w.conns {
			conn.Close()
		}
	})
}

// Run listens until ctx ends, and then returns nil. Guarded networks stay as
// they were at that moment, so that goodbyes still go out.
func (w *Watcher) Run(ctx context.Context) error {
	defer w.Close()
	defer w.proofFile.Flush()
	defer w.saveProof()
	w.config.Log.Info().Msg("listening to the LAN before sending anything")
	if w.monitor == nil {
		return w.listen(ctx)
	}
	return task.Beside(w.listen, w.runMonitor)(ctx)
}

func (w *Watcher) listen(ctx context.Context) error {
	timer := task.NewTimer()
	defer timer.Stop()
	renewals := time.Tick(statefile.RenewInterval)
	for {
		timer.Set(w.step(time.Now()))
		select {
		case <-ctx.Done():
			return nil
		case packet := <-w.conns[0].Packets():
			w.hear(packet)
		case packet := <-w.conns[1].Packets():
			w.hear(packet)
		case packet := <-w.conns[2].Packets():
			w.hear(packet)
		case packet := <-w.conns[3].Packets():
			w.hear(packet)
		case <-w.wake:
			w.planReview()
		case <-renewals:
			w.saveProof()
		case <-timer.C():
			w.catchUp()
		}
	}
}

// catchUp reads what is waiting, so that sending does not begin on old news.
func (w *Watcher) catchUp() {
	for _, conn := range w.conns {
		for range len(conn.Packets()) {
			w.hear(<-conn.Packets())
		}
	}
}

func (w *Watcher) hear(packet *lan.Packet) {
	w.planReview()
	if w.monitor != nil {
		w.monitor.Delivered(packet)
	}
	w.mu.Lock()
	err := w.survey.Hear(packet)
	src, explained := w.survey.sources[packet.From.Addr()], false
	if src != nil && !src.ours {
		w.noteSource(src, packet.At, packet.To.Port() == wire.PartyPort && len(packet.Data) >= MinRecruitSize)
		explained = src.staysForeign(packet.At)
	}
	w.mu.Unlock()
	switch {
	case err == nil:
	case explained: // by a finding
		w.config.Drops.AddQuietly(err)
	default:
		w.config.Drops.Add(packet.From.Addr(), err)
	}
}

// planReview follows any frame: even a repeat can change a finding, by showing
// who has fallen silent.
func (w *Watcher) planReview() {
	if w.logs {
		w.reviewAt = task.Earliest(w.reviewAt, time.Now().Add(reviewDelay))
	}
}

// step acts on what has been heard, and returns when it is next due, if ever.
// It logs without the lock, so that a stalled log holds up no sender.
func (w *Watcher) step(now time.Time) time.Time {
	w.mu.Lock()
	before, versionsBefore := w.send.state, w.versions
	w.updateSendState(now)
	w.storeProof()
	after, until, versions := w.send.state, w.send.until, w.versions
	var reason *diag.Diagnostic
	if after != before {
		reason = w.mutedReason(now)
	}
	var findings []*diag.Diagnostic
	review := w.logs && (after != before || task.Expired(w.reviewAt, now))
	if review {
		w.reviewAt = time.Time{}
		findings = w.worthLogging(w.withLocal(w.survey.view(now, false).findings(), now), now)
	}
	w.mu.Unlock()

	if review {
		w.findings.Replace(findings)
	}
	w.logVersions(versionsBefore, versions)
	w.logSendState(before, after, reason)
	return task.Earliest(until, w.reviewAt)
}

// Ready waits until it is safe to speak, and returns how. That is after the time
// of listening, once the framing is proven, the versions are known and no
// neighbour keeps to another framing or key. It needs [Watcher.Run] to be running.
func (w *Watcher) Ready(ctx context.Context) (wire.Codec, error) {
	return w.await(ctx, func(s State) bool { return s == Ready })
}

// Listened waits until the time of listening is over and nothing mutes the
// program, which may then still be waiting for a cab to be heard.
func (w *Watcher) Listened(ctx context.Context) error {
	_, err := w.await(ctx, State.listened)
	return err
}

func (w *Watcher) await(ctx context.Context, wanted func(State) bool) (wire.Codec, error) {
	for {
		w.mu.Lock()
		state, changed, versions := w.send.state, w.stateChanged, w.versions.Versions
		w.handedOut = w.handedOut || state == Ready
		w.mu.Unlock()
		if wanted(state) {
			return wire.Codec{Framing: w.config.Framing, Versions: versions}, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return wire.Codec{}, ctx.Err()
		case <-w.stopped:
			return wire.Codec{}, cmp.Or(ctx.Err(), errStopped)
		}
	}
}

// State returns the current state, without waiting.
func (w *Watcher) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.send.state
}

// Codec returns how to speak at this moment, without waiting. The versions are
// zero if unknown, and sure if they were given or a neighbour has shown them.
func (w *Watcher) Codec() (_ wire.Codec, sure bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	sure = w.versionsGiven() || w.versions.from.IsValid()
	return wire.Codec{Framing: w.config.Framing, Versions: w.versions.Versions}, sure
}

// SetEventMode tells the program's own event mode, which it may never broadcast.
func (w *Watcher) SetEventMode(on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if src := w.survey.sources[w.addr]; src != nil && src.ours {
		src.eventMode = &on
		w.wake.Notify()
	}
}

// VersionsChanged gets a value when the versions that [Watcher.Ready] learned
// are out of date: the cab that they came from was updated, or has been silent
// for ten minutes while another differs. Ready then returns the new ones.
func (w *Watcher) VersionsChanged() <-chan struct{} { return w.versionsChanged }
