package cab

import (
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/advertise"
	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire/claim"
)

// An EventKind says what happened, and which fields of an [Event] are set.
type EventKind string

// The kinds of event.
const (
	PhaseChanged   EventKind = "phase"   // Phase
	RecruitHeard   EventKind = "recruit" // Recruit, and Reason if the cab will not join it
	StateChanged   EventKind = "state"   // Party
	MembersChanged EventKind = "members" // Party
	ScoresChanged  EventKind = "scores"  // Party
	Finished       EventKind = "result"  // Party
	Aborted        EventKind = "aborted" // Party, Err, Cause, and the text of Err as Reason

	SettingServed  EventKind = "setting_host"    // SettingHost
	SettingHeard   EventKind = "setting"         // Setting
	DeliveryServed EventKind = "delivery_server" // DeliveryServer
	DeliveryHeard  EventKind = "delivery"        // Delivery
	Advertised     EventKind = "advertise"       // Advertise
)

// An Event is something that happened to a cab. As JSON it holds no user ids.
type Event struct {
	Kind EventKind  `json:"event"`
	At   time.Time  `json:"time"`
	Cab  netip.Addr `json:"cab"`

	Phase   Phase              `json:"phase,omitzero"`
	Recruit *partylink.Recruit `json:"recruit,omitzero"`
	Party   *partylink.Party   `json:"party,omitzero"`
	Title   string             `json:"title,omitzero"` // of the song of either, if known
	Cause   record.Cause       `json:"cause,omitzero"`
	Reason  string             `json:"reason,omitzero"`
	Err     error              `json:"-"`

	SettingHost    *setting.HostEvent    `json:"setting_host,omitzero"`
	Setting        *setting.ClientStatus `json:"setting,omitzero"`
	DeliveryServer *claim.Status         `json:"delivery_server,omitzero"`
	Delivery       *delivery.ClientEvent `json:"delivery,omitzero"`
	Advertise      *advertise.Round      `json:"advertise,omitzero"`
}

// Room for the events of two whole parties, and for a minute of scores.
const (
	eventBacklog = 48
	scoreBacklog = 240
)

// A reader is a channel from [Cab.Events].
type reader struct {
	except []EventKind // sorted
	feed   task.Feed[Event]
}

// Events returns what happens from now on, but for the given kinds. Each choice
// of kinds has one channel, for one reader. A reader that falls behind loses the
// oldest.
//
// This channel is never closed, since the cab may run again. The Events channels of
// the roles in packages setting, delivery and advertise are closed when their Run returns.
func (c *Cab) Events(except ...EventKind) <-chan Event {
	except = slices.Compact(slices.Sorted(slices.Values(except)))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.readers {
		if slices.Equal(r.except, except) {
			return r.feed
		}
	}
	room := eventBacklog
	if !slices.Contains(except, ScoresChanged) {
		room += scoreBacklog
	}
	feed := make(task.Feed[Event], room)
	c.readers = append(c.readers, reader{except, feed})
	return feed
}

// wanted needs the lock.
func (c *Cab) wanted(kind EventKind) bool {
	return slices.ContainsFunc(c.readers, func(r reader) bool { return !slices.Contains(r.except, kind) })
}

func (c *Cab) emit(event Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.publish(event)
}

// publish needs the lock.
func (c *Cab) publish(event Event) {
	event.At, event.Cab = time.Now(), c.status.Addr
	if event.Party != nil {
		event.Title = c.config.Catalog.Title(event.Party.Music)
	} else if event.Recruit != nil {
		event.Title = c.config.Catalog.Title(event.Recruit.Music)
	}
	for _, r := range c.readers {
		if !slices.Contains(r.except, event.Kind) {
			r.feed.Publish(event)
		}
	}
}

func (c *Cab) setPhase(phase Phase) {
	c.update(func(s *Status) { s.Phase = phase })
	c.emit(Event{Kind: PhaseChanged, Phase: phase})
}
