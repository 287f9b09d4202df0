package cabtest_test

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/partylink"
	"github.com/partylinkd/partylinkd/partylink/cab"
	"github.com/partylinkd/partylinkd/partylink/cabtest"
	"github.com/partylinkd/partylinkd/wire"
)

var speed = flag.Bool("speed", false, "measure how fast songs play in virtual time")

// playSongs has pairs of cabs, on LANs of ten, play a two-minute song.
func playSongs(t *testing.T, cabs int) {
	synctest.Test(t, func(t *testing.T) {
		var all []*cabtest.Cab
		var lan *cabtest.LAN
		for len(all) < cabs {
			if len(all)%10 == 0 {
				lan = cabtest.NewLAN(t)
			}
			host, guest := lan.Pair(2 * time.Minute)
			all = append(all, host, guest)
		}
		for _, c := range all {
			c.AwaitResult()
		}
	})
}

// TestSpeed is a benchmark in the shape of a test, because synctest takes only
// a testing.T. It measures with -speed, and otherwise just plays the songs once.
func TestSpeed(t *testing.T) {
	if !*speed {
		playSongs(t, 20)
		return
	}
	for _, size := range []struct{ cabs, runs int }{{2, 101}, {100, 7}, {1000, 3}} {
		times := make([]time.Duration, size.runs)
		for i := range times {
			start := time.Now()
			playSongs(t, size.cabs)
			times[i] = time.Since(start)
		}
		slices.Sort(times)
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		fmt.Printf("BenchmarkSong/cabs=%d\t%d\t%d ns/op\t%d MiB-from-OS\n", size.cabs, size.runs, times[size.runs/2],
			memory.Sys>>20)
	}
}

// BenchmarkStartSkew measures how far apart two cabs on real sockets enter Play.
func BenchmarkStartSkew(b *testing.B) {
	lan := cabtest.NewLAN(b, cabtest.OnLoopback())
	entered := [2]chan time.Time{make(chan time.Time, 8), make(chan time.Time, 8)}
	lan.Host(cab.Config{SongLength: wire.ReportInterval, WrapGame: onPlay(entered[0])})
	lan.Join(cab.Config{SongLength: wire.ReportInterval, WrapGame: onPlay(entered[1])})
	var skews []time.Duration
	for b.Loop() {
		skews = append(skews, (<-entered[0]).Sub(<-entered[1]).Abs())
	}
	slices.Sort(skews)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(skews[len(skews)/2].Microseconds()), "µs-median")
	b.ReportMetric(float64(skews[len(skews)-1].Microseconds()), "µs-worst")
}

func onPlay(entered chan<- time.Time) func(partylink.Game) partylink.Game {
	return func(g partylink.Game) partylink.Game { return &stopwatch{Game: g, entered: entered} }
}

type stopwatch struct {
	partylink.Game
	entered chan<- time.Time
}

func (s *stopwatch) Observe(p partylink.Party) {
	if p.State == wire.StatePlay && s.entered != nil {
		s.entered <- time.Now()
		s.entered = nil
	}
	s.Game.Observe(p)
}
