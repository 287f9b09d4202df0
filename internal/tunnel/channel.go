package tunnel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/partylinkd/partylinkd/internal/task"
)

const (
	// Data packets have no congestion window, so they carry only the low rate of play:
	// this many bytes of originals in a second, and at once. The rest takes the stream.
	packetRate, packetBurst = 64 << 10, 16 << 10
	// maxTrackedPackets bounds the sent packets whose result is not yet known.
	maxTrackedPackets = 1024
	// reportedLossWindow is how many packets the loss rates in a [Path] cover.
	reportedLossWindow = 256
)

// A dataChannel carries the fragments of a path in data packets, which bypass QUIC.
// QUIC would merge copies into one packet, withhold them once loss has shrunk its
// congestion window, and wake both processes for each delayed ack. The channel is
// best-effort: a fragment that it fails to deliver also goes to the path's stream.
type dataChannel struct {
	path                *path
	conn                *demuxConn
	sendKey, receiveKey packetKey

	outgoing      chan *transmission
	incoming      chan incomingPacket
	fragments     chan record // received, for the link
	ackNeeded     task.Signal
	pingNeeded    task.Signal
	receivedCount atomic.Uint64
	stats         atomic.Pointer[channelStats]

	// Owned by run.
	active       []*transmission
	lastNumber   uint64       // of the latest sent packet
	sent         []sentPacket // consecutive, and ending at lastNumber
	largestAck   uint64
	ackedSentAt  time.Time // when packet largestAck was sent
	rtt          rttEstimator
	policy       redundancyPolicy
	lastSentAt   time.Time
	bottleneck   bottleneckBudget
	inboundPairs pairEstimator
	received     packetAck
	receivedAt   time.Time // of received.largest
	inboundLoss  lossHistory
	queued       [windowSize]uint64 // 1 more than the number of each recent entry of fragments
}

// channelStats is what other goroutines may read of a channel.
type channelStats struct {
	latestRTT, minRTT         time.Duration
	outboundLoss, inboundLoss float64
	copyCount                 int
}

type sentPacket struct {
	sentAt       time.Time
	transmission *transmission // nil for an ack
	index        int           // in the transmission; 0 is the original
	isCovered    bool          // by an ack
	isReceived   bool
}

type incomingPacket struct {
	number     uint64
	size       int
	plaintext  []byte
	receivedAt time.Time
}

// openDataChannel starts to queue the incoming packets of p. The caller must call close.
func openDataChannel(p *path, localID InstanceID) (*dataChannel, error) {
	sendKey, sendErr := exportPacketKey(p.conn, localID)
	receiveKey, receiveErr := exportPacketKey(p.conn, p.link.remote.ID)
	if err := errors.Join(sendErr, receiveErr); err != nil {
		return nil, err
	}
	c := &dataChannel{
		path: p, conn: findDemuxConn(p.conn), sendKey: sendKey, receiveKey: receiveKey,
		outgoing: make(chan *transmission, windowSize), incoming: make(chan incomingPacket, windowSize),
		fragments: make(chan record, windowSize), ackNeeded: task.NewSignal(), pingNeeded: task.NewSignal(),
		rtt: newRTTEstimator(p.conn.ConnectionStats().SmoothedRTT, time.Now()), policy: newRedundancyPolicy(),
	}
	c.publishStats()
	c.conn.channels.Store(receiveKey.id, c)
	return c, nil
}

func findDemuxConn(conn *quic.Conn) *demuxConn { return conn.LocalAddr().(demuxAddr).conn }

func (c *dataChannel) close() { c.conn.channels.Delete(c.receiveKey.id) }

// enqueuePacket takes a packet from the socket's reader. It does not block or keep packet.
func (c *dataChannel) enqueuePacket(packet []byte) {
	number, plaintext, isAuthentic := c.receiveKey.decrypt(packet)
	if isAuthentic {
		trySend(c.incoming, incomingPacket{number, len(packet), plaintext, time.Now()})
	}
}

// trySend reports whether queue had capacity for value.
func trySend[T any](queue chan<- T, value T) bool {
	select {
	case queue <- value:
		return true
	default:
		return false
	}
}

func (c *dataChannel) run(ctx context.Context) error {
	timer := time.NewTimer(0) // not a task.Timer, which would wake the process for an acknowledged deadline
	defer timer.Stop()
	for {
		select {
		case t := <-c.outgoing:
			c.startTransmission(t)
		case <-c.pingNeeded:
			c.startTransmission(new(transmission))
		case <-c.ackNeeded:
			c.sendPacket(nil)
		case packet := <-c.incoming:
			if err := c.handlePacket(packet); err != nil {
				return err
			}
		case <-timer.C:
		case <-ctx.Done():
			return nil
		}
		if deadline := c.advanceTransmissions(); deadline.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(deadline))
		}
	}
}

