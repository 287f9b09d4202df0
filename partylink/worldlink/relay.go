package worldlink

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/internal/wlproto"
	"github.com/partylinkd/partylinkd/wire/lan"
)

const (
	heartbeatInterval = time.Second
	// relayTimeout is how long the relay may say nothing, or take nothing.
	relayTimeout = 10 * time.Second
	// cleanUpTime is what a server gets to forget a connection that has ended.
	cleanUpTime = 250 * time.Millisecond
	// maxUnsent is how many lines may wait for the relay.
	maxUnsent = 256
)

var (
	errRelayClosed    = errors.New("the relay closed the connection")
	errAddressChanged = errors.New("the public address has changed since the relay connection was made")
)

// A relay is one connection to the relay server.
type relay struct {
	conn   net.Conn
	lines  *bufio.Reader
	unsent chan wlproto.Line
}

// connectOnce registers with the server and uses it until the connection fails, or
// until ctx ends and what is queued has left.
func (c *Client) connectOnce(ctx context.Context) error {
	if c.mayLinger {
		if err := c.displaceOld(ctx); err != nil {
			return err
		}
	}
	r, err := c.register(ctx)
	if err != nil {
		return err
	}
	defer r.conn.Close()
	c.mu.Lock()
	c.relay, c.problem = r, nil
	c.connects++
	c.repostOwn()
	c.mu.Unlock()
	c.log.Info().Stringer("address", c.addr).Msg("connected to the WorldLink server")

	// The connection outlives ctx, because a hub takes posts only while it lasts.
	grace, end := task.Linger(ctx, goodbyeTime)
	defer end()
	group, alive := errgroup.WithContext(grace)
	context.AfterFunc(alive, func() { r.conn.Close() })
	posted := make(chan struct{})
	group.Go(func() error { return c.read(r) })
	group.Go(func() error { return r.writeAll(alive, posted) })
	group.Go(func() error { c.poll(alive); return nil })
	group.Go(func() error {
		defer close(posted)
		return c.post(alive, ctx.Done())
	})
	return group.Wait()
}

// displaceOld makes the server let go of an earlier connection of ours, which it
// may still hold after an outage. On worldlinkd and NyanLink the clean-up of a
// replaced connection unregisters its replacement, which then looks alive and
// cannot be reached. So the replacement is one that serves for nothing else.
func (c *Client) displaceOld(ctx context.Context) error {
	r, err := c.register(ctx)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { r.conn.Close() })()
	lan.CloseWrite(r.conn)
	r.conn.SetReadDeadline(time.Now().Add(goodbyeTime))
	io.Copy(io.Discard, r.conn) // until the server has closed it
	r.conn.Close()
	task.Sleep(ctx, cleanUpTime)
	return ctx.Err()
}

// register connects to the relay, and exchanges start lines with it.
func (c *Client) register(ctx context.Context) (*relay, error) {
	conn, err := c.server.dialRelay(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	c.mayLinger = true
	r := &relay{
		conn: conn, lines: bufio.NewReaderSize(conn, wlproto.MaxLineLength), unsent: make(chan wlproto.Line, maxUnsent),
	}
	if err := r.start(c.keychip); err != nil {
		conn.Close()
		return nil, err
	}
	return r, nil
}

func (r *relay) start(keychip wlproto.Keychip) error {
	// A hub that refuses may close before this is written, and its reason is still there to read.
	writeErr := r.write(wlproto.Line{Command: wlproto.CmdStart, Data: []byte(keychip)}.Append(nil))
	answer, err := r.next()
	if err != nil {
		return cmp.Or(writeErr, err)
	}
	switch line, _ := wlproto.ParseLine(answer); line.Command {
	case wlproto.CmdStart:
		return nil
	case wlproto.CmdClose:
		return fmt.Errorf("relay rejected the connection: %w", newRefusedError(line, "no reason given"))
	}
	return fmt.Errorf("%v does not answer as a WorldLink relay", r.conn.RemoteAddr())
}

// next returns a line that is valid until the following call.
func (r *relay) next() ([]byte, error) {
	r.conn.SetReadDeadline(time.Now().Add(relayTimeout))
	text, err := r.lines.ReadSlice('\n')
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		err = wlproto.ErrLongLine
	case errors.Is(err, io.EOF):
		err = errRelayClosed
	}
	return text, err
}

func (r *relay) write(text []byte) error {
	r.conn.SetWriteDeadline(time.Now().Add(relayTimeout))
	_, err := r.conn.Write(text)
	return err
}

func (c *Client) read(r *relay) error {
	isBanned := false // the last line said so
	for {
		text, err := r.next()
		if err != nil && isBanned {
			return wlproto.ErrBanned
		}
		if err != nil {
			return err
		}
		c.lastLineAt.Store(new(time.Now()))
		line, err := wlproto.ParseLine(text)
		isBanned = err == nil && isBanNotice(line)
		if err == nil && line.From.Addr != c.addr { // our session with ourselves is none of the server's business
			c.mu.Lock()
			err = c.receive(line)
			c.mu.Unlock()
		}
		if err != nil {
			c.drops.Add(line.From.Addr.IP(), err)
		}
	}
}

// isBanNotice reports whether line is a hub's last to a client that it has banned.
func isBanNotice(line wlproto.Line) bool {
	return line.Command == wlproto.CmdClose && line.From.Addr == 0 &&
		wlproto.ParseReason(string(line.Data)) == wlproto.ErrBanned
}

// writeAll sends lines and heartbeats. Once last is closed it sends what is left
// and shuts the sending side, so that the server's close ends the connection.
func (r *relay) writeAll(ctx context.Context, last <-chan struct{}) error {
	heartbeats := time.Tick(heartbeatInterval)
	var batch []byte
	for leaving := false; !leaving; batch = batch[:0] {
		select {
		case <-ctx.Done():
			return nil
		case <-last:
			leaving = true
		case line := <-r.unsent:
			batch = line.Append(batch)
		case <-heartbeats:
			batch = wlproto.Line{Command: wlproto.CmdHeartbeat}.Append(batch)
		}
		for range len(r.unsent) {
			batch = (<-r.unsent).Append(batch)
		}
		if err := r.write(batch); err != nil {
			return err
		}
	}
	return lan.CloseWrite(r.conn)
}
