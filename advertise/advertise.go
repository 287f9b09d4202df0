// Package advertise is Advertise, on UDP port 50102. It is meant to start the
// attract screens of all cabs at the same moment. No known cabinet takes part, so
// nothing may depend on hearing one here.
//
// In a round every cab waits. The one whose wait ends first leads: it measures
// the round trip to each of the others for a second, and then tells each when
// to go.
package advertise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// CollectTime is how long the leader of a round waits for responses.
	CollectTime = time.Second
	// MaxPeers is how many cabs one round can lead, and how many requests a
	// second are answered.
	MaxPeers = 64

	eventBacklog = 16
)

// ErrGroupOff refuses a cab in [wire.GroupOff].
var ErrGroupOff = errors.New("a cab in group OFF takes no part in Advertise: use group ON")

// Config describes a [Service]. Network and Codec are required.
type Config struct {
	Network lan.Network
	Codec   wire.Codec
	Log     zerolog.Logger
	Group   wire.Group
	// Wait is how long each round waits for another cab before it leads.
	Wait time.Duration
	// Kinds gives the rounds their kinds, in turn. A round ignores messages of
	// another kind. The default is [wire.KindAdvertise] alone.
	Kinds []wire.AdvertiseKind
	// Rounds is how many to run. Zero means no end.
	Rounds int
	Drops  *drops.Counter // if set, counts bad input for the caller
}

// A Service takes part in one round after another.
type Service struct {
	config  Config
	socket  *transport.Socket
	events  task.Feed[Round]
	answers *rate.Limiter

	// Owned by Run.
	settledAt time.Time // when the moment to go was last settled

	mu    sync.Mutex
	state Snapshot
}

// A Phase is a part of a round.
type Phase string

// The phases, in order. Only a leader collects.
const (
	Waiting    Phase = "waiting"
	Collecting Phase = "collecting"
	Starting   Phase = "starting" // the moment to go is settled
)

// A Peer is another cab of a round.
type Peer struct {
	Source netip.Addr `json:"source"`
	// Announced differs from Source for some games on PCs.
	Announced netip.Addr    `json:"announced"`
	RoundTrip time.Duration `json:"round_trip_ns"`
}

// A Round is a finished round.
type Round struct {
	Kind wire.AdvertiseKind `json:"kind"`
	// Led is set if this cab began the round. Peers are then all who answered,
	// quickest first, and otherwise the leader alone.
	Led   bool   `json:"led"`
	Peers []Peer `json:"peers"`
	// Go is the moment at which every cab starts its screen.
	Go time.Time `json:"go"`
}

// Snapshot is a [Service] at one moment.
type Snapshot struct {
	Phase Phase              `json:"phase"`
	Kind  wire.AdvertiseKind `json:"kind"`
	// Rounds counts the finished ones, and Last is the latest of them.
	Rounds int   `json:"rounds"`
	Last   Round `json:"last,omitzero"`
}

// New opens the port. Call [Service.Run] or [Service.Close] next.
func New(config Config) (*Service, error) {
	if config.Group == wire.GroupOff {
		return nil, ErrGroupOff
	}
	if config.Kinds = slices.Clone(config.Kinds); len(config.Kinds) == 0 {
		config.Kinds = []wire.AdvertiseKind{wire.KindAdvertise}
	}
	for _, kind := range config.Kinds {
		if kind != wire.KindAdvertise && kind != wire.KindRanking {
			return nil, fmt.Errorf("a round cannot be of kind %v: use Advertise or Ranking", kind)
		}
	}
	config.Drops = cmp.Or(config.Drops, drops.New(config.Log))
	socket, err := transport.OpenSocket(config.Network, wire.AdvertisePort, config.Codec, config.Drops)
	if err != nil {
		return nil, err
	}
	return &Service{
		config: config, socket: socket, events: make(task.Feed[Round], eventBacklog),
		answers: rate.NewLimiter(MaxPeers, MaxPeers), state: Snapshot{Phase: Waiting, Kind: config.Kinds[0]},
	}, nil
}

// Run takes part until ctx ends or the rounds are done, releases the port and
// returns nil.
func (s *Service) Run(ctx context.Context) error {
	defer close(s.events)
	defer s.Close()
	for n := 0; s.config.Rounds == 0 || n < s.config.Rounds; n++ {
		result, finished := s.runRound(ctx, s.config.Kinds[n%len(s.config.Kinds)])
		if !finished {
			break
		}
		s.mu.Lock()
		s.state.Rounds, s.state.Last = n+1, result
		s.mu.Unlock()
		result.Peers = slices.Clone(result.Peers)
		s.events.Publish(result)
		s.config.Log.Debug().Stringer("kind", result.Kind).Bool("led", result.Led).Int("peers", len(result.Peers)).
			Msg("the attract screens start")
	}
	return nil
}

// Close releases the port of a Service that will not be run.
func (s *Service) Close() error { return s.socket.Close() }

// Events returns each round at the moment to go. A reader that falls behind
// loses the oldest. The channel is closed when Run returns.
func (s *Service) Events() <-chan Round { return s.events }

// Snapshot may be called from any goroutine.
func (s *Service) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot := s.state
	snapshot.Last.Peers = slices.Clone(snapshot.Last.Peers)
	return snapshot
}
