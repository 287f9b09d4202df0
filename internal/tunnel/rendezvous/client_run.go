package rendezvous

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/partylinkd/partylinkd/internal/httpdial"
	"github.com/partylinkd/partylinkd/internal/netaddr"
	"github.com/partylinkd/partylinkd/internal/task"
	"github.com/partylinkd/partylinkd/wire/diag"
)

const (
	// The time between joins. By UDP they also keep a NAT's mapping, and are the
	// only way to notice that the hub has restarted.
	udpInterval       = time.Second
	webSocketInterval = 3 * time.Second

	// A server that leaves maxTries joins unanswered is looked for afresh.
	retryInterval = 500 * time.Millisecond
	maxTries      = 5
	// After slowAfter without an answer no link is waiting, and tries slow down.
	slowAfter, slowRetryInterval = 45 * time.Second, 3 * time.Second

	// flushDelay lets the last packets leave a WebSocket.
	flushDelay = 50 * time.Millisecond
)

// Run keeps the site registered until ctx ends, and then leaves.
func (c *Client) Run(ctx context.Context) error {
	group := task.NewGroup(ctx)
	group.Go(c.keepUDP)
	if c.config.Hub.url != nil {
		group.Go(c.keepWebSocket)
	}
	return group.Wait()
}

// change edits a session.
func (c *Client) change(by Protocol, edit func(*session)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.by[by])
}

func (c *Client) fail(by Protocol, problem error) {
	c.change(by, func(s *session) {
		if s.problem != problem {
			s.problem = problem
			c.config.Changed()
		}
	})
}

func retryAfter(respondedAt time.Time) time.Duration {
	if time.Since(respondedAt) > slowAfter {
		return slowRetryInterval
	}
	return retryInterval
}

// keepJoining sends joins until ctx ends or the server is silent, and notes the
// time of each answer.
func (c *Client) keepJoining(ctx context.Context, by Protocol, interval time.Duration, respondedAt *time.Time) {
	responded := c.by[by].responded
	for tries := 0; tries < maxTries && ctx.Err() == nil; {
		sentAt := time.Now()
		c.change(by, func(s *session) { s.send(encode(kindJoin, s.join)) })
		select {
		case <-responded:
			tries, *respondedAt = 0, time.Now()
			task.Sleep(ctx, interval-time.Since(sentAt))
		case <-time.After(retryAfter(*respondedAt)):
			tries++
		case <-ctx.Done():
		}
	}
}

func (c *Client) keepUDP(ctx context.Context) error {
	defer c.change(UDP, func(s *session) {
		if s.ticket != (ticket{}) {
			s.send(encode(kindLeave, leave{s.ticket}))
			s.ticket = ticket{}
		}
	})
	var address netaddr.Address
	var target *netaddr.Target
	for respondedAt := time.Now(); ctx.Err() == nil; {
		c.mu.Lock()
		if c.udpAddress != address {
			address, target = c.udpAddress, netaddr.NewTarget(c.udpAddress, c.config.Lookup)
		}
		c.mu.Unlock()
		if target != nil {
			c.fail(UDP, c.tryUDP(ctx, target, &respondedAt))
			continue
		}
		select {
		case <-c.toUDP:
		case <-ctx.Done():
		}
	}
	return nil
}

// tryUDP stays registered at the target's next address, and returns why that ended.
func (c *Client) tryUDP(ctx context.Context, target *netaddr.Target, respondedAt *time.Time) error {
	server, err := target.Next(ctx, false)
	if err != nil {
		task.Sleep(ctx, retryAfter(*respondedAt))
		return err
	}
	socket, to := c.config.SelectSocket(*respondedAt), net.UDPAddrFromAddrPort(server)
	c.change(UDP, func(s *session) {
		c.setObservation(netip.AddrPort{})
		s.send = func(packet []byte) {
			if packet[0] == kindData {
				socket.WriteTo(packet, to)
			} else { // no fault while a WebSocket serves
				s.sendErr = socket.Try(packet, server)
			}
		}
	})
	group := task.NewGroup(ctx)
	group.Go(func(ctx context.Context) error {
		c.keepJoining(ctx, UDP, udpInterval, respondedAt)
		return nil
	})
	if otherServer, found := target.FindOtherFamily(); found {
		group.Support(func(ctx context.Context) error {
			c.observeAddress(ctx, socket, otherServer)
			return nil
		})
	}
	group.Wait()
	if err := target.CheckWildcard(ctx); err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.by[UDP].sendErr; err != nil {
		return diag.Wrap(ErrSendFailed, err, nil)
	}
	return ErrUDPTimeout
}

func (c *Client) keepWebSocket(ctx context.Context) error {
	for respondedAt := time.Now(); ctx.Err() == nil; {
		started := time.Now()
		c.fail(WebSocket, c.tryWebSocket(ctx, &respondedAt))
		c.http.HTTP.CloseIdleConnections() // and dials, which outlive their requests
		task.Sleep(ctx, 2*retryAfter(respondedAt)-time.Since(started))
	}
	return nil
}

// updateUDPAddress requests the hub's UDP address from its URL.
func (c *Client) updateUDPAddress(ctx context.Context, client *httpdial.Client) error {
	udpAddress, err := c.config.Hub.requestUDPAddress(ctx, client)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.udpAddress = udpAddress
	c.mu.Unlock()
	c.toUDP.Notify()
	return nil
}

// tryWebSocket learns the UDP address, stays registered on one WebSocket, and
// returns why that ended.
func (c *Client) tryWebSocket(ctx context.Context, respondedAt *time.Time) error {
	err := c.updateUDPAddress(ctx, c.http)
	if errors.Is(err, httpdial.ProxyRejected) && c.config.Hub.url.Scheme == "http" {
		// A stock Squid still forwards the GET, and UDP alone is enough for a link.
		c.updateUDPAddress(ctx, c.forwarder)
		c.forwarder.HTTP.CloseIdleConnections()
	}
	if err != nil {
		return err
	}
	conn, err := c.config.Hub.openWebSocket(ctx, c.http)
	if err != nil {
		return err
	}
	out := newSendQueue()
	c.change(WebSocket, func(s *session) { s.send = func(packet []byte) { out.send(packet) } })
	task.Beside(func(joining context.Context) error {
		c.keepJoining(joining, WebSocket, webSocketInterval, respondedAt)
		if ctx.Err() != nil {
			time.Sleep(flushDelay)
		}
		return nil
	}, func(ctx context.Context) error {
		return exchange(ctx, conn, out, func(packet []byte) { c.receive(WebSocket, packet) })
	})(ctx)
	return ErrWebSocketLost
}
