package survey

import (
	"net"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// The reasons why a guarded network refuses to send.
const (
	ErrNotReady drops.Reason = "lan_not_verified"
	ErrMuted    drops.Reason = "lan_muted"
)

// A session says who its cab is in its first few frames. After those, a look now
// and then shows that the cab is still there, and costs a song nothing.
const (
	sessionOpeningReads = 4
	sessionLookInterval = 2 * time.Second
)

// Guard returns network with its datagrams and dials refused whenever
// [Watcher.Ready] would wait. Only the two boot roles need no more than
// [Watcher.Listened], since a silent child proves nothing until it has heard them.
//
// Sessions under way are left alone, and the watcher learns from what they
// receive. The network is the watched one, or a spare address on that LAN, which
// from now on counts as this program's.
func (w *Watcher) Guard(network lan.Network) lan.Network {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.own(network.Prefix().Addr())
	hooks := lan.Hooks{
		Dial: func(netip.AddrPort) error { return w.refusal(false) },
		Send: func(to netip.AddrPort, data []byte, send func([]byte) error) error {
			bootRole := to.Port() == wire.SettingPort || to.Port() == wire.DeliveryPort
			if err := w.refusal(bootRole); err != nil {
				return err
			}
			if bootRole && to.Addr() != lan.BroadcastAddr(network.Prefix()) {
				w.recordUnicast(to, data)
			}
			return send(data)
		},
	}
	if !w.config.Framing.IsZero() {
		hooks.Conn = w.watchSession
	}
	return lan.Wrap(network, hooks)
}

// own marks an address as this program's. It is called with the lock held.
func (w *Watcher) own(addr netip.Addr) {
	if src := w.survey.sources[addr]; src == nil || !src.ours {
		w.survey.sources[addr] = &source{addr: addr, ours: true}
	}
}

func (w *Watcher) refusal(bootRole bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.expireProof(time.Now())
	// After an expiry, the state is out of date until Run's next step.
	verified := w.proof.Holds || w.versionsGiven() || w.config.Framing.IsZero()
	switch state := w.send.state; {
	case state == Ready && verified, bootRole && state.listened():
		return nil
	case state == Muted:
		return ErrMuted
	}
	return ErrNotReady
}

// watchSession reads along. A frame that TCP has cut in two does not open, and
// is passed over: heartbeats bring another within seconds.
func (w *Watcher) watchSession(conn net.Conn, dialed bool) lan.ConnHooks {
	if w.monitor != nil && !dialed {
		w.monitor.Accepted()
	}
	from, reads, looked := lan.AddrPort(conn.RemoteAddr()).Addr(), 0, time.Time{}
	return lan.ConnHooks{Read: func(data []byte, _ error) {
		if reads++; len(data) == 0 || reads > sessionOpeningReads && time.Since(looked) < sessionLookInterval {
			return
		}
		looked = time.Now()
		w.mu.Lock()
		defer w.mu.Unlock()
		for sealed := range wire.Split(data) {
			frame, framing := w.survey.open(sealed)
			reading, _ := frame.Inspect(wire.LayoutUnknown)
			if w.survey.isForeign(framing) || reading.Message == nil || w.survey.source(from, looked).ours {
				return
			}
			w.survey.Overhear(from, looked, framing, frame.Versions, reading.Message)
			w.noteSource(w.survey.sources[from], looked, false)
			if opening := reads <= sessionOpeningReads; opening || w.send.dirty {
				w.wake.Notify()
			}
		}
	}}
}
