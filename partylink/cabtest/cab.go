package cabtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/text"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/fault"
	"github.com/partylinkd/partylinkd/wire"
)

// A Cab is a running virtual cab. It listens for 4 s (6 s on real sockets) before
// it sends anything, so faults that are set right after it is added apply from
// the start.
type Cab struct {
	*fault.Cab
	Node *Node
	// Name is that of its first player, in ordinary width.
	Name string

	cancel  context.CancelFunc
	stopped chan struct{}
	err     error // of Run, once stopped, and not yet awaited
	changed task.Signal

	mu       sync.Mutex
	states   []wire.ClientStateID // entered, and not yet awaited
	outcomes []cab.Outcome        // not yet awaited
}

// Pair adds a host that plays songs of the given length, and a guest that joins
// only that host and follows it.
func (l *LAN) Pair(songLength time.Duration) (host, guest *Cab) {
	l.t.Helper()
	host = l.Host(cab.Config{SongLength: songLength})
	return host, l.Join(cab.Config{Partner: host.Name})
}

// Host adds a cab that hosts, on a new machine. See [Node.Cab].
func (l *LAN) Host(config cab.Config) *Cab {
	l.t.Helper()
	config.Role = cab.Host
	return l.Node().Cab(config)
}

// Join adds a cab that joins, on a new machine. See [Node.Cab].
func (l *LAN) Join(config cab.Config) *Cab {
	l.t.Helper()
	config.Role = cab.Join
	return l.Node().Cab(config)
}

// Cab starts a cab on the machine. What config leaves out suits a test: the
// LAN's framing and versions, [Music], no wait before joining, the role Idle,
// and one player named CAB1, CAB2 and so on. A host never gives way to another.
func (n *Node) Cab(config cab.Config) *Cab {
	l := n.lan
	l.t.Helper()
	config.Framing, config.Versions = cmp.Or(config.Framing, l.codec.Framing), cmp.Or(config.Versions, l.codec.Versions)
	config.Role, config.JoinAfter = cmp.Or(config.Role, cab.Idle), cmp.Or(config.JoinAfter, -1)
	config.Relayed = config.Relayed || n.relayed
	if config.Role == cab.Host {
		config.Music, config.KeepRecruiting = cmp.Or(config.Music, Music), true
	}
	if number := len(l.cabs) + 1; len(config.Players) == 0 {
		config.Players = []cab.Player{cab.Bot{Name: fmt.Sprint("CAB", number), Seed: l.seed<<16 + uint64(number)}}
	}
	faulty, err := fault.NewCab(config)
	l.must(err)

	ctx, cancel := context.WithCancel(context.Background())
	c := &Cab{
		Cab: faulty, Node: n, Name: text.FoldName(config.Players[0].Seat(wire.Seat{}).Name),
		cancel: cancel, stopped: make(chan struct{}), changed: task.NewSignal(),
	}
	l.cabs = append(l.cabs, c)
	l.timeline.name(n.Addr(), c.Name)
	go func() {
		defer close(c.stopped)
		c.err = c.RunWith(ctx, n, c.note)
	}()
	return c
}

func (c *Cab) note(event cab.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case event.Kind == cab.StateChanged:
		c.states = append(c.states, event.Party.State)
	case event.Kind == cab.PhaseChanged && event.Phase == cab.Running:
		c.states = append(c.states, wire.StateWait)
	case event.Kind == cab.Finished || event.Kind == cab.Aborted:
		c.outcomes = append(c.outcomes, cab.Outcome{Party: *event.Party, Err: event.Err})
	default:
		return
	}
	c.changed.Notify()
}

// await fails the test unless found, which runs under the lock, comes true.
func (c *Cab) await(what string, found func() bool) {
	t, patience := c.Node.lan.t, c.Node.lan.patience
	t.Helper()
	timeout := time.After(patience)
	for stopped := false; ; {
		c.mu.Lock()
		ok := found()
		c.mu.Unlock()
		if ok {
			return
		}
		if stopped {
			t.Fatalf("cabtest: %s stopped before %s; its error: %v", c.Name, what, c.err)
		}
		select {
		case <-c.changed:
		case <-c.stopped:
			stopped = true
		case <-timeout:
			status := c.Status()
			t.Fatalf("cabtest: waited %v for %s; %s is %s, in %v",
				patience, what, c.Name, status.Phase, status.Party.State)
		}
	}
}

// AwaitState waits until the cab has entered a state, however briefly. Each call
// looks on from where the last one found its state.
func (c *Cab) AwaitState(state wire.ClientStateID) {
	c.Node.lan.t.Helper()
	c.await("state "+state.String(), func() bool {
		i := slices.Index(c.states, state)
		c.states = c.states[i+1:]
		return i >= 0
	})
}

// AwaitOutcome returns how the cab's next party ended, well or not. Each party
// is returned once, in order.
func (c *Cab) AwaitOutcome() (outcome cab.Outcome) {
	c.Node.lan.t.Helper()
	c.await("the end of a party", func() (ok bool) {
		if ok = len(c.outcomes) > 0; ok {
			outcome, c.outcomes = c.outcomes[0], c.outcomes[1:]
		}
		return ok
	})
	return outcome
}

// AwaitResult is [Cab.AwaitOutcome] for a party that must reach its result.
func (c *Cab) AwaitResult() cab.Result {
	c.Node.lan.t.Helper()
	outcome := c.AwaitOutcome()
	if outcome.Err != nil {
		c.Node.lan.t.Fatalf("cabtest: the party of %s ended early: %v", c.Name, outcome.Err)
	}
	return cab.ResultOf(&outcome.Party)
}

// AwaitAbort is [Cab.AwaitOutcome] for a party that must end early. It returns why.
func (c *Cab) AwaitAbort() error {
	c.Node.lan.t.Helper()
	outcome := c.AwaitOutcome()
	if outcome.Err == nil {
		c.Node.lan.t.Fatalf("cabtest: the party of %s reached its result", c.Name)
	}
	return outcome.Err
}

// AwaitExit waits for the cab to end by itself, and returns the error of its Run.
func (c *Cab) AwaitExit() (err error) {
	c.Node.lan.t.Helper()
	select {
	case <-c.stopped:
	case <-time.After(c.Node.lan.patience):
		c.Node.lan.t.Fatalf("cabtest: waited %v for %s to exit", c.Node.lan.patience, c.Name)
	}
	err, c.err = c.err, nil
	return err
}

// Stop ends the cab, with its goodbyes. An error of its Run that nobody awaited
// fails the test.
func (c *Cab) Stop() {
	c.Node.lan.t.Helper()
	c.cancel()
	if err := c.AwaitExit(); err != nil {
		c.Node.lan.t.Errorf("cabtest: %s failed: %v", c.Name, err)
	}
}
