//go:build linux

// Package link compares a pair of bridges with kcptun and with a pair of haproxies,
// between two network namespaces.
package link

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
	"github.com/partylinkd/partylinkd/internal/test/impair"
)

// The bad link, each way.
const (
	oneWay = 20 * time.Millisecond
	loss   = 0.05
)

// Parts returns the loads for the bridge.
func Parts() []rig.Part {
	part := func(name, about string, oneWay time.Duration, measure func(*bench, context.Context) error) rig.Part {
		return rig.Part{Name: name, About: about, Run: func(ctx context.Context, r *rig.Rig) error {
			return withBench(r, oneWay, func(b *bench) error { return measure(b, ctx) })
		}}
	}
	return []rig.Part{
		{Name: "link-kcptun", About: "delay, CPU and bandwidth against kcptun, on lossy and congested paths", Run: compareWithKcptun},
		part("link-lossy", "a report's delay through two bridges, at 40 ms round trip and 5 % loss", oneWay,
			(*bench).lossyLink),
		part("link-clean", "the delay that two bridges add on a clean link", 0, (*bench).cleanLink),
		part("link-recruit", "how soon a recruit appears at the far site", oneWay, (*bench).recruits),
		part("link-start", "how far apart two cabs start a song, with a hole of 400 ms anywhere", oneWay, (*bench).startSkew),
		{Name: "link-homes", About: "which pairs of homes play by way of a hub, and which directly", Run: pairsOfHomes},
		{Name: "link-failover", About: "a report's worst delay when the direct path or the hub dies", Run: failover},
	}
}

func outcome(met bool) string { return map[bool]string{true: "met", false: "MISSED"}[met] }

func millis(d time.Duration) float64 { return rig.Micros(d) / 1000 }

// compare measures a pair of bridges and a pair of haproxies in turn. Both run
// throughout, and each round has new parties.
func (b *bench) compare(ctx context.Context, title string, metrics []rig.Metric,
	measure func(*route) ([]float64, error)) error {
	ours, ourErr := b.bridges(ctx)
	defer ours.stop()
	theirs, theirErr := b.haproxies()
	defer theirs.stop()
	if err := cmp.Or(ours.explain(ourErr), theirErr); err != nil {
		return err
	}
	trial := func(r *route) rig.Trial {
		return func(context.Context) ([]float64, error) {
			figures, err := measure(r)
			return figures, r.explain(err)
		}
	}
	return b.Compare(ctx, fmt.Sprintf("%s: %d parties, each with 4 reports/s both ways", title, parties), metrics,
		trial(ours), trial(theirs))
}

func (b *bench) lossyLink(ctx context.Context) error {
	metrics := []rig.Metric{{Name: "median delay, ms"}, {Name: "99th percentile delay, ms", AtMost: 0.06}}
	return b.compare(ctx, "Two bridges, 40 ms round trip, 5 % loss", metrics, func(r *route) ([]float64, error) {
		defer b.impairment.setProfile(impair.Profile{})
		delays, err := b.report(ctx, func() { b.impairment.setProfile(impair.Profile{Loss: loss}) }, r)
		if err != nil {
			return nil, err
		}
		return []float64{millis(rig.Percentile(delays[0], 50)), millis(rig.Percentile(delays[0], 99))}, nil
	})
}

func (b *bench) cleanLink(ctx context.Context) error {
	metrics := []rig.Metric{
		{Name: "median delay above plain TCP's, µs", AtMost: 3},
		{Name: "CPU per report at both ends, µs", AtMost: 6},
		{Name: "resident memory of one, MiB"},
	}
	return b.compare(ctx, "Two bridges, clean link", metrics, func(r *route) ([]float64, error) {
		var cpu time.Duration // of the reports alone, without the joins
		delays, err := b.report(ctx, func() { cpu = r.cpu() }, r, b.direct())
		if err != nil {
			return nil, err
		}
		added := rig.Percentile(delays[0], 50) - rig.Percentile(delays[1], 50)
		return []float64{rig.Micros(added), rig.Micros(r.cpu()-cpu) / float64(len(delays[0])), r.processes[0].RSS()}, nil
	})
}

// recruits has no rival, since haproxy carries no broadcasts. A bare datagram
// on the same path gives the one-way delay.
func (b *bench) recruits(ctx context.Context) error {
	const count, allowance = 50, 2 * time.Millisecond
	r, err := b.bridges(ctx)
	defer r.stop()
	if err != nil {
		return r.explain(err)
	}
	var bridged, bare []time.Duration
	for range count {
		_, delay, err := b.recruit(ctx, 0)
		if err != nil {
			return r.explain(err)
		}
		path, err := b.timeDatagram()
		if err != nil {
			return err
		}
		bridged, bare = append(bridged, delay), append(bare, path)
	}
	fmt.Fprintf(b.Out, "\nTwo bridges, 40 ms round trip: %d recruits, from broadcast to broadcast\n", count)
	table := b.Table()
	fmt.Fprintln(table, "\trecruit\tbare datagram\tmore by\ttarget")
	for _, p := range []float64{50, 90} {
		ours, path := rig.Percentile(bridged, p), rig.Percentile(bare, p)
		fmt.Fprintf(table, "%gth percentile, ms\t%.2f\t%.2f\t%.2f\tat most %v: %s\n",
			p, millis(ours), millis(path), millis(ours-path), allowance, outcome(ours-path <= allowance))
	}
	return table.Flush()
}

func (b *bench) timeDatagram() (time.Duration, error) {
	in, err := at(b.guests, func() (net.PacketConn, error) { return net.ListenPacket("udp4", b.guests.wan+":0") })
	if err != nil {
		return 0, err
	}
	defer in.Close()
	out, err := at(b.hosts, func() (net.Conn, error) { return net.Dial("udp4", in.LocalAddr().String()) })
	if err != nil {
		return 0, err
	}
	defer out.Close()
	buf, sent := make([]byte, 500), time.Now()
	in.SetDeadline(sent.Add(patience))
	out.Write(buf)
	_, _, err = in.ReadFrom(buf)
	return time.Since(sent), err
}
