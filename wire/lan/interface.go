package lan

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/partylinkd/partylinkd/wire/diag"
)

// An Interface is a [Network] on real sockets, each tied to one interface of
// this machine. It holds no sockets itself and needs no closing.
type Interface struct {
	attachment Attachment
	passive    bool
	sendFault  atomic.Pointer[diag.Diagnostic]
	heardCab   atomic.Bool // a frame has come from another address of the subnet

	mu    sync.Mutex
	ports map[uint16]*udpPort
}

// Open returns the LAN that spec names. The error wraps [ErrNotUp] if it is
// missing, down or unfit.
func Open(spec Spec) (*Interface, error) {
	all, err := listAdapters()
	if err != nil {
		return nil, err
	}
	attachment, err := spec.find(all)
	if err != nil {
		return nil, err
	}
	return newInterface(attachment), nil
}

func newInterface(a Attachment) *Interface {
	return &Interface{attachment: a, ports: make(map[uint16]*udpPort)}
}

// Attachment returns the interface and the address in use.
func (n *Interface) Attachment() Attachment { return n.attachment }

// Prefix implements [Network].
func (n *Interface) Prefix() netip.Prefix { return n.attachment.Prefix }

// WithAddr returns the same LAN under another address, which the interface
// must have by the time a port is opened.
func (n *Interface) WithAddr(addr netip.Addr) *Interface {
	a := n.attachment
	a.Prefix = netip.PrefixFrom(addr, a.Prefix.Bits())
	return newInterface(a)
}

// Passive returns the same LAN for an observer, which shares UDP ports with a
// program that already has them. On Linux it hears broadcasts only, so that it
// takes nothing from that program.
func (n *Interface) Passive() *Interface { return OpenPassive(n.attachment) }

// OpenPassive returns an observer, like [Interface.Passive], of the subnet of a on the
// interface of a. On Linux the address may be one of another interface.
func OpenPassive(a Attachment) *Interface {
	observer := newInterface(a)
	observer.passive = true
	return observer
}

// Listen implements [Network].
func (n *Interface) Listen(port uint16) (net.Listener, error) {
	if err := n.checkHolder(port); err != nil {
		return nil, err
	}
	at := netip.AddrPortFrom(n.Prefix().Addr(), port)
	config := net.ListenConfig{Control: n.control(false), KeepAlive: -1}
	listener, err := config.Listen(context.Background(), "tcp4", at.String())
	if err != nil {
		return nil, n.diagnoseBind("TCP", at, err)
	}
	return tcpListener{listener.(*net.TCPListener)}, nil
}

type tcpListener struct{ *net.TCPListener }

func (l tcpListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return optimizeTCP(conn), nil
}

// Dial implements [Network].
func (n *Interface) Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{Control: n.control(false), KeepAlive: -1} // sessions have heartbeats
	conn, err := dialer.DialTCP(ctx, "tcp4", netip.AddrPortFrom(n.Prefix().Addr(), 0), to)
	n.recordSend(err)
	if err != nil {
		return nil, err
	}
	return optimizeTCP(conn), nil
}

func (n *Interface) bindUDP(at netip.AddrPort, shared bool) (*net.UDPConn, error) {
	config := net.ListenConfig{Control: n.control(shared)}
	conn, err := config.ListenPacket(context.Background(), "udp4", at.String())
	if err != nil {
		return nil, n.diagnoseBind("UDP", at, err)
	}
	return conn.(*net.UDPConn), nil
}

// control prepares a socket before it is bound. A shared socket lets other
// programs bind the same address.
func (n *Interface) control(shared bool) func(string, string, syscall.RawConn) error {
	return func(_, _ string, raw syscall.RawConn) error {
		var optionErr error
		err := raw.Control(func(fd uintptr) { optionErr = setOptions(fd, n.attachment, shared) })
		return errors.Join(err, os.NewSyscallError("setsockopt", optionErr))
	}
}

// diagnoseBind classifies the error of a bind.
func (n *Interface) diagnoseBind(protocol string, at netip.AddrPort, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	switch {
	case errors.Is(err, errAddrInUse):
		return diag.Wrap(ErrPortInUse, err, diag.Fields{"protocol": protocol, "address": at})
	case errors.Is(err, errNoPermission):
		return diag.Wrap(ErrPortForbidden, err, diag.Fields{"protocol": protocol, "address": at, "os": runtime.GOOS})
	case errors.Is(err, syscall.ENODEV), errors.Is(err, errAddrMissing) && at.Addr() != n.Prefix().Addr():
		return errLost // since it was opened
	case errors.Is(err, errAddrMissing):
		return newNotUpError(ErrAddressNotAssigned, diag.Fields{"interface": n.attachment.Name, "address": at.Addr()})
	}
	return fmt.Errorf("open %s %v: %w", protocol, at, err)
}
