package tunnel

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"flag"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/internal/test/impair"
)

var lossSeed = flag.Uint64("loss-seed", 1, "seed of the simulated bad paths")

// reportSize is that of a host's report in a session, which is the larger of the two.
const reportSize = 250

// An impairedConn sends its packets through an impair.Path.
type impairedConn struct {
	net.PacketConn
	mu     sync.Mutex
	path   *impair.Path
	filter func(packet []byte) bool // if set, only the packets that it accepts are sent
}

func (c *impairedConn) WriteTo(packet []byte, to net.Addr) (int, error) {
	const ipv4AndUDPHeaders = 28
	c.mu.Lock()
	defer c.mu.Unlock()
	delay, isDelivered := c.path.Transmit(time.Now(), len(packet)+ipv4AndUDPHeaders)
	switch {
	case !isDelivered, c.filter != nil && !c.filter(packet):
	case delay == 0:
		return c.PacketConn.WriteTo(packet, to)
	default:
		delayed := bytes.Clone(packet)
		time.AfterFunc(delay, func() { c.PacketConn.WriteTo(delayed, to) })
	}
	return len(packet), nil
}

func (c *impairedConn) setFilter(filter func(packet []byte) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.filter = filter
}

func (c *impairedConn) readCounts() impair.Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.path.Counts
}

// An impairedPair is two linked sites, oneWay apart.
type impairedPair struct {
	t     *testing.T
	conns [2]*impairedConn
	links [2]*Link
	seed  uint64
}

func withImpairedPair(t *testing.T, run func(*impairedPair)) {
	synctest.Test(t, func(t *testing.T) {
		n, p := newInternet(t), &impairedPair{t: t, seed: *lossSeed}
		var endpoints []*Endpoint
		for i, config := range []Config{{Listen: ":50200"}, {Peers: []string{listenerAddr}}} {
			node := n.MustAdd(fmt.Sprintf("10.0.%d.1/24", i))
			config.Secret = n.secret
			config.ListenUDP = func(port uint16) (net.PacketConn, error) {
				conn, err := node.ListenUDP(port)
				p.conns[i] = &impairedConn{PacketConn: conn, path: impair.NewPath(impair.Profile{}, 0, 0)}
				return p.conns[i], err
			}
			endpoints = append(endpoints, test.Must(New(config)))
			test.Run(t, endpoints[i].Run)
		}
		for i, endpoint := range endpoints {
			p.links[i] = within(t, time.Second, endpoint.Links())
		}
		run(p)
	})
}

func (p *impairedPair) setProfile(direction int, profile impair.Profile) {
	conn := p.conns[direction]
	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.path = impair.NewPath(profile, uint64(direction), p.seed)
}

// A partyLoad is parties that report both ways.
type partyLoad struct {
	partyCount int
	duration   time.Duration
	noCopies   bool
}

type loadResult struct {
	delays       []time.Duration // added to oneWay, in ascending order
	kbitPerParty float64         // in the busier direction
	packetRate   float64         // for a party in a second, in the busier direction
	crossLoss    float64
}

func (r loadResult) percentile(percent float64) time.Duration {
	return r.delays[int(math.Ceil(percent*float64(len(r.delays))/100))-1]
}

// tailMean returns the mean of the slowest fraction of the delays.
func (r loadResult) tailMean(fraction float64) (mean time.Duration) {
	tail := r.delays[len(r.delays)-int(fraction*float64(len(r.delays))):]
	for _, delay := range tail {
		mean += delay
	}
	return mean / time.Duration(len(tail))
}

func (r loadResult) String() string {
	return fmt.Sprintf("mean %v, 99th percentile %v, slowest 5 %% %v, %.1f kbit/s for a party, %.1f %% of other traffic lost",
		r.tailMean(1), r.percentile(99), r.tailMean(0.05), r.kbitPerParty, 100*r.crossLoss)
}

