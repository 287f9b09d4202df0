package advertise

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// maxRoundTrip is well above what any leader can measure in CollectTime.
	maxRoundTrip = 2 * CollectTime

	errTooManyPeers    drops.Reason = "advertise_peer_limit"
	errTooManyRequests drops.Reason = "advertise_request_limit"
	errLongRoundTrip   drops.Reason = "advertise_round_trip_out_of_range"
	errRepeatedGo      drops.Reason = "duplicate_advertise_go"
)

// A round is one that is under way.
type round struct {
	*Service
	me      wire.Advertiser
	phase   Phase
	timer   *time.Timer // ends the phase
	askedAt time.Time
	result  Round
}

func (s *Service) runRound(ctx context.Context, kind wire.AdvertiseKind) (result Round, finished bool) {
	me := wire.Advertiser{Addr: s.config.Network.Prefix().Addr(), Group: s.config.Group, Kind: kind}
	r := &round{Service: s, me: me, timer: time.NewTimer(s.config.Wait), result: Round{Kind: kind}}
	defer r.timer.Stop()
	r.enter(Waiting, r.config.Wait)
	for {
		select {
		case <-ctx.Done():
			return Round{}, false
		case packet := <-r.socket.Packets():
			for m := range r.socket.Messages(packet) {
				r.receive(packet, m)
			}
		case <-r.timer.C:
			switch r.phase {
			case Waiting:
				r.askedAt = time.Now()
				r.socket.Broadcast(&wire.AdvertiseRequest{Advertiser: r.me})
				r.enter(Collecting, CollectTime)
			case Collecting:
				r.lead()
			case Starting:
				return r.result, true
			}
		}
	}
}

func (r *round) enter(phase Phase, length time.Duration) {
	r.phase = phase
	r.timer.Reset(length)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Phase, r.state.Kind = phase, r.me.Kind
}

// receive replies to a datagram's source, since a game on a PC announces an address
// that it may not have.
func (r *round) receive(packet *lan.Packet, m wire.Message) {
	source := packet.From.Addr()
	concerns := func(sender wire.Advertiser) bool {
		return r.phase != Starting && source != r.me.Addr && sender.Group == r.me.Group && sender.Kind == r.me.Kind
	}
	switch m := m.(type) {
	case *wire.AdvertiseRequest:
		if concerns(m.Advertiser) {
			r.answer(source)
		}
	case *wire.AdvertiseResponse:
		if concerns(m.Advertiser) && r.phase == Collecting && !packet.At.Before(r.askedAt) {
			r.collect(Peer{source, m.Addr, packet.At.Sub(r.askedAt).Truncate(time.Microsecond)})
		}
	case *wire.AdvertiseGo:
		if concerns(m.Advertiser) {
			r.follow(source, packet.At, m)
		}
	}
}

// answer is used while collecting too, unlike on a cabinet. Cabs that went
// together and have the same wait all lead next time, and would never meet again.
func (r *round) answer(leader netip.Addr) {
	if !r.answers.Allow() {
		r.config.Drops.Add(leader, errTooManyRequests)
		return
	}
	r.socket.Send(leader, &wire.AdvertiseResponse{Advertiser: r.me})
}

func (r *round) collect(peer Peer) {
	switch {
	case slices.ContainsFunc(r.result.Peers, func(p Peer) bool { return p.Source == peer.Source }):
	case len(r.result.Peers) == MaxPeers:
		r.config.Drops.Add(peer.Source, errTooManyPeers)
	default:
		r.result.Peers = append(r.result.Peers, peer)
	}
}

func (r *round) lead() {
	var longest time.Duration
	for _, peer := range r.result.Peers {
		longest = max(longest, peer.RoundTrip)
	}
	now := time.Now()
	for _, peer := range r.result.Peers {
		trips := wire.RoundTrips{Longest: longest, Own: peer.RoundTrip}
		r.socket.Send(peer.Source, &wire.AdvertiseGo{Advertiser: r.me, RoundTrips: trips})
	}
	r.result.Led = true
	r.start(now.Add(wire.RoundTrips{Longest: longest}.Wait()))
}

func (r *round) follow(leader netip.Addr, at time.Time, m *wire.AdvertiseGo) {
	switch {
	case m.Longest > maxRoundTrip:
		r.config.Drops.Add(leader, errLongRoundTrip)
	case at.Sub(r.settledAt) < CollectTime/2:
		// It belongs to the round before: a second copy, or a second leader's.
		r.config.Drops.Add(leader, errRepeatedGo)
	default:
		r.result.Peers = []Peer{{leader, m.Addr, m.Own}}
		r.start(at.Add(m.Wait()))
	}
}

func (r *round) start(at time.Time) {
	r.result.Go, r.settledAt = at, time.Now()
	r.enter(Starting, time.Until(at))
}
