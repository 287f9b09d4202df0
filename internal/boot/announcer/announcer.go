// Package announcer broadcasts a role by the rules of package claim, for the
// delivery server and the setting host alike.
package announcer

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A Role is what differs between the delivery server and the setting host.
type Role struct {
	Name         string
	Port         uint16
	Interval     time.Duration
	Announcement wire.Message
	// Claims returns the address inside m, if m announces this same role.
	Claims func(m wire.Message) (netip.Addr, bool)
}

// Config is all that an Announcer needs.
type Config struct {
	Role    Role
	Policy  claim.Policy
	Network lan.Network
	Codec   wire.Codec
	Log     zerolog.Logger
	Drops   *drops.Counter
	// Changed is called from Run with each new state. It must not block.
	Changed func(claim.Status)
}

// An Announcer claims one role.
type Announcer struct {
	config Config
	socket *transport.Socket

	mu      sync.Mutex
	contest contest // changed only by Run
}

// New opens the role's port, and so begins to listen. It returns a
// [*claim.RivalError] if what was heard earlier already rules the role out.
func New(config Config) (*Announcer, error) {
	// A modded game has no version check, so a rival of any version could hear us.
	config.Codec.AnyVersion = true
	socket, err := transport.OpenSocket(config.Network, config.Role.Port, config.Codec, config.Drops)
	if err != nil {
		return nil, err
	}
	var earlier claim.Heard
	if config.Policy.Earlier != nil {
		earlier = config.Policy.Earlier()
	}
	if config.Policy.Retake && earlier.Rival.HeardAt.IsZero() {
		earlier.Rival = claim.Rival{} // one from an earlier run has been silent for long enough
	}
	a := &Announcer{config: config, socket: socket, contest: contest{
		role: config.Role, policy: config.Policy, own: config.Network.Prefix().Addr(),
	}}
	if err := a.contest.begin(time.Now(), earlier); err != nil {
		socket.Close()
		return nil, err
	}
	return a, nil
}

// Status returns how the claim stands.
func (a *Announcer) Status() claim.Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.contest.Status
}

// Close releases the port.
func (a *Announcer) Close() error { return a.socket.Close() }

// Run announces whenever the rules allow, until ctx ends. Its only error is a
// [*claim.RivalError].
func (a *Announcer) Run(ctx context.Context) error {
	timer := task.NewTimer()
	defer timer.Stop()
	for said := claim.State(""); ; {
		if status := a.Status(); status.State != said {
			said = status.State
			a.report(status)
		}
		timer.Set(a.contest.due)
		var err error
		select {
		case <-ctx.Done():
			return nil
		case packet := <-a.socket.Packets():
			err = a.hear(packet)
		case <-timer.C():
			err = a.announce(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (a *Announcer) announce(ctx context.Context) error {
	// A rival that has spoken must win, even if its datagram is still queued.
	for range len(a.socket.Packets()) {
		if err := a.hear(<-a.socket.Packets()); err != nil {
			return err
		}
	}
	a.mu.Lock()
	allowed := ctx.Err() == nil && a.contest.speak(time.Now())
	a.mu.Unlock()
	if allowed {
		a.socket.Broadcast(a.config.Role.Announcement)
	}
	return nil
}

func (a *Announcer) hear(packet *lan.Packet) error {
	readable, rival := false, claim.Rival{}
	for m := range a.socket.Messages(packet) {
		readable = true
		// Only both addresses together mark our own echo.
		source, own := packet.From.Addr(), a.contest.own
		if announced, ok := a.config.Role.Claims(m); ok && (source != own || announced != own) {
			rival = claim.Rival{Source: source, Announced: announced, HeardAt: packet.At}
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !rival.IsZero() {
		return a.contest.meet(rival)
	}
	if _, _, err := wire.Cut(packet.Data); err == nil && !readable {
		a.contest.suspect(packet.At)
	}
	return nil
}

func (a *Announcer) report(status claim.Status) {
	log, name := a.config.Log, a.config.Role.Name
	fields := diag.Fields{"role": name, "holder": status.Rival}
	switch status.State {
	case claim.Listening:
		log.Debug().Msgf("listening for another %s", name)
	case claim.Serving:
		log.Info().Msgf("serving as the %s", name)
	case claim.Yielded:
		if status.Rival.HeardAt.IsZero() {
			yielded := diag.Diagnostic{Kind: claim.RoleYieldedEarlier, Minor: true, Fields: fields}
			yielded.Log(log)
		} else {
			log.Info().Stringer("rival", status.Rival).Bool("retake", a.config.Policy.Retake).
				Msgf("yielded: another machine is the %s", name)
		}
	case claim.Duplicate:
		diag.New(claim.RoleDuplicated, fields).Log(log)
	}
	a.config.Changed(status)
}