// sendPacket sends a packet of t or, if t is nil, only an ack.
func (c *dataChannel) sendPacket(t *transmission) {
	c.lastNumber++
	sent := sentPacket{sentAt: time.Now(), transmission: t}
	packet := dataPacket{
		number: c.lastNumber, ack: c.received, delivered: c.path.link.received.Load(),
		byteTime: c.inboundPairs.byteTime(),
	}
	if c.received.largest > 0 {
		packet.ackDelay = sent.sentAt.Sub(c.receivedAt)
	}
	if t != nil {
		sent.index, packet.fragment = t.packetCount, t.fragment
		packet.isPaired = t.fragment != nil && sent.sentAt.Sub(c.lastSentAt) < maxPairGap
		// A new fragment is acknowledged anyway, and its duplicates need no ack.
		packet.ackRequested = t.fragment == nil || t.packetCount > len(t.copyDelays)
	}
	c.sent = append(c.sent, sent)
	c.sent = c.sent[max(0, len(c.sent)-maxTrackedPackets):]
	encrypted := c.sendKey.encrypt(packet)
	c.lastSentAt = sent.sentAt
	c.bottleneck.recordSent(len(encrypted), packet.isPaired, sent.sentAt)
	// QUIC validates a new remote address. A failed write is a lost packet.
	c.conn.WriteTo(encrypted, c.path.conn.RemoteAddr())
}

func (c *dataChannel) handlePacket(incoming incomingPacket) error {
	if !c.received.isNew(incoming.number) {
		return nil
	}
	packet, fragment, err := parseDataPacket(incoming.number, incoming.plaintext)
	if err != nil {
		return err
	}
	if packet.ack.largest > c.lastNumber {
		return fmt.Errorf("%w: ack for packet %d, but %d were sent", ErrProtocol, packet.ack.largest, c.lastNumber)
	}
	if err := c.path.link.releaseFragments(packet.delivered); err != nil {
		return err
	}
	c.receivedCount.Add(1)
	c.handleAck(packet, incoming.receivedAt)
	c.bottleneck.byteTime = packet.byteTime
	switch {
	case packet.number < c.received.largest:
		c.inboundPairs.record(0, incoming.size) // jitter exceeds the gap that any hop causes
	case packet.isPaired && packet.number == c.received.largest+1:
		c.inboundPairs.record(incoming.receivedAt.Sub(c.receivedAt), incoming.size)
	}

	slot := &c.queued[fragment.number%windowSize]
	isNewFragment := fragment.isFragment() && *slot != fragment.number+1
	if isNewFragment {
		isQueued := trySend(c.fragments, fragment)
		if !isQueued {
			return nil // without an ack, the stream carries the fragment
		}
		*slot = fragment.number + 1
	}
	c.recordReceived(incoming)
	if isNewFragment || packet.ackRequested {
		c.sendPacket(nil)
	}
	c.publishStats()
	return nil
}

func (c *dataChannel) recordReceived(packet incomingPacket) {
	if packet.number > c.received.largest {
		for range min(packet.number-c.received.largest-1, ackWindow) {
			c.inboundLoss.record(true)
		}
		c.inboundLoss.record(false)
		c.receivedAt = packet.receivedAt
	} else {
		c.inboundLoss.markReceived(int(c.received.largest - packet.number))
	}
	c.received.add(packet.number)
}

func (c *dataChannel) handleAck(packet dataPacket, now time.Time) {
	firstNumber := c.lastNumber + 1 - uint64(len(c.sent))
	if packet.ack.largest < firstNumber {
		return
	}
	described := c.sent[:packet.ack.largest-firstNumber+1]
	for i := max(0, len(described)-1-ackWindow); i < len(described); i++ {
		sent := &described[i]
		sent.isCovered = true
		sent.isReceived = sent.isReceived || packet.ack.contains(firstNumber+uint64(i))
		if sent.isReceived && sent.transmission != nil {
			sent.transmission.isAcked = true
		}
	}
	largestSentAt := described[len(described)-1].sentAt
	if packet.ack.largest > c.largestAck {
		c.largestAck, c.ackedSentAt = packet.ack.largest, largestSentAt
		c.rtt.record(max(0, now.Sub(largestSentAt)-packet.ackDelay), now)
	}
	resolvedCount := slices.IndexFunc(described, func(sent sentPacket) bool {
		return !sent.isReceived && largestSentAt.Sub(sent.sentAt) < c.rtt.reorderTimeout()
	})
	if resolvedCount < 0 {
		resolvedCount = len(described)
	}
	for _, sent := range described[:resolvedCount] {
		if sent.isCovered {
			c.recordResult(sent)
		}
	}
	c.sent = c.sent[resolvedCount:]
	c.policy.updateLimit(&c.rtt, c.bottleneck.isSlow(), now)
}

// recordResult gives the policy the result of each sent packet, in the order of sending.
func (c *dataChannel) recordResult(sent sentPacket) {
	c.policy.loss.record(!sent.isReceived)
	t := sent.transmission
	if t == nil || len(t.copyDelays) == 0 {
		return
	}
	switch {
	case sent.index == 0:
		t.isOriginalLost = !sent.isReceived
	case sent.isReceived && t.isOriginalLost && !t.isRecoveryKnown:
		t.isRecoveryKnown = true
		c.policy.recordRecovery(sent.sentAt.Sub(t.startedAt))
	}
	isImmediateCopy := sent.index == 1 && t.copyDelays[0] == 0
	if isImmediateCopy && sent.isReceived == t.isOriginalLost {
		c.policy.recordSplitPair(t.isOriginalLost)
	}
	if sent.index == len(t.copyDelays) {
		c.policy.recordLastCopy(!sent.isReceived, t.isOriginalLost)
	}
}

func (c *dataChannel) publishStats() {
	c.stats.Store(&channelStats{
		latestRTT: c.rtt.latest(), minRTT: c.rtt.minimum(), copyCount: c.policy.copyCount,
		outboundLoss: c.policy.loss.rate(reportedLossWindow), inboundLoss: c.inboundLoss.rate(reportedLossWindow),
	})
}
