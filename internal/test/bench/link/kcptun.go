//go:build linux

package link

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/partylinkd/partylinkd/internal/test/bench/rig"
	"github.com/partylinkd/partylinkd/internal/test/impair"
)

// The targets against kcptun. An added delay below negligibleDelay meets its target at any ratio.
const (
	maxRatio        = 0.5
	negligibleDelay = 2 * time.Millisecond
	maxKbitPerParty = 100
)

// A scenario is one run of the bridge and a peer, at the same time and on equal paths.
type scenario struct {
	name       string
	profile    impair.Profile
	partyCount int
	duration   time.Duration
	peer       trafficClass
}

// A measurement is the result of one route in a scenario.
type measurement struct {
	delays       []time.Duration // added to oneWay, in ascending order
	cpuPerReport time.Duration   // at both ends
	kbitPerParty float64         // in the busier direction, with IP headers
	crossLoss    float64
}

func (m measurement) percentile99() time.Duration { return rig.Percentile(m.delays, 99) }
func (m measurement) mean() time.Duration         { return computeMean(m.delays) }
func (m measurement) meanOfSlowest() time.Duration {
	return computeMean(m.delays[len(m.delays)*95/100:])
}

func computeMean(delays []time.Duration) (mean time.Duration) {
	for _, delay := range delays {
		mean += delay
	}
	return mean / time.Duration(len(delays))
}

