package survey

import (
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
)

// A claimHistory is how a source has fared in the boot role of one port. Rivals take
// turns to announce, whereas a role that changes hands does not come back.
type claimHistory struct {
	announced span
	// resumed is the first announcement after the latest gap, such as a reboot.
	resumed    time.Time
	overlapped span // it and another took turns
	// successor began to announce at succeeded, and this source fell silent.
	successor *source
	succeeded span
}

// noteClaim follows who announces a boot role. It takes constant time.
func (s *Survey) noteClaim(src *source, port uint16, at time.Time) {
	if port != wire.SettingPort && port != wire.DeliveryPort || src.claims(port).last.IsZero() {
		return
	}
	own, previous := &src.service(port).history, s.announcers[port]
	continues := own.announced.within(maxRepeat, at)
	own.announced.extend(at)
	s.announcers[port] = src
	if continues {
		own.successor, own.succeeded = nil, span{}
	} else {
		own.resumed = at
	}
	if previous == nil || previous == src {
		return
	}
	switch other := &previous.service(port).history; {
	case !other.announced.within(ListenTime, at):
	case continues:
		own.overlapped.extend(at)
		other.overlapped.extend(at)
	default:
		other.successor = src
		other.succeeded.extend(at)
	}
}

// rivals finds cabs that hold the role of a port at the same time.
func rivals(port uint16) check {
	return func(v *view) *diag.Diagnostic {
		clashing := v.where(func(src *source) bool { return v.holds(src.service(port).history.overlapped) })
		if len(clashing) < 2 {
			return nil
		}
		return newFinding(clashing, diag.Fields{})
	}
}

// takenOver finds a cab that fell silent as another took its role. A cabinet
// does that in error and a stand-in on purpose, and their frames are the same.
func takenOver(port uint16) check {
	return func(v *view) *diag.Diagnostic {
		var takeovers []diag.Fields
		var concerned []*source
		for _, src := range v.sources {
			t := &src.service(port).history
			mayYetAnswer := !v.whole && t.announced.within(ListenTime, v.now)
			if src.ours || !v.holds(t.succeeded) || mayYetAnswer || !v.shows(t.successor) {
				continue
			}
			takeovers = append(takeovers, diag.Fields{"previous": src.addr, "successor": t.successor.addr})
			for _, each := range []*source{src, t.successor} {
				if !slices.Contains(concerned, each) {
					concerned = append(concerned, each)
				}
			}
		}
		return newFinding(concerned, diag.Fields{"takeovers": takeovers})
	}
}
