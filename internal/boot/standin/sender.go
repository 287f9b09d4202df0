package standin

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/partylinkd/partylinkd/delivery"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/setting"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/claim"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// pollInterval is how often an idle settingSender checks for something to send.
const pollInterval = 250 * time.Millisecond

// A settingSender sends a stand-in's setting host announcements by unicast, never
// within a [survey.SettingGuardInterval]. Until a cab has shown its versions, it
// tries one candidate after another: a child ignores announcements in other
// versions, and connects when it receives one in its own.
type settingSender struct {
	log     zerolog.Logger
	network unicastNetwork
	watcher *survey.Watcher
	host    *setting.Host
	server  *delivery.Server

	candidates  []wire.Versions
	triedCount  int
	repeatAt    time.Time // when the known or stored versions are sent next
	serverSince time.Time // when a real delivery server was first seen
	sentAt      atomic.Pointer[time.Time]
}

// lastSent serves [claim.Policy.LastSent].
func (s *settingSender) lastSent() time.Time { return *cmp.Or(s.sentAt.Load(), new(time.Time)) }

func (s *settingSender) run(ctx context.Context) error {
	conn, err := s.network.ListenPacket(wire.SettingPort)
	if err != nil {
		return err
	}
	defer conn.Close()
	pause := searchInterval
	for last := time.Now(); task.Sleep(ctx, pause); last = time.Now() {
		_, sure := s.watcher.Codec()
		// A remote datagram may be from a parent under another key. Once the versions
		// are sure, so is the key, and the host's state covers every parent.
		conflict := drainRemote(conn, s.network.Prefix().Addr()) && !sure
		stalled := time.Now().Round(0).Sub(last) > pause+time.Second
		if conflict || stalled {
			pause = claim.ListenTime
		} else {
			pause = s.sendNext(conn)
		}
	}
	return nil
}

// sendNext sends at most one announcement to each recipient, and returns the pause
// before the next call.
func (s *settingSender) sendNext(conn lan.PacketConn) time.Duration {
	if s.host.Snapshot().State != claim.Serving || s.server.Snapshot().State == claim.Listening {
		return pollInterval
	}
	codec, sure := s.watcher.Codec()
	if sure && s.network.mayBroadcast(wire.SettingPort) {
		return pollInterval // the host broadcasts
	}
	if delay := s.watcher.SettingDelay(); delay > 0 {
		return delay
	}
	recipients := s.watcher.Recipients(wire.SettingPort)
	if len(recipients) == 0 {
		return pollInterval
	}
	var pause time.Duration
	codec.Versions, pause = s.chooseVersions(codec.Versions, sure)
	if codec.Versions != (wire.Versions{}) {
		frame, _ := codec.Append(nil, &wire.SettingHostAddress{Addr: s.network.Prefix().Addr()})
		s.sentAt.Store(new(time.Now()))
		if err := sendToEach(conn, recipients, frame); err != nil {
			s.log.Debug().Err(err).Msg("a setting host announcement was not sent, and will be repeated")
		}
	}
	return pause
}

// chooseVersions returns the versions to announce now, or zero, and the pause after
// them. Known is zero, or from an earlier run unless sure is set.
func (s *settingSender) chooseVersions(known wire.Versions, sure bool) (wire.Versions, time.Duration) {
	now, server := time.Now(), s.server.Snapshot()
	if known != (wire.Versions{}) && (sure || !now.Before(s.repeatAt)) {
		isFirst := s.repeatAt.IsZero()
		s.repeatAt = now.Add(setting.AnnounceInterval)
		if sure || isFirst { // stored versions get one interval before the search starts
			return known, setting.AnnounceInterval
		}
		return known, searchInterval
	}
	if server.State != claim.Serving {
		return s.findServerVersions(server.Rival.Source), setting.AnnounceInterval
	}
	if s.candidates == nil {
		s.candidates = candidates()
		s.log.Info().Msg("looking for the versions of a child cabinet, by announcing one after another")
	}
	versions := s.candidates[s.triedCount%len(s.candidates)]
	s.triedCount++
	return versions, searchInterval
}

// findServerVersions replaces the search beside a real delivery server. That is
// often a parent in the middle of its boot, so the result is zero at first.
// Otherwise it is a child itself, as a game on a PC is, or has a child like it.
func (s *settingSender) findServerVersions(server netip.Addr) wire.Versions {
	cabs := s.watcher.Snapshot().Cabs
	switch i := slices.IndexFunc(cabs, func(cab survey.Cab) bool { return cab.Source == server }); {
	case i < 0 || !slices.Contains(cabs[i].Roles, survey.DeliveryServer):
		s.serverSince = time.Time{}
	case !slices.Contains(s.watcher.Recipients(wire.SettingPort), server) && s.serverSince.IsZero():
		s.serverSince = time.Now()
		s.log.Info().Stringer("server", server).Msgf("not searching for versions beside a real delivery server: "+
			"its own will be announced if no parent shows within %v", survey.ParentTimeout)
	case time.Since(s.serverSince) >= survey.ParentTimeout:
		return cabs[i].DeliveryVersions
	}
	return wire.Versions{}
}

// drainRemote empties the receive queue of conn, and reports whether it held a
// datagram from an address other than local.
func drainRemote(conn lan.PacketConn, local netip.Addr) (found bool) {
	for range len(conn.Packets()) {
		packet := <-conn.Packets()
		found = found || packet.From.Addr() != local
	}
	return found
}