// runLoad applies profile to both directions, and checks that each sequence arrives in order.
func (p *impairedPair) runLoad(profile impair.Profile, l partyLoad) (result loadResult) {
	reportCount, start := int(l.duration/reportInterval), time.Now()
	var delays [2][]time.Duration
	var tasks sync.WaitGroup
	for direction, link := range p.links {
		p.setProfile(direction, profile)
		offset := func(party int) time.Duration {
			return reportInterval * time.Duration(2*party+direction) / time.Duration(2*l.partyCount)
		}
		for party := range l.partyCount {
			sequence := link.NewSequence()
			if l.noCopies {
				sequence.copyLimit = 0
			}
			tasks.Go(func() {
				time.Sleep(offset(party))
				for i := range reportCount {
					report := make([]byte, reportSize)
					report[0] = byte(party)
					binary.BigEndian.PutUint32(report[1:], uint32(i))
					sequence.Send(report)
					time.Sleep(reportInterval)
				}
			})
		}
		tasks.Go(func() {
			expected := make([]uint32, l.partyCount)
			for range reportCount * l.partyCount {
				report, isOpen := <-p.links[1-direction].Messages()
				if !isOpen || binary.BigEndian.Uint32(report[1:]) != expected[report[0]] {
					p.t.Errorf("a report is missing or out of order; link error: %v", link.Err())
					return
				}
				party := int(report[0])
				sentAt := start.Add(offset(party) + time.Duration(expected[party])*reportInterval)
				delays[direction] = append(delays[direction], time.Since(sentAt)-oneWay)
				expected[party]++
			}
		})
	}
	tasks.Wait()
	result.delays = slices.Sorted(slices.Values(slices.Concat(delays[:]...)))
	for _, conn := range p.conns {
		counts := conn.readCounts()
		kbit := 8 * float64(counts.Bytes) / 1000 / time.Since(start).Seconds() / float64(l.partyCount)
		packetRate := float64(counts.Packets) / time.Since(start).Seconds() / float64(l.partyCount)
		result.packetRate = max(result.packetRate, packetRate)
		result.kbitPerParty, result.crossLoss = max(result.kbitPerParty, kbit), result.crossLoss+counts.CrossLoss()/2
	}
	return result
}

// measureLoad returns one result for each of runCount seeds. The order of simultaneous
// events is not seeded, so that a single run has a random error.
func measureLoad(t *testing.T, profile impair.Profile, l partyLoad, runCount uint64) (results []loadResult) {
	for run := range runCount {
		withImpairedPair(t, func(p *impairedPair) {
			p.seed += run
			p.runLoad(impair.Profile{}, partyLoad{partyCount: 8, duration: 3 * time.Second}) // loss begins on a clean path
			results = append(results, p.runLoad(profile, l))
		})
		t.Logf("copies %t: %v", !l.noCopies, results[run])
	}
	return results
}

