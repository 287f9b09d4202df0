package tunnel

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// maxPathsPerRoute bounds a link's direct paths, and those of each route through a hub.
	maxPathsPerRoute = 4
	maxPaths         = 16
	// restartWindow is longer than the paths to a terminated process last.
	restartWindow = 2 * pathIdleTimeout
	maxUnread     = 256
	closeTimeout  = 500 * time.Millisecond
)

// A Link is an ordered, exactly-once pipe of messages to one remote process and
// back. Each message travels on all of its paths, and it waits out the loss of
// all for up to [MaxOutage]. Its methods are safe for concurrent use.
type Link struct {
	id          linkID
	remote      identity
	name        atomic.Pointer[string] // see [Link.Name]
	log         zerolog.Logger
	ctx         context.Context
	end         context.CancelCauseFunc
	messages    chan []byte
	changed     task.Signal // for the link's user
	probeNeeded task.Signal // for the search for a direct path
	// onChange notifies the endpoint of a change in the paths or the peer info. It does not block.
	onChange func()

	// reorderBuffer holds its value while nobody uses it. It is not a mutex because
	// its holder may block on messages.
	reorderBuffer   chan *reorderBuffer
	received        atomic.Uint64 // the reorderBuffer's next
	released        atomic.Uint64 // the sendQueue's first, as of the latest ack
	defaultSequence *Sequence     // has the budget of the messages outside any sequence
	alternatePort   atomic.Uint32 // for the next peer info

	mu              sync.Mutex
	remoteLinkID    linkID // zero until the first hello
	sendQueue       sendQueue
	paths           []*path // the preferred first
	closing         bool
	deadline        *time.Timer // ends the link; runs while it has no path, or is closing
	replacedAt      time.Time   // when a successor of the remote instance last linked
	hasUsedHub      bool        // it has had a path through a hub
	localInfo       peerInfo    // as last sent
	addressesSentAt time.Time   // when its addresses were new
	remoteInfo      peerInfo
	respondedFlow   flow      // on which a probe response arrived
	since           time.Time // connected, or interrupted
	interrupted     bool
	lastOrigin      origin // of the path whose loss last interrupted the link; constant after the end
	reconnects      int
	roundTrips      []RoundTrip
}

func newLink(remote identity, log zerolog.Logger, onChange func()) *Link {
	l := &Link{
		id: newID[linkID](), remote: remote, onChange: onChange,
		messages: make(chan []byte, maxUnread), reorderBuffer: make(chan *reorderBuffer, 1),
		changed: task.NewSignal(), probeNeeded: task.NewSignal(),
	}
	l.name.Store(&remote.Name)
	l.log = log.Hook(zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, _ string) {
		event.Str("site", l.Name())
	}))
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.reorderBuffer <- new(reorderBuffer)
	l.defaultSequence = l.NewSequence()
	l.deadline = time.AfterFunc(MaxOutage, l.expire)
	return l
}

// Connected reports whether the link has a path. An outage without an error
// is detected within 3.5 s, or 4.5 s on several paths.
func (l *Link) Connected() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.paths) > 0 && l.Err() == nil
}

// Changed signals its one reader to call [Link.Connected] and [Link.Reaches]
// again. Unread signals merge into one. The end of the link is signalled by
// [Link.Done].
func (l *Link) Changed() <-chan struct{} { return l.changed }

// Done is closed when the link has ended. Messages may still be unread.
func (l *Link) Done() <-chan struct{} { return l.ctx.Done() }

// Err returns why the link has ended, or nil.
func (l *Link) Err() error { return context.Cause(l.ctx) }

// ID returns the instance ID of the remote process, which is the same at all sites.
func (l *Link) ID() InstanceID { return l.remote.ID }

// Name returns the remote site's name, or else its IP address.
// It is fit for a terminal. While another known site has the same name, a tag
// such as "#3fa2" follows.
func (l *Link) Name() string { return *l.name.Load() }

// Close closes the link gracefully after the queued messages, and does not wait. While
// both processes run, they make a new link within about a second.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing || l.Err() != nil {
		return
	}
	l.closing = true
	if len(l.paths) == 0 {
		l.end(ErrClosed)
		return
	}
	l.deadline.Reset(closeTimeout)
	for _, p := range l.paths {
		p.raiseStreamLimit(l.sendQueue.next())
	}
}

func (l *Link) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closing:
		l.end(ErrClosed)
	case len(l.paths) > 0:
	case l.lastOrigin.via != nil && l.lastOrigin.via.isBanning():
		l.end(ErrBanned)
	default:
		l.end(ErrOutage)
	}
}

// finish winds up a link that has ended.
func (l *Link) finish() {
	<-l.reorderBuffer // for good, so nobody delivers any more
	close(l.messages)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deadline.Stop()
	if l.remoteLinkID != 0 && l.Err() != ErrClosed {
		l.End().Log(l.log)
	}
}

// handleRestart ends the link once it has no path, because a successor of the remote
// instance has linked. A link whose paths outlast restartWindow stays: the successor
// is then a clone of a running host.
func (l *Link) handleRestart() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.replacedAt = time.Now()
	if len(l.paths) == 0 && l.remoteLinkID != 0 {
		l.end(ErrRestarted)
	}
}

func (l *Link) isReplaced() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.replacedAt) < restartWindow
}
