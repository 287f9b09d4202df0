// Package tunnel links sites over QUIC. It does not depend on the game's protocol.
//
// An [Endpoint] listens, dials or meets at hubs, and hands out one [Link] for
// each remote process that has the same [Secret]. A Link is an ordered, exactly-once
// pipe of messages. It runs on any number of paths, each one QUIC connection:
// direct, or relayed by a hub.
//
// Messages are split into fragments, which are numbered above QUIC. A receiver
// takes the first copy of each and ignores the rest. That one rule lets every
// path carry every fragment, lets a new path resume where a lost one stopped, and
// lets a path send as many copies as its measured loss requires. Fragments travel
// in data packets beside QUIC, with keys from its handshake. A QUIC stream carries
// backlogs, and whatever the data packets fail to deliver.
package tunnel

import (
	"errors"
	"time"
)

// DefaultPort is the UDP port of a peer that is given without one.
const DefaultPort = 50200

// Limits that callers can reach.
const (
	// MaxMessage is the size of the largest message.
	MaxMessage = 4 << 10
	// MaxBacklog is how many bytes may wait for the remote site's ack. A
	// message counts with 11 bytes more for each KiB begun.
	MaxBacklog = 1 << 20
	// MaxSites is the most links, and the most peers, of one endpoint.
	MaxSites = 16
	// MaxHubs is the most hubs of one endpoint.
	MaxHubs = 4
	// MaxName is the size of the longest name of a site.
	MaxName = 64
	// MaxOutage is how long a link waits for a new path.
	MaxOutage = 45 * time.Second
)

// ErrTooLarge rejects a message of more than [MaxMessage] bytes.
var ErrTooLarge = errors.New("the message is larger than 4 KiB")