func computeMedian[T cmp.Ordered](results []loadResult, statistic func(loadResult) T) T {
	var values []T
	for _, result := range results {
		values = append(values, statistic(result))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func (r loadResult) percentile99() time.Duration  { return r.percentile(99) }
func (r loadResult) meanOfSlowest() time.Duration { return r.tailMean(0.05) }
func (r loadResult) mean() time.Duration          { return r.tailMean(1) }
func (r loadResult) otherLoss() float64           { return r.crossLoss }
func (r loadResult) bandwidth() float64           { return r.kbitPerParty }

// The bounds for the rows of docs/performance.md are 2 ms, or half of kcptun's delay.
func TestAddedDelayAndBandwidthUnderLoss(t *testing.T) {
	const ms = time.Millisecond
	percentile99, meanOfSlowest := loadResult.percentile99, loadResult.meanOfSlowest
	eightParties := partyLoad{partyCount: 8, duration: 30 * time.Second}
	oneParty := partyLoad{partyCount: 1, duration: 2 * time.Minute}
	for name, c := range map[string]struct {
		profile   impair.Profile
		load      partyLoad
		runCount  uint64
		statistic func(loadResult) time.Duration
		maxDelay  time.Duration
		maxKbit   float64
	}{
		"clean":            {impair.Profile{}, eightParties, 1, percentile99, 0, 15},
		"1 %":              {impair.Profile{Loss: 0.01}, eightParties, 1, percentile99, 2 * ms, 50},
		"5 %":              {impair.Profile{Loss: 0.05}, eightParties, 1, percentile99, 2 * ms, 70},
		"20 %":             {impair.Profile{Loss: 0.2}, eightParties, 1, percentile99, 5 * ms, 80},
		"30 %, one party":  {impair.Profile{Loss: 0.3}, oneParty, 5, meanOfSlowest, 10 * ms, 100},
		"50 %, one party":  {impair.Profile{Loss: 0.5}, oneParty, 3, meanOfSlowest, 100 * ms, 100},
		"holes":            {impair.Profile{Hole: 30 * ms}, eightParties, 5, percentile99, 26500 * time.Microsecond, 100},
		"holes, one party": {impair.Profile{Hole: 30 * ms}, oneParty, 3, percentile99, 35 * ms, 100},
	} {
		t.Run(name, func(t *testing.T) {
			results := measureLoad(t, c.profile, c.load, c.runCount)
			if delay := computeMedian(results, c.statistic); delay > c.maxDelay {
				t.Errorf("the added delay is %v, expected at most %v", delay, c.maxDelay)
			}
			for _, result := range results {
				if result.kbitPerParty > c.maxKbit {
					t.Errorf("a party used %.1f kbit/s, expected at most %v", result.kbitPerParty, c.maxKbit)
				}
			}
		})
	}
}

const (
	slowBitRate           = 256_000 // 19 parties fill it without copies
	shortQueue, longQueue = 15 * time.Millisecond, 200 * time.Millisecond
)

func compareWithoutCopies(t *testing.T, profile impair.Profile, partyCount int) (withCopies, baseline []loadResult) {
	profile.BitRate = slowBitRate
	l := partyLoad{partyCount: partyCount, duration: 30 * time.Second}
	withCopies = measureLoad(t, profile, l, 3)
	l.noCopies = true
	return withCopies, measureLoad(t, profile, l, 3)
}

// Here the copies that the loss requires would exceed the path's rate.
func TestCopiesDoNotDelayReportsOnSlowPath(t *testing.T) {
	for name, c := range map[string]struct {
		profile    impair.Profile
		partyCount int
	}{
		"1 party":                {impair.Profile{QueueLimit: longQueue, Loss: 0.2}, 1},
		"8 parties":              {impair.Profile{QueueLimit: longQueue, Loss: 0.05}, 8},
		"12 parties":             {impair.Profile{QueueLimit: longQueue, Loss: 0.05}, 12},
		"8 parties, short queue": {impair.Profile{QueueLimit: shortQueue, Loss: 0.05}, 8},
	} {
		t.Run(name, func(t *testing.T) {
			withCopies, baseline := compareWithoutCopies(t, c.profile, c.partyCount)
			actual, limit := computeMedian(withCopies, loadResult.mean), computeMedian(baseline, loadResult.mean)*115/100
			if actual > limit {
				t.Errorf("the mean delay is %v with copies, expected at most %v", actual, limit)
			}
		})
	}
}

// The delay on a full path varies widely from run to run, so this compares its cause.
func TestCopiesStopOnFullPath(t *testing.T) {
	for name, c := range map[string]struct {
		profile    impair.Profile
		partyCount int
	}{
		"16 parties":          {impair.Profile{QueueLimit: shortQueue, Loss: 0.05}, 16},
		"long queue, shared":  {impair.Profile{QueueLimit: longQueue, CrossBitRate: 160_000}, 8},
		"short queue, shared": {impair.Profile{QueueLimit: shortQueue, CrossBitRate: 160_000}, 8},
		"one party, shared":   {impair.Profile{QueueLimit: longQueue, CrossBitRate: 260_000}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			withCopies, baseline := compareWithoutCopies(t, c.profile, c.partyCount)
			addedKbit := computeMedian(withCopies, loadResult.bandwidth) - computeMedian(baseline, loadResult.bandwidth)
			if share := addedKbit * 1000 * float64(c.partyCount) / slowBitRate; share > 0.05 {
				t.Errorf("copies use %.1f %% of the path, expected at most 5 %%", 100*share)
			}
			addedLoss := computeMedian(withCopies, loadResult.otherLoss) - computeMedian(baseline, loadResult.otherLoss)
			if addedLoss > 0.02 {
				t.Errorf("copies add %.1f points to the loss of other traffic, expected at most 2", 100*addedLoss)
			}
		})
	}
}

func TestCopiesResumeWhenSlowPathBecomesFast(t *testing.T) {
	withImpairedPair(t, func(p *impairedPair) {
		load := partyLoad{partyCount: 8, duration: 10 * time.Second}
		p.runLoad(impair.Profile{BitRate: slowBitRate, QueueLimit: longQueue, Loss: 0.05}, load)
		load.duration = 30 * time.Second
		p.runLoad(impair.Profile{Loss: 0.05}, load)
		if delay := p.runLoad(impair.Profile{Loss: 0.05}, load).percentile99(); delay > 2*time.Millisecond {
			p.t.Errorf("the 99th percentile is %v, expected at most 2 ms", delay)
		}
	})
}

func TestCopiesResumeAfterDelayWithoutCongestion(t *testing.T) {
	const ms = time.Millisecond
	for name, profile := range map[string]impair.Profile{
		"new route":         {Loss: 0.1, Delay: 15 * ms},
		"300 ms round trip": {Loss: 0.1, Delay: 130 * ms},
		"jitter":            {Loss: 0.1, Jitter: 60 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			withImpairedPair(t, func(p *impairedPair) {
				load := partyLoad{partyCount: 4, duration: 20 * time.Second}
				p.runLoad(impair.Profile{Loss: profile.Loss}, load)
				p.runLoad(profile, load)
				result := p.runLoad(profile, load)
				limit := profile.Delay + profile.Jitter + 5*ms
				if result.percentile99() > limit || result.kbitPerParty > 100 {
					p.t.Errorf("%v; expected a 99th percentile of at most %v, within 100 kbit/s", result, limit)
				}
			})
		})
	}
}

