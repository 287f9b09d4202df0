package tunnel

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/time/rate"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	// streamAckInterval is how many fragments on the stream cause an ack, far short of MaxBacklog.
	streamAckInterval = 64
	helloTimeout      = 5 * time.Second
)

var (
	errStaleLinkID   = errors.New("hello has a stale link ID")
	errRedundantPath = errors.New("path is redundant")
	errIdleTimeout   = errors.New("no packet received for " + pathIdleTimeout.String())
)

// A PathKind is the route of a path to the remote site.
type PathKind string

// The kinds, from the most preferred to the least.
const (
	Direct    PathKind = "direct"
	Relay     PathKind = "relay"     // through a hub, which this site reaches by UDP
	WebSocket PathKind = "websocket" // through a hub, which this site reaches by WebSocket
)

// An origin describes how a path was established.
type origin struct {
	kind PathKind
	// hub names the route through a hub, and is unique within a link.
	hub string
	via *hub // nil for a direct path
	// checkRequired reports whether a relayed path would still be dialled.
	checkRequired func() bool
}

// A path is one QUIC connection of a link. Its data channel carries fragments with the
// least delay. A stream in each direction carries those that the channel does not deliver.
type path struct {
	origin
	link           *Link
	conn           *quic.Conn
	channel        *dataChannel
	stop           context.CancelCauseFunc
	streamNeeded   task.Signal // streamLimit has risen, or the link is closing
	quicPingNeeded task.Signal

	sendStream    *quic.SendStream
	receiveStream io.Reader

	// Guarded by the link's lock.
	health
	packetBudget *rate.Limiter // for originals in data packets, in bytes
	streamLimit  uint64        // the stream carries the unacknowledged fragments before it
	streamCursor uint64        // the next fragment for the stream
}

func newPath(l *Link, conn *quic.Conn, from origin) *path {
	return &path{
		origin: from, link: l, conn: conn, packetBudget: rate.NewLimiter(packetRate, packetBurst),
		streamNeeded: task.NewSignal(), quicPingNeeded: task.NewSignal(),
	}
}

// address returns the remote site's address, or the hub's name.
func (p *path) address() string {
	if p.kind == Direct {
		return lan.AddrPort(p.conn.RemoteAddr()).String()
	}
	return p.hub
}

func (p *path) isRequired() bool { return p.checkRequired == nil || p.checkRequired() }

func (p *path) String() string { return string(p.kind) + " " + p.address() }

// run serves the connection until it or the link ends, and returns the cause. If the
// path is the link's first, it calls announce.
func (p *path) run(localID InstanceID, announce func()) error {
	l := p.link
	ctx, stop := context.WithCancelCause(l.ctx)
	p.stop = stop
	var tasks sync.WaitGroup
	start := func(task task.Func) { tasks.Go(func() { stop(task(ctx)) }) }
	start(func(ctx context.Context) (err error) {
		p.channel, err = openDataChannel(p, localID)
		if err != nil {
			return err
		}
		defer p.channel.close()
		isFirst, err := p.exchangeHellos(ctx)
		if err != nil {
			return err
		}
		start(p.channel.run)
		start(p.deliverFragments)
		start(p.writeStream)
		start(p.sendQUICPings)
		start(p.readQUICPings)
		if isFirst {
			announce()
		}
		return p.readStream(ctx)
	})
	<-ctx.Done()
	cause := context.Cause(ctx)
	l.detach(p, cause)
	p.conn.CloseWithError(closeCode(cause, l.Err()), "")
	tasks.Wait()
	l.detach(p, cause) // exchangeHellos may have attached it meanwhile
	return cause
}

// exchangeHellos attaches the path if both hellos name the same link.
func (p *path) exchangeHellos(ctx context.Context) (isFirst bool, err error) {
	timeout := time.AfterFunc(helloTimeout, func() { p.stop(context.DeadlineExceeded) })
	defer timeout.Stop()
	p.sendStream, err = p.conn.OpenUniStream()
	if err != nil {
		return false, err
	}
	if _, err := p.sendStream.Write(p.link.hello().record().append(nil)); err != nil {
		return false, err
	}
	stream, err := p.conn.AcceptUniStream(ctx)
	if err != nil {
		return false, err
	}
	p.receiveStream = bufio.NewReader(stream)
	remote, err := readHello(p.receiveStream)
	if err != nil {
		return false, err
	}
	return p.link.attach(p, remote)
}

// raiseStreamLimit has the stream carry the fragments before limit. The caller holds the link's lock.
func (p *path) raiseStreamLimit(limit uint64) {
	p.streamLimit = max(p.streamLimit, limit)
	p.streamNeeded.Notify()
}

func (p *path) writeStream(ctx context.Context) error {
	for {
		batch, isClosing := p.link.takeStreamBatch(p)
		switch {
		case len(batch) > 0:
			if _, err := p.sendStream.Write(batch); err != nil {
				return err
			}
		case isClosing:
			if _, err := p.sendStream.Write(record{kind: kindClose}.append(nil)); err != nil {
				return err
			}
			<-ctx.Done() // the remote site closes the connection when it has read everything
			return nil
		default:
			select {
			case <-p.streamNeeded:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

func (p *path) readStream(ctx context.Context) error {
	for {
		r, err := readRecord(p.receiveStream)
		switch {
		case err != nil:
		case r.isFragment() && r.number <= p.link.received.Load(): // a stream skips only acknowledged fragments
			err = p.link.receiveFragment(ctx, r)
			if r.number%streamAckInterval == streamAckInterval-1 {
				p.channel.ackNeeded.Notify()
			}
		case r.kind == kindClose:
			err = ErrRemoteClosed
		default:
			err = fmt.Errorf("%w: unexpected record %d of kind %d on the stream", ErrProtocol, r.number, r.kind)
		}
		if err != nil {
			return err
		}
	}
}

// deliverFragments is separate from the channel's goroutine, which must send acks while
// the link's reader is blocked.
func (p *path) deliverFragments(ctx context.Context) error {
	for {
		select {
		case fragment := <-p.channel.fragments:
			if err := p.link.receiveFragment(ctx, fragment); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// sendQUICPings sends an ack in a QUIC datagram for each unanswered ping of the data
// channel. QUIC then probes the path, migrates it or receives a stateless reset.
func (p *path) sendQUICPings(ctx context.Context) error {
	for {
		select {
		case <-p.quicPingNeeded:
			ack := binary.BigEndian.AppendUint64(nil, p.link.received.Load())
			if err := p.conn.SendDatagram(ack); err != nil {
				return err
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *path) readQUICPings(ctx context.Context) error {
	for {
		ack, err := p.conn.ReceiveDatagram(ctx)
		if err != nil {
			return err
		}
		if len(ack) != 8 {
			return fmt.Errorf("%w: datagram of %d bytes, expected 8", ErrProtocol, len(ack))
		}
		if err := p.link.releaseFragments(binary.BigEndian.Uint64(ack)); err != nil {
			return err
		}
	}
}
