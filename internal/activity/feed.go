package activity

import (
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// MaxSubscribers is how many subscriptions a [Feed] has at a time.
	MaxSubscribers = 16
	// QueueSize is how many events wait for one subscriber.
	QueueSize = 4096
)

// ErrSubscriberLimit is returned by [Feed.Subscribe] at [MaxSubscribers].
var ErrSubscriberLimit = errors.New("subscriber limit reached")

// A Feed copies each event to its subscribers. It is safe for concurrent use, and
// never blocks, so a publisher may hold a lock. A nil Feed discards events.
//
// Each Publish method calls describe only if there is a subscriber. Its key must be
// comparable, and equal in the two events of a pair.
type Feed struct {
	seed   maphash.Seed
	active atomic.Bool // whether subscriptions has an entry

	mu            sync.Mutex
	subscriptions map[*Subscription]struct{}
}

// NewFeed returns a feed with no subscribers.
func NewFeed() *Feed {
	return &Feed{seed: maphash.MakeSeed(), subscriptions: make(map[*Subscription]struct{})}
}

// PublishRecruit publishes [RecruitStarted] or [RecruitEnded].
func (f *Feed) PublishRecruit(kind Kind, key any, describe func() Recruit) {
	if f.isActive() {
		f.publish(key, &Event{Kind: kind, Recruit: new(describe())})
	}
}

// PublishParty publishes [PartyStarted] or [PartyEnded].
func (f *Feed) PublishParty(kind Kind, key any, describe func() Party) {
	if f.isActive() {
		f.publish(key, &Event{Kind: kind, Party: new(describe())})
	}
}

// PublishSite publishes [SiteUp] or [SiteDown].
func (f *Feed) PublishSite(kind Kind, key any, describe func() Site) {
	if f.isActive() {
		f.publish(key, &Event{Kind: kind, Site: new(describe())})
	}
}

func (f *Feed) isActive() bool { return f != nil && f.active.Load() }

func (f *Feed) publish(key any, event *Event) {
	event.ID = fmt.Sprintf("%016x", maphash.Comparable(f.seed, key))
	f.mu.Lock()
	defer f.mu.Unlock()
	event.Time = time.Now()
	for s := range f.subscriptions {
		if len(s.queue) < QueueSize {
			s.queue = append(s.queue, event)
		} else {
			s.lostCount++
		}
		s.ready.Notify()
	}
}

// A Subscription receives the events that are published until it is closed.
type Subscription struct {
	feed  *Feed
	ready task.Signal

	// Guarded by feed.mu.
	queue     []*Event
	lostCount int
}

// Subscribe adds a subscriber, or returns [ErrSubscriberLimit].
func (f *Feed) Subscribe() (*Subscription, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.subscriptions) == MaxSubscribers {
		return nil, ErrSubscriberLimit
	}
	s := &Subscription{feed: f, ready: task.NewSignal()}
	f.subscriptions[s] = struct{}{}
	f.active.Store(true)
	return s, nil
}

// Ready receives a value when [Subscription.Take] may have something to return.
func (s *Subscription) Ready() <-chan struct{} { return s.ready }

// Take empties the queue. It returns the events, oldest first, and the number of
// later ones that were discarded because the queue was full.
func (s *Subscription) Take() (events []*Event, lostCount int) {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	events, lostCount = s.queue, s.lostCount
	s.queue, s.lostCount = nil, 0
	return events, lostCount
}

// Close removes the subscriber.
func (s *Subscription) Close() {
	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	delete(s.feed.subscriptions, s)
	s.feed.active.Store(len(s.feed.subscriptions) > 0)
}
