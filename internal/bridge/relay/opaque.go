package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
	"github.com/partylinkd/partylinkd/wire/lan"
	"github.com/partylinkd/partylinkd/wire/survey"
)

// resetDelay is how long a cab has to read its last frames before a reset.
const resetDelay = 500 * time.Millisecond

// An Opaque is an end for a bridge without the key. It passes whole frames as
// they are, heartbeats included, and can make none of its own.
type Opaque struct {
	*inbox
	tracker
	plain bool
	drops *drops.Counter
	open  func(context.Context) (net.Conn, error)
	find  func(guest Peer) (host Peer) // nil at the host's end
	far   Peer
}

// NewOpaqueGuest returns the end for an accepted connection. It calls find
// once the cab has sent a frame.
func NewOpaqueGuest(conn net.Conn, plain bool, dropped *drops.Counter, find func(guest Peer) (host Peer)) *Opaque {
	open := func(context.Context) (net.Conn, error) { return conn, nil }
	return &Opaque{inbox: newInbox(), plain: plain, drops: dropped, open: open, find: find, far: Discard{}}
}

// NewOpaqueHost returns the end between a guest and the cab at addr. It
// connects once the guest has sent a frame.
func NewOpaqueHost(guest Peer, addr netip.Addr, plain bool, dropped *drops.Counter, permit DialPermit) *Opaque {
	o := &Opaque{inbox: newInbox(), plain: plain, drops: dropped, far: guest}
	o.open = func(ctx context.Context) (net.Conn, error) {
		select {
		case <-ctx.Done():
			return nil, errRemoteClosed
		case <-time.After(JoinLimit):
			return nil, errNoRequest
		case <-o.wake:
		}
		first, waiting := o.peek()
		if !waiting {
			return nil, errRemoteClosed
		}
		if err := o.check(first.Body); err != nil {
			return nil, err
		}
		network, answer := permit(ctx)
		if network == nil {
			return nil, RejectionCause(answer)
		}
		return dialHost(ctx, network, addr)
	}
	return o
}

// CheckSealed returns whether data is plain, if it is exactly one frame.
func CheckSealed(data []byte) (plain bool, err error) {
	if _, err := wire.Plain().Open(nil, data); err != nil {
		return false, err
	}
	_, framing := survey.Open(wire.Framing{}, nil, data)
	const leastEncrypted = 36 // a header and the block of padding
	if framing != survey.Plain && len(data) < leastEncrypted {
		return false, fmt.Errorf("%w: %d, too small for an encrypted frame", wire.ErrSize, len(data))
	}
	return framing == survey.Plain, nil
}

func (o *Opaque) check(sealed []byte) error {
	plain, err := CheckSealed(sealed)
	if err == nil && plain != o.plain {
		return errOtherFraming
	}
	return err
}

// Run implements [CabEnd].
func (o *Opaque) Run(ctx context.Context) {
	conn, err := o.open(ctx)
	var peer netip.Addr
	if err == nil {
		peer, err = lan.AddrPort(conn.RemoteAddr()).Addr(), o.carry(ctx, conn)
	}
	o.cut(record.Unknown, record.Cause{})
	o.Close(wire.JoinNoRecruit, record.Cause{})
	o.far.Close(wire.JoinNoRecruit, record.Cause{})
	if ctx.Err() == nil && !isOrdinary(err) {
		o.drops.Add(peer, err)
	}
}

func (o *Opaque) carry(ctx context.Context, conn net.Conn) error {
	ctx, end := context.WithCancelCause(ctx)
	o.track(nil)
	conn = resetOnClose(conn)
	read := make(chan struct{})
	go func() {
		defer close(read)
		end(o.read(conn))
	}()
	end(o.write(ctx, conn))
	o.cut(record.Unknown, record.Cause{})
	lan.CloseWrite(conn)
	select {
	case <-read:
	case <-time.After(resetDelay):
	}
	conn.Close()
	<-read
	return context.Cause(ctx)
}

func (o *Opaque) read(conn net.Conn) error {
	reader, allowance := wire.NewReader(conn), rate.NewLimiter(MaxRate, MaxRate)
	for {
		conn.SetReadDeadline(time.Now().Add(wire.HeartbeatTimeout))
		sealed, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return transport.ErrPeerClosed
		case errors.Is(err, os.ErrDeadlineExceeded):
			return transport.ErrSilent
		case err != nil:
			return err
		case !allowance.Allow():
			return ErrFlood
		}
		if err := o.check(sealed); err != nil {
			return err
		}
		if o.find != nil {
			o.far, o.find = o.find(o.inbox), nil
		}
		o.far.Send(wire.Frame{Body: slices.Clone(sealed)})
	}
}

func (o *Opaque) write(ctx context.Context, conn net.Conn) error {
	pace := newOutbox().pace
	for {
		batch := o.collect()
		for _, f := range batch.frames {
			if err := errors.Join(o.check(f.Body), pace.Wait(ctx)); err != nil {
				return err
			}
			conn.SetWriteDeadline(time.Now().Add(resetDelay))
			if _, err := conn.Write(f.Body); err != nil {
				return err
			}
		}
		switch {
		case batch.flooded:
			return ErrFlood
		case batch.closed:
			return errRemoteClosed
		}
		select {
		case <-ctx.Done():
			return nil
		case <-o.wake:
		}
	}
}
