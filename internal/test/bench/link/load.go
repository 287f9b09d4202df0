//go:build linux

package link

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/drops"
)

const (
	// Each party keeps to the game's pace, on which TCP's recovery depends, so
	// it takes several to give a percentile its samples.
	parties  = 8
	music    = 11692
	patience = 10 * time.Second
)

func uncounted() *drops.Counter { return drops.New(zerolog.Nop()) }

// cabAddr is the address of both cabs of a party, each on its own LAN.
func cabAddr(party int) netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, byte(100 + party)}) }

func newMecha(party int) wire.MechaInfo {
	mecha := wire.BlankMechaInfo()
	mecha.Joined, mecha.Addr, mecha.Music = true, cabAddr(party), music
	mecha.Seats[0].Entry, mecha.Seats[0].UserID, mecha.Seats[0].Name = true, wire.GuestUserID, "ＧＵＥＳＴ"
	return mecha
}

func newRecruit(party int) wire.RecruitInfo {
	return wire.RecruitInfo{
		Mecha: newMecha(party), Layout: wire.LayoutNew, Music: music, JoinNumber: 1,
		StartTicks: wire.TicksAt(time.Now()),
	}
}

// recruit broadcasts for a host, and returns under what address and how much
// later the guests hear of it. A bridge's address shows one recruit at a time,
// so the one before is finished first.
func (b *bench) recruit(ctx context.Context, party int) (netip.Addr, time.Duration, error) {
	b.finishRecruit()
	time.Sleep(110 * time.Millisecond) // within a bridge's pace of broadcasts
	m := &wire.StartRecruit{RecruitInfo: newRecruit(party)}
	b.finishRecruit = func() { b.callers[party].Broadcast(&wire.FinishRecruit{RecruitInfo: m.RecruitInfo}) }
	sent, timeout := time.Now(), time.After(patience)
	b.callers[party].Broadcast(m)
	for {
		select {
		case packet := <-b.ear.Packets():
			for heard := range b.ear.Messages(packet) {
				start, ok := heard.(*wire.StartRecruit)
				if ok && start.RecruitInfo.StartTicks == m.RecruitInfo.StartTicks {
					return start.RecruitInfo.Mecha.Addr, packet.At.Sub(sent), nil
				}
			}
		case <-time.After(time.Second):
			b.callers[party].Broadcast(m)
		case <-timeout:
			return netip.Addr{}, 0, errors.New("a recruit did not cross")
		case <-ctx.Done():
			return netip.Addr{}, 0, ctx.Err()
		}
	}
}

// A party is a guest that has joined a host. The two only report, and do not play.
type party struct{ guest, host *transport.Session }

func (p party) close() {
	for _, s := range []*transport.Session{p.guest, p.host} {
		if s != nil {
			s.Close()
		}
	}
}

func (b *bench) join(ctx context.Context, r *route, number int) (p party, err error) {
	listen, dial, err := r.find(ctx, number)
	if err != nil {
		return p, err
	}
	listener, err := at(b.hosts, func() (*net.TCPListener, error) {
		return net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(listen))
	})
	if err != nil {
		return p, err
	}
	defer listener.Close()
	listener.SetDeadline(time.Now().Add(patience))
	config := transport.SessionConfig{Codec: b.codec, Layout: wire.LayoutNew, Drops: uncounted()}

	conn, err := b.dial(ctx, number, dial)
	if err != nil {
		return p, err
	}
	p.guest = transport.StartSession(conn, config)
	p.guest.Send(&wire.RequestJoin{Mecha: newMecha(number), Layout: wire.LayoutNew})
	if conn, err = listener.Accept(); err != nil {
		return p, err
	}
	p.host = transport.StartSession(conn, config)
	if _, err = p.host.Receive(); err != nil {
		return p, err
	}
	p.host.Send(&wire.JoinResult{Result: wire.JoinSuccess})
	_, err = p.guest.Receive()
	return p, err
}

// report has parties send reports both ways along each route, evenly spread in
// time, and returns the delays on each route. Joined, unless it is nil, is called
// before the first report.
func (b *bench) report(ctx context.Context, joined func(), routes ...*route) ([][]time.Duration, error) {
	all := make([]party, b.partyCount*len(routes))
	closeAll := func() {
		for _, p := range all {
			p.close()
		}
	}
	defer closeAll()
	for i := range all {
		var err error
		if all[i], err = b.join(ctx, routes[i%len(routes)], i/len(routes)); err != nil {
			return nil, fmt.Errorf("join: %w", err)
		}
	}
	if joined != nil {
		joined()
	}
	ctx, cancel := context.WithTimeout(ctx, b.Duration+patience)
	defer cancel()
	defer context.AfterFunc(ctx, closeAll)()

	var flows errgroup.Group
	delays := make([][]time.Duration, 2*len(all))
	count := int32(max(1, b.Duration/wire.ReportInterval))
	for i := range delays {
		p, cab := all[i%len(all)], cabAddr(i%len(all)/len(routes))
		f := flow{p.guest, p.host, func(n int32) wire.Message { return &wire.ClientPlayInfo{Addr: cab, Count: n} }}
		if i >= len(all) {
			f = flow{p.host, p.guest, func(n int32) wire.Message { return &wire.PartyPlayInfo{Chain: n} }}
		}
		flows.Go(func() (err error) {
			time.Sleep(wire.ReportInterval * time.Duration(i) / time.Duration(len(delays)))
			delays[i], err = f.run(count)
			return err
		})
	}
	err := flows.Wait()
	byRoute := make([][]time.Duration, len(routes))
	for i := range delays {
		byRoute[i%len(routes)] = slices.Concat(byRoute[i%len(routes)], delays[i])
	}
	return byRoute, err
}

// A flow is the reports of one cab to the other.
type flow struct {
	from, to *transport.Session
	report   func(number int32) wire.Message
}

func (f flow) run(count int32) (delays []time.Duration, err error) {
	sent := make(chan time.Time, count)
	go func() {
		pace := time.NewTicker(wire.ReportInterval)
		defer pace.Stop()
		for n := int32(1); n <= count; n++ {
			sent <- time.Now()
			f.from.Send(f.report(n))
			<-pace.C
		}
	}()
	for len(delays) < int(count) {
		received, err := f.to.Receive()
		if err != nil {
			return nil, fmt.Errorf("after %d of %d reports: %w", len(delays), count, err)
		}
		var number int32
		switch m := received.Message.(type) {
		case *wire.ClientPlayInfo:
			number = m.Count
		case *wire.PartyPlayInfo:
			number = m.Chain
		}
		// A bridge may merge reports that were held up, and then all came now.
		for len(delays) < int(min(number, count)) {
			delays = append(delays, received.At.Sub(<-sent))
		}
	}
	return delays, nil
}