// Each policer has capacity for the parties, but not for the copies that the loss requires.
func TestCopiesDoNotOverloadPolicer(t *testing.T) {
	for partyCount, profile := range map[int]impair.Profile{
		3: {PolicerBitRate: 64_000, Loss: 0.2},
		8: {PolicerBitRate: 128_000, Loss: 0.05},
	} {
		t.Run(fmt.Sprint(partyCount, " parties"), func(t *testing.T) {
			results := measureLoad(t, profile, partyLoad{partyCount: partyCount, duration: time.Minute}, 3)
			if delay := computeMedian(results, loadResult.mean); delay > 100*time.Millisecond {
				t.Errorf("the mean delay is %v, expected at most 100 ms", delay)
			}
		})
	}
}

func TestBandwidthWithIPv6Headers(t *testing.T) {
	const ipv6Size, hubSize = 20, 18 // the bytes that each adds to a packet
	for kind, addedSize := range map[PathKind]float64{Direct: ipv6Size, Relay: ipv6Size + hubSize} {
		withImpairedPair(t, func(p *impairedPair) {
			synctest.Wait()
			for _, link := range p.links {
				link.mu.Lock()
				link.paths[0].kind = kind
				link.mu.Unlock()
			}
			result := p.runLoad(impair.Profile{Loss: 0.5}, partyLoad{partyCount: 1, duration: 4 * time.Minute})
			if kbit := result.kbitPerParty + 8*addedSize*result.packetRate/1000; kbit > 100 {
				p.t.Errorf("a party used %.1f kbit/s on a %s path, expected at most 100", kbit, kind)
			}
		})
	}
}

func TestBandwidthUnderBurstLoss(t *testing.T) {
	profile := impair.Profile{MeanBurst: 10 * time.Millisecond, MeanGap: 100 * time.Millisecond}
	result := measureLoad(t, profile, partyLoad{partyCount: 4, duration: 30 * time.Second}, 1)[0]
	if result.kbitPerParty > 100 || result.mean() > 4*time.Millisecond { // 6 ms without copies
		t.Errorf("%v; expected a mean of at most 4 ms, within 100 kbit/s", result)
	}
}

