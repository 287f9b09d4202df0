//go:build linux

package link

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
	"github.com/partylinkd/partylinkd/internal/transport"
	"github.com/partylinkd/partylinkd/wire"
)

const (
	hole = 400 * time.Millisecond
	// The holes begin this long before RequestMeasure, and go on until the song has started.
	firstHole, lastHole, holeStep = -300 * time.Millisecond, time.Second, 100 * time.Millisecond
)

// startSkew moves a hole over the start of a song, through two bridges and through two haproxies.
func (b *bench) startSkew(ctx context.Context) error {
	const target = 50 * time.Millisecond
	ours, ourErr := b.bridges(ctx)
	defer ours.stop()
	theirs, theirErr := b.haproxies()
	defer theirs.stop()
	if err := cmp.Or(ours.explain(ourErr), theirErr); err != nil {
		return err
	}
	fmt.Fprintf(b.Out, "\nThe start of a song, 40 ms round trip, with a hole of %v at each of 14 instants\n", hole)
	table := b.Table()
	fmt.Fprintln(table, "through\tmedian skew, ms\tworst skew, ms\tmedian time to start, ms\ttarget")
	for _, r := range []*route{ours, theirs} {
		var skews, waits []time.Duration
		for at := firstHole; at <= lastHole; at += holeStep {
			skew, wait, err := b.startSong(ctx, r, len(skews)%parties, at)
			if err != nil {
				return r.explain(err)
			}
			skews, waits = append(skews, skew), append(waits, wait)
		}
		name, verdict := "haproxy", ""
		if r == ours {
			name, verdict = "partylinkd", fmt.Sprintf("at most %v: %s", target, outcome(slices.Max(skews) <= target))
		}
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.0f\t%s\n",
			name, millis(rig.Percentile(skews, 50)), millis(slices.Max(skews)), millis(rig.Percentile(waits, 50)),
			verdict)
	}
	return table.Flush()
}

// startSong has two cabs time their start as cabinets do. It returns how far apart
// they start, and how long after RequestMeasure the host does.
func (b *bench) startSong(
	ctx context.Context, r *route, number int, holeAt time.Duration,
) (skew, wait time.Duration, err error) {
	p, err := b.join(ctx, r, number)
	defer p.close()
	if err != nil {
		return 0, 0, err
	}
	asked := time.Now().Add(-firstHole)
	var host, guest time.Time
	var cabs errgroup.Group
	cabs.Go(func() error {
		time.Sleep(time.Until(asked.Add(holeAt)))
		b.directCut.Store(true)
		time.Sleep(hole)
		b.directCut.Store(false)
		return nil
	})
	cabs.Go(func() error {
		time.Sleep(time.Until(asked))
		asked := time.Now()
		p.host.Send(&wire.RequestMeasure{})
		answer, err := receive(p.host, wire.CmdResponseMeasure)
		trip := answer.At.Sub(asked)
		if err == nil {
			p.host.Send(&wire.StartPlay{Longest: trip, Own: trip})
			host = time.Now().Add(trip / 2)
		}
		return err
	})
	cabs.Go(func() error {
		if _, err := receive(p.guest, wire.CmdRequestMeasure); err != nil {
			return err
		}
		p.guest.Send(&wire.ResponseMeasure{})
		order, err := receive(p.guest, wire.CmdStartPlay)
		if err == nil {
			guest = order.At.Add(order.Message.(*wire.StartPlay).Wait())
		}
		return err
	})
	err = cabs.Wait()
	return host.Sub(guest).Abs(), host.Sub(asked), err
}

// receive skips to the next frame with the given command.
func receive(s *transport.Session, command wire.Command) (transport.Received, error) {
	for {
		if r, err := s.Receive(); err != nil || r.Frame.Command == command {
			return r, err
		}
	}
}
