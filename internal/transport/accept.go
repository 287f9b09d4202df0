package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/partylinkd/partylinkd/wire/drops"
)

// acceptPause keeps a listener that is out of descriptors from spinning.
const acceptPause = 100 * time.Millisecond

// Accept hands the listener's connections to a role's goroutine. It closes the
// listener and returns nil when ctx ends, or an error when the listener has failed.
func Accept(ctx context.Context, listener net.Listener, conns chan<- net.Conn, dropped *drops.Counter) error {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			select {
			case conns <- conn:
			case <-ctx.Done():
				conn.Close()
			}
		case ctx.Err() != nil:
			return nil
		case passes(err):
			dropped.Add(netip.Addr{}, err)
			time.Sleep(acceptPause)
		default:
			return fmt.Errorf("the listener on %v failed: %w", listener.Addr(), err)
		}
	}
}

// passes reports whether an error is about one connection, or a shortage.
func passes(err error) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && errno != syscall.EBADF && errno != syscall.EINVAL
}