// measure starts new processes, so that no scenario inherits another's estimate of loss.
func (s scenario) measure(ctx context.Context, r *rig.Rig) (bridge, peer measurement, err error) {
	settings := *r
	settings.Duration = s.duration
	var results [2]measurement
	err = withBench(&settings, oneWay, func(b *bench) error {
		b.partyCount = s.partyCount
		bridgeRoute, bridgeErr := b.bridges(ctx)
		defer bridgeRoute.stop()
		peerRoute, peerErr := b.direct(), error(nil)
		if s.peer == kcptunTraffic {
			peerRoute, peerErr = b.startKcptun()
		}
		defer peerRoute.stop()
		if err := cmp.Or(bridgeRoute.explain(bridgeErr), peerErr); err != nil {
			return err
		}
		routes := []*route{bridgeRoute, peerRoute}
		var startCPU [2]time.Duration
		delays, err := b.report(ctx, func() {
			b.impairment.setProfile(s.profile)
			startCPU = [2]time.Duration{bridgeRoute.cpu(), peerRoute.cpu()}
		}, routes...)
		if err != nil {
			return bridgeRoute.explain(peerRoute.explain(err))
		}
		for i, class := range []trafficClass{bridgeTraffic, s.peer} {
			for j := range delays[i] {
				delays[i][j] -= oneWay
			}
			slices.Sort(delays[i])
			counts := b.impairment.readCounts(class)
			results[i] = measurement{
				delays: delays[i], cpuPerReport: (routes[i].cpu() - startCPU[i]) / time.Duration(len(delays[i])),
				kbitPerParty: 8 * float64(counts.Bytes) / 1000 / s.duration.Seconds() / float64(s.partyCount),
				crossLoss:    counts.CrossLoss(),
			}
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("%s: %w", s.name, err)
	}
	return results[0], results[1], err
}

func compareWithKcptun(ctx context.Context, r *rig.Rig) error {
	if err := printKcptunTable(ctx, r); err != nil {
		return err
	}
	return printCongestionTable(ctx, r)
}

func printKcptunTable(ctx context.Context, r *rig.Rig) error {
	fmt.Fprintf(r.Out, "\nTwo bridges and kcptun at the same time, %v each way: one run for each row, "+
		"with %d parties unless it says otherwise\n", oneWay, parties)
	table := r.Table()
	fmt.Fprintln(table, "added delay or CPU, ms\tbridge\tkcptun\tratio\ttarget\tbridge, kbit/s for a party\tkcptun")
	cpu := func(m measurement) time.Duration { return m.cpuPerReport }
	for _, row := range []struct {
		name        string
		profile     impair.Profile
		partyCount  int
		seconds     time.Duration
		statistic   func(measurement) time.Duration
		alwaysMetAt time.Duration
	}{
		{"1 % loss, 99th percentile", impair.Profile{Loss: 0.01}, parties, 25, measurement.percentile99, negligibleDelay},
		{"5 % loss, 99th percentile", impair.Profile{Loss: 0.05}, parties, 25, measurement.percentile99, negligibleDelay},
		{"20 % loss, 99th percentile", impair.Profile{Loss: 0.2}, parties, 25, measurement.percentile99, negligibleDelay},
		{"30 % loss, one party, slowest 5 %", impair.Profile{Loss: 0.3}, 1, 80, measurement.meanOfSlowest, negligibleDelay},
		{
			"30 ms hole each second, 99th percentile", impair.Profile{Hole: 30 * time.Millisecond}, parties, 45,
			measurement.percentile99, negligibleDelay,
		},
		{"clean, CPU for a report at both ends", impair.Profile{}, parties, 20, cpu, 0},
	} {
		s := scenario{row.name, row.profile, row.partyCount, row.seconds * time.Second, kcptunTraffic}
		bridge, kcptun, err := s.measure(ctx, r)
		if err != nil {
			return err
		}
		bridgeValue, kcptunValue := row.statistic(bridge), row.statistic(kcptun)
		ratio := float64(bridgeValue) / float64(kcptunValue)
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2fx\t%gx: %s\t%.0f, at most %d: %s\t%.0f\n",
			row.name, millis(bridgeValue), millis(kcptunValue), ratio,
			maxRatio, outcome(ratio <= maxRatio || bridgeValue < row.alwaysMetAt),
			bridge.kbitPerParty, maxKbitPerParty, outcome(bridge.kbitPerParty <= maxKbitPerParty), kcptun.kbitPerParty)
	}
	control := scenario{"clean, 99th percentile", impair.Profile{}, parties, 10 * time.Second, tcpTraffic}
	bridge, tcp, err := control.measure(ctx, r)
	if err != nil {
		return err
	}
	if err := table.Flush(); err != nil {
		return err
	}
	// Plain TCP passes through no process, so its delay is the error of the measurement.
	fmt.Fprintf(r.Out, "Without loss, the 99th percentile is %.2f ms for the bridge and %.2f ms for plain TCP.\n",
		millis(bridge.percentile99()), millis(tcp.percentile99()))
	return nil
}

// printCongestionTable compares with plain TCP, which sends no copies.
func printCongestionTable(ctx context.Context, r *rig.Rig) error {
	const bitRate, queueLimit, duration = 256_000, 200 * time.Millisecond, 25 * time.Second
	fmt.Fprintf(r.Out, "\nTwo bridges and plain TCP, each on a path of 256 kbit/s with a queue of %v\n", queueLimit)
	table := r.Table()
	fmt.Fprintln(table, "\troute\tmean added delay, ms\t99th percentile, ms\tkbit/s for a party\tother traffic lost, %")
	for _, s := range []scenario{
		{"8 parties, 5 % loss", impair.Profile{BitRate: bitRate, QueueLimit: queueLimit, Loss: 0.05}, parties, duration, tcpTraffic},
		{
			"2 parties, 230 kbit/s of other traffic",
			impair.Profile{BitRate: bitRate, QueueLimit: queueLimit, CrossBitRate: 230_000}, 2, duration, tcpTraffic,
		},
	} {
		bridge, tcp, err := s.measure(ctx, r)
		if err != nil {
			return err
		}
		printRow := func(scenarioName, routeName string, m measurement) {
			fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%.1f\t%.1f\n",
				scenarioName, routeName, millis(m.mean()), millis(m.percentile99()), m.kbitPerParty, 100*m.crossLoss)
		}
		printRow(s.name, "bridge", bridge)
		printRow("", "TCP", tcp)
	}
	return table.Flush()
}
