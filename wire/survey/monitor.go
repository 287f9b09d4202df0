package survey

import (
	"cmp"
	"context"
	"net/netip"
	"reflect"
	"time"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

// A Monitor compares the traffic on a network interface with what reaches the
// program's sockets, to detect a firewall, a wrong netmask and the like. That depends
// on the operating system, so the program supplies it. It must be safe for concurrent use.
type Monitor interface {
	// Capture reads the interface's traffic until ctx ends. isListening reports whether
	// the program accepts connections on a TCP port. An error does not stop the watcher.
	Capture(ctx context.Context, isListening func(port uint16) bool) error
	// Delivered records a datagram that a socket received.
	Delivered(*lan.Packet)
	// Accepted records that a TCP connection reached the program.
	Accepted()
	// Diagnose returns the current problem, or nil. It is called once a second, and may block briefly.
	Diagnose() *diag.Diagnostic
	// Resolve returns those of addrs for which address resolution is incomplete or has
	// failed, and starts another attempt for each. It is called once a second.
	Resolve(addrs []netip.Addr) (unresolved []netip.Addr)
}

// runMonitor keeps w.diagnosis and w.unresolved up to date until ctx ends.
func (w *Watcher) runMonitor(ctx context.Context) error {
	capture := func(ctx context.Context) error {
		if err := w.monitor.Capture(ctx, w.isListening); err != nil {
			w.config.Log.Debug().Err(err).Msg("packet capture is unavailable; using the sockets only")
		}
		return nil
	}
	diagnose := func(ctx context.Context) error {
		task.Every(ctx, time.Second, w.updateDiagnosis)
		return nil
	}
	resolve := func(ctx context.Context) error {
		w.updateReachability()
		task.Every(ctx, time.Second, w.updateReachability)
		return nil
	}
	return task.Beside(diagnose, capture, resolve)(ctx)
}

func (w *Watcher) updateDiagnosis() {
	diagnosis := cmp.Or(w.iface.SendFault(), w.monitor.Diagnose())
	w.mu.Lock()
	defer w.mu.Unlock()
	if !reflect.DeepEqual(diagnosis, w.diagnosis) {
		w.wake.Notify()
	}
	w.diagnosis = diagnosis
}

// isListening reports whether the program currently accepts connections on a TCP port.
func (w *Watcher) isListening(port uint16) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if port == wire.SettingPort {
		return w.announced().within(maxRepeat, time.Now())
	}
	return port == wire.PartyPort && w.send.state == Ready && !w.config.Framing.IsZero()
}