func TestRetransmissionsContinueWhileStreamIsBlocked(t *testing.T) {
	withImpairedPair(t, func(p *impairedPair) {
		p.conns[0].setFilter(func(packet []byte) bool { return packet[0] == kindData && len(packet) < reportSize })
		p.links[0].Send(make([]byte, reportSize))
		time.Sleep(10 * time.Second) // more than maxRetransmits
		p.conns[0].setFilter(func(packet []byte) bool { return packet[0] == kindData })
		within(p.t, time.Second, p.links[1].Messages())
	})
}

func TestSnapshotShowsLossOfEachDirection(t *testing.T) {
	withImpairedPair(t, func(p *impairedPair) {
		p.setProfile(0, impair.Profile{Loss: 0.23})
		time.Sleep(3 * time.Minute) // pings and their acks are the only packets
		sender, receiver := p.links[0].snapshot().Paths[0], p.links[1].snapshot().Paths[0]
		if math.Abs(sender.OutboundLoss-0.23) > 0.08 || math.Abs(receiver.InboundLoss-0.23) > 0.08 ||
			sender.InboundLoss != 0 || receiver.OutboundLoss != 0 {
			p.t.Errorf("23 %% loss one way is shown as %+v and %+v", sender, receiver)
		}
	})
}

func TestLossInOneSequenceDoesNotDelayAnother(t *testing.T) {
	withImpairedPair(t, func(p *impairedPair) {
		link, messages := p.links[0], p.links[1].Messages()
		unlucky, other := link.NewSequence(), link.NewSequence()
		unlucky.Send(nil)
		other.Send(nil)
		<-messages
		<-messages

		p.conns[0].setFilter(func([]byte) bool { return false })
		unlucky.Send([]byte("lost"))
		time.Sleep(10 * time.Millisecond)
		p.conns[0].setFilter(nil)
		unlucky.Send([]byte("successor"))
		link.Send([]byte("ordered"))
		other.Send([]byte("other"))
		timeout := oneWay + time.Millisecond
		for _, expected := range []string{"other", "lost", "successor", "ordered"} {
			if actual := string(within(p.t, timeout, messages)); actual != expected {
				p.t.Fatalf("received %q, expected %q", actual, expected)
			}
			timeout = 4 * oneWay
		}
	})
}

func TestStreamDeliversWhenDataPacketsAreBlocked(t *testing.T) {
	withImpairedPair(t, func(p *impairedPair) {
		for _, conn := range p.conns {
			conn.setFilter(func(packet []byte) bool { return packet[0] != kindData })
		}
		result := p.runLoad(impair.Profile{}, partyLoad{partyCount: 2, duration: 10 * time.Second})
		if worst := result.percentile(100); worst > time.Second {
			p.t.Errorf("a report took %v", worst)
		}
		time.Sleep(2 * pingInterval)
		if backlog := p.links[0].snapshot().BacklogBytes; backlog > 0 {
			p.t.Errorf("%d bytes are not acknowledged", backlog)
		}
	})
}

func TestChannelIgnoresReplayedAndModifiedPackets(t *testing.T) {
	withImpairedPair(t, func(p *impairedPair) {
		var captured []byte
		p.conns[0].setFilter(func(packet []byte) bool {
			if len(packet) > reportSize {
				captured = bytes.Clone(packet)
			}
			return true
		})
		secretText := bytes.Repeat([]byte("plaintext "), reportSize/10)
		p.links[0].Send(secretText)
		<-p.links[1].Messages()
		time.Sleep(100 * time.Millisecond)
		p.conns[0].setFilter(nil)
		if captured[0] != kindData || bytes.Contains(captured, secretText[:10]) {
			p.t.Fatalf("expected an encrypted data packet, captured %q", captured)
		}

		p.links[1].mu.Lock()
		channel := p.links[1].paths[0].channel
		p.links[1].mu.Unlock()
		countBefore := channel.receivedCount.Load()
		channel.enqueuePacket(captured)
		for i := range captured {
			modified := bytes.Clone(captured)
			modified[i] ^= 0x40
			channel.enqueuePacket(modified)
			channel.enqueuePacket(captured[:max(i, 1+len(channelID{}))])
		}
		synctest.Wait()
		if count := channel.receivedCount.Load(); count != countBefore || p.links[1].Err() != nil {
			p.t.Errorf("%d packets were accepted; link error: %v", count-countBefore, p.links[1].Err())
		}
	})
}
