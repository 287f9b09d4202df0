//go:build linux

// Package relay is the hub's half of the comparison.
package relay

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
)

// warmUp is how long a load runs before it is measured.
const warmUp = 500 * time.Millisecond

// Parts returns the hub's loads.
func Parts() []rig.Part {
	return []rig.Part{
		{Name: "hub-paced", About: "CPU, delay and memory with 1,000 pairs at 10,000 messages/s", Run: paced},
		{Name: "hub-flood", About: "messages/s with 50 pairs and 32 in flight", Run: flood},
		{Name: "hub-crowd", About: "10,000 games at their real rate, and more until something gives way", Run: crowd},
	}
}

// compare measures one load on pairs joined by the hub, and then by haproxy.
func compare(
	ctx context.Context, r *rig.Rig, title string, pairs int,
	metrics []rig.Metric, load func(*forwarder) ([]float64, error),
) error {
	trial := func(start func(*rig.Rig, int) (*forwarder, error)) rig.Trial {
		return func(context.Context) ([]float64, error) {
			f, err := start(r, pairs)
			if err != nil {
				return nil, err
			}
			defer f.stop()
			return load(f)
		}
	}
	unlimitedHub := func(r *rig.Rig, pairs int) (*forwarder, error) { return startHub(r, pairs, "--no-rate-limits") }
	return r.Compare(ctx, title, metrics, trial(unlimitedHub), trial(startHaproxy))
}

// paced spaces the messages evenly, so the forwarder wakes up for each one.
func paced(ctx context.Context, r *rig.Rig) error {
	const pairs, perSecond = 1000, 10_000
	metrics := []rig.Metric{
		{Name: "CPU per message, µs", AtMost: 1.1}, {Name: "median delay, µs"},
		{Name: "99th percentile delay, µs", AtMost: 2}, {Name: "resident memory, MiB", AtMost: 2},
	}
	return compare(ctx, r, "1,000 pairs, 10,000 messages/s", pairs, metrics, func(f *forwarder) ([]float64, error) {
		f.listen()
		send := func(i int) { f.players[i%len(f.players)].sendStamped() }
		pace(ctx, perSecond, warmUp, 0, send)
		f.collect()

		before := f.CPU()
		sent := pace(ctx, perSecond, r.Duration, 0, send)
		cpu := f.CPU() - before
		delays, lost := f.collect()
		if lost > 0 {
			return nil, fmt.Errorf("%d of %d messages were lost:\n%s", lost, sent, f.Output())
		}
		return []float64{
			rig.Micros(cpu) / float64(sent),
			rig.Micros(rig.Percentile(delays, 50)), rig.Micros(rig.Percentile(delays, 99)), f.RSS(),
		}, nil
	})
}

// flood has both ends answer each report with one of their own. Each crossing counts.
func flood(ctx context.Context, r *rig.Rig) error {
	const pairs, inFlight = 50, 32
	metrics := []rig.Metric{{Name: "thousand messages/s", AtLeast: 0.5}, {Name: "CPU per message, ns"}}
	return compare(ctx, r, "50 pairs, 32 in flight", pairs, metrics, func(f *forwarder) ([]float64, error) {
		var received, broken atomic.Int64
		for i, p := range f.players {
			own, theirs := p.appendReport(nil, 0), len(f.players[i^1].appendReport(nil, 0))
			f.readers.Go(func() {
				defer broken.Add(1)
				out, in := bytes.Repeat(own, inFlight), make([]byte, inFlight*theirs)
				if !p.hosts {
					p.conn.Write(out)
				}
				for unanswered := 0; ; unanswered %= theirs {
					n, err := p.conn.Read(in)
					if err != nil {
						return
					}
					unanswered += n
					received.Add(int64(unanswered / theirs))
					p.conn.Write(out[:unanswered/theirs*len(own)])
				}
			})
		}
		time.Sleep(warmUp)
		began, cpu, before := time.Now(), f.CPU(), received.Load()
		time.Sleep(r.Duration)
		elapsed, cpu, messages := time.Since(began), f.CPU()-cpu, float64(received.Load()-before)
		if broken.Load() > 0 {
			return nil, fmt.Errorf("%d connections ended:\n%s", broken.Load(), f.Output())
		}
		return []float64{messages / elapsed.Seconds() / 1000, float64(cpu) / messages}, nil
	})
}

// samples collects delays from many goroutines.
type samples struct {
	mu     sync.Mutex
	delays []time.Duration
}

func (t *samples) add(delay time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delays = append(t.delays, delay)
}

func (t *samples) len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.delays)
}

func (t *samples) take() (delays []time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delays, t.delays = t.delays, make([]time.Duration, 0, cap(t.delays))
	return delays
}
