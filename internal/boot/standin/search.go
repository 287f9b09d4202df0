package standin

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

const (
	// searchInterval keeps all our announcements under 30 a second, which is half
	// of what a cabinet reads.
	searchInterval = 35 * time.Millisecond
	// roundTime is the sending time, without guard intervals, after which the likely
	// versions repeat, so that a cabinet which starts later is found as quickly.
	roundTime   = 29 * time.Second
	lastRelease = 26
)

// candidates returns the versions to try, likeliest first. A ROM is 1.NN.00, and
// its data has the same NN, or that rounded down to a multiple of 5.
func candidates() (order []wire.Versions) {
	var all []wire.Versions
	for minor := range wire.Version(100) {
		for _, dataMinor := range slices.Compact([]wire.Version{minor - minor%5, minor}) {
			rom, data := 1_000_000+minor*1000, 1_000_000+dataMinor*1000
			for release := range wire.Version(lastRelease + 1) {
				all = append(all, wire.Versions{ROM: rom, Data: data + release})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b wire.Versions) int {
		return cmp.Or(rarity(a)-rarity(b), cmp.Compare(a.Data%1000, b.Data%1000), cmp.Compare(b.ROM, a.ROM))
	})
	likely := slices.IndexFunc(all, func(v wire.Versions) bool { return rarity(v) > 1 })
	for others := range slices.Chunk(all[likely:], int(roundTime/searchInterval)-likely) {
		order = append(append(order, all[:likely]...), others...)
	}
	return order
}

// rarity is 0 for a major version, such as 1.55, and 1 for the first new ROM on its data.
func rarity(v wire.Versions) int {
	switch rom, data := v.ROM/1000%1000, v.Data/1000%1000; {
	case rom < 30 || rom > 80:
		return 3
	case data%5 == 0 && rom-data <= 1:
		return int(rom - data)
	}
	return 2
}

// restamped returns network with the right versions on all that is sent, so that
// the services need not start over, and drop their children, when those change.
// An announcement gets the LAN's, and a child the ones that it asked in.
func restamped(network lan.Network, watcher *survey.Watcher) lan.Network {
	return lan.Wrap(network, lan.Hooks{
		Send: func(to netip.AddrPort, data []byte, send func([]byte) error) error {
			codec, _ := watcher.Codec()
			if codec.Versions == (wire.Versions{}) {
				if to.Port() == wire.SettingPort {
					return nil // settingSender searches instead
				}
				codec.Versions = wire.Versions{ROM: 1_055_000, Data: 1_055_000} // a delivery client takes any
			}
			data, err := restamp(data, codec)
			if err != nil {
				return err
			}
			return send(data)
		},
		Conn: func(net.Conn, bool) lan.ConnHooks {
			codec, _ := watcher.Codec()
			var reply atomic.Pointer[wire.Codec]
			reply.Store(&codec)
			var first []byte // the child's first frame, as far as it has come
			return lan.ConnHooks{
				Read: func(data []byte, _ error) {
					if reply.Load() != &codec || len(first) > wire.MaxFrameSize {
						return
					}
					first = append(first, data...)
					sealed, _, _ := wire.Cut(first)
					if frame, err := codec.Framing.Open(nil, sealed); err == nil {
						reply.Store(&wire.Codec{Framing: codec.Framing, Versions: frame.Versions})
					}
				},
				Write: func(data []byte) ([]byte, error) { return restamp(data, *reply.Load()) },
			}
		},
	})
}

// restamp returns whole frames with the codec's versions.
func restamp(data []byte, codec wire.Codec) (out []byte, err error) {
	for sealed := range wire.Split(data) {
		frame, err := codec.Framing.Open(nil, sealed)
		if frame.Versions = codec.Versions; err == nil {
			out, err = codec.Framing.Seal(out, frame)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}
