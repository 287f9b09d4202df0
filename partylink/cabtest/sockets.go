package cabtest

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"runtime"

	"github.com/partylinkd/partylinkd/wire/lan"
)

// OnLoopback puts the LAN on real sockets in 127.0.0.0/8, in real time. It takes
// a random block of addresses and hears only those, so tests can run side by
// side. Anywhere but on Linux it skips the test.
func OnLoopback() Option {
	return func(l *LAN) {
		if runtime.GOOS != "linux" {
			l.t.Skip("cabtest: needs a loopback interface with broadcasts and many addresses, as on Linux")
		}
		first := netip.MustParsePrefix(fmt.Sprintf("127.%d.%d.11/8", 1+rand.IntN(254), rand.IntN(256)))
		block, _ := first.Addr().Prefix(24)
		ownBlock := lan.Hooks{Filter: func(p *lan.Packet) bool { return block.Contains(p.From.Addr()) }}
		l.attach = func(n int) lan.Network { return lan.Wrap(l.open(nth(first, n).String()), ownBlock) }
	}
}

// OnAddresses puts the LAN on real sockets, in real time. Each machine takes the
// next of the given addresses of this one, written as for [lan.ParseSpec].
func OnAddresses(specs ...string) Option {
	return func(l *LAN) {
		l.attach = func(n int) lan.Network {
			if n >= len(specs) {
				l.t.Fatalf("cabtest: OnAddresses has only %d addresses: give one for each machine", len(specs))
			}
			return l.open(specs[n])
		}
	}
}

func (l *LAN) open(text string) lan.Network {
	spec, err := lan.ParseSpec(text)
	l.must(err)
	network, err := lan.Open(spec)
	l.must(err)
	return network
}
