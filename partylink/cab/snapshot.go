package cab

import (
	"encoding/json"
	"net/netip"

	"github.com/partylinkd/partylinkd/advertise"
	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// A Phase is how far a cab has come since it was put on a network.
type Phase string

// The phases, in order.
const (
	Offline   Phase = "offline"
	Listening Phase = "listening" // until it is safe to transmit
	Booting   Phase = "booting"   // a child waits for its setting host
	Running   Phase = "running"
)

// Status is a cab's own state.
type Status struct {
	Addr      netip.Addr    `json:"address,omitzero"`
	Role      Role          `json:"role"`
	Phase     Phase         `json:"phase"`
	Versions  wire.Versions `json:"versions,omitzero"`
	EventMode bool          `json:"event_mode"`
	// GivingWay is the cab for whose recruit this host has withdrawn its own.
	GivingWay netip.Addr `json:"giving_way,omitzero"`
	// Party has only its State between parties.
	Party partylink.Party `json:"party"`

	Songs   int      `json:"songs"`   // parties that reached their result
	Aborted int      `json:"aborted"` // parties that did not
	Last    *Outcome `json:"last,omitzero"`
}

// An Outcome is how a party ended: in [wire.StateResult], or with an error.
type Outcome struct {
	Party partylink.Party
	Err   error
	Cause record.Cause // classifies Err
}

// MarshalJSON gives the error as text.
func (o Outcome) MarshalJSON() ([]byte, error) {
	text := struct {
		Party  partylink.Party `json:"party"`
		Cause  record.Cause    `json:"cause,omitzero"`
		Reason string          `json:"reason,omitzero"`
	}{Party: o.Party, Cause: o.Cause}
	if o.Err != nil {
		text.Reason = o.Err.Error()
	}
	return json.Marshal(text)
}

// LAN is what a cab has heard of its neighbours, and why they might not link.
type LAN = survey.Snapshot

// A Snapshot is a cab with all its services. Those it does not run are nil.
type Snapshot struct {
	Status
	Recruits []partylink.Recruit `json:"recruits"`
	// Declined says for each of Recruits why the cab will not join it, or is "".
	Declined []string `json:"declined"`
	// Parties has the party under way, once it has two cabs.
	Parties []record.Party `json:"parties"`

	LAN            *LAN                     `json:"lan,omitzero"`
	SettingHost    *setting.HostSnapshot    `json:"setting_host,omitzero"`
	Setting        *setting.ClientSnapshot  `json:"setting,omitzero"`
	DeliveryServer *delivery.ServerSnapshot `json:"delivery_server,omitzero"`
	Delivery       *delivery.ClientSnapshot `json:"delivery,omitzero"`
	Advertise      *advertise.Snapshot      `json:"advertise,omitzero"`
	// Drops counts bad input by reason, once for each role that met it.
	Drops map[string]uint64 `json:"drops"`
}

// Status returns the cab's own state. It is cheaper than [Cab.Snapshot].
func (c *Cab) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

func (c *Cab) update(change func(*Status)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status)
}

// Snapshot returns all that the cab knows.
func (c *Cab) Snapshot() Snapshot {
	snapshot := Snapshot{Status: c.Status(), Parties: c.parties(), Drops: c.drops.Counts()}
	if watcher := c.watching.Load(); watcher != nil {
		snapshot.LAN = new(watcher.Snapshot())
	}
	boot := c.boot.Snapshot()
	snapshot.SettingHost, snapshot.DeliveryServer = boot.SettingHost, boot.DeliveryServer
	s := c.running.Load()
	if s == nil {
		return snapshot
	}
	snapshot.Recruits = s.lobby.Recruits()
	for i := range snapshot.Recruits {
		snapshot.Declined = append(snapshot.Declined, c.mismatch(&snapshot.Recruits[i]))
	}
	if s.child != nil {
		snapshot.Setting = new(s.child.Snapshot())
	}
	if s.delivery != nil {
		snapshot.Delivery = new(s.delivery.Snapshot())
	}
	if s.advertise != nil {
		snapshot.Advertise = new(s.advertise.Snapshot())
	}
	return snapshot
}
