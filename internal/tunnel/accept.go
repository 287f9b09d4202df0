package tunnel

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/quic-go/quic-go"
	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// Beyond this many handshakes a second, a client must first verify its address
	// with a QUIC Retry, which needs no state here.
	unverifiedRate, unverifiedBurst = 4, 8
	// Handshakes a second from verified addresses.
	verifiedRatePerAddress, verifiedRateTotal = MaxSites, 100
	// maxHandshakeTimeouts handshakes are more than bad luck on a lossy path.
	maxHandshakeTimeouts = 3
)

// A listener accepts the connections of one socket, or of one hub.
type listener struct {
	*quic.Listener
	originOf     func(client net.Addr) origin
	timeoutCount atomic.Int32 // handshakes that timed out since one finished
}

func directOrigin(net.Addr) origin { return origin{kind: Direct} }

// openListener adds a listener on which [Endpoint.Run] accepts.
func (e *Endpoint) openListener(transport *quic.Transport, originOf func(net.Addr) origin) error {
	l, err := e.newListener(transport, originOf)
	if err == nil {
		e.listeners = append(e.listeners, l)
	}
	return err
}

func (e *Endpoint) newListener(transport *quic.Transport, originOf func(net.Addr) origin) (l *listener, err error) {
	l = &listener{originOf: originOf}
	unverified := rate.NewLimiter(unverifiedRate, unverifiedBurst)
	verified := netaddr.NewLimiter(verifiedRatePerAddress, verifiedRateTotal)
	transport.VerifySourceAddress = func(net.Addr) bool { return !unverified.Allow() }
	transport.ConnContext = func(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
		from := lan.AddrPort(client.RemoteAddr).Addr() // none, through a hub
		if client.AddrVerified && !verified.Allow(from) {
			e.drops.Add(from, dropHandshakes)
			return nil, dropHandshakes
		}
		// A failed handshake never reaches Accept, so it is reported here.
		context.AfterFunc(ctx, func() {
			cause := context.Cause(ctx)
			if rejection := findRejection(cause); rejection != nil {
				e.reportHandshakeFailure(from, rejection)
			} else if from.IsValid() && isTimeout(cause) {
				timeoutCount := l.timeoutCount.Add(1)
				if timeoutCount >= maxHandshakeTimeouts {
					e.reportHandshakeFailure(from, errIncomplete)
				}
			}
		})
		return ctx, nil
	}
	l.Listener, err = transport.Listen(e.tls, quicConfig())
	return l, err
}

func (e *Endpoint) accept(ctx context.Context, l *listener) error {
	defer l.Close()
	for {
		conn, err := l.Accept(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("accepting other sites: %w", err)
		}
		l.timeoutCount.Store(0)
		e.clearHandshakeFailures(lan.AddrPort(conn.RemoteAddr()).Addr())
		e.tasks.Go(func() { e.serve(conn, l.originOf(conn.RemoteAddr())) })
	}
}
