package tunnel

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/rs/zerolog"
	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/wire"
)

func records(all ...record) (data []byte) {
	for _, r := range all {
		data = r.append(data)
	}
	return data
}

func TestRecordFormat(t *testing.T) {
	got := records(hello{sender: 1, receiver: 2, received: 3}.record(), record{kindLast, 258, []byte("hi")})
	const expected = "\x01\x00\x00\x00\x00\x00\x00\x00\x03\x00\x10" +
		"\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x02" +
		"\x03\x00\x00\x00\x00\x00\x00\x01\x02\x00\x02hi"
	if string(got) != expected {
		t.Errorf("got %q", got)
	}
}

// Each message must arrive once, after those that it depends on, and as soon as they have.
func TestReorderBufferDeliversEachSequenceInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		link := newLink(identity{}, zerolog.Nop(), func() {})
		defer link.deadline.Stop()
		senders := []func([]byte) error{link.Send, link.NewSequence().Send, link.NewSequence().Send}
		var sent [][]byte
		var lastFragments []uint64
		dependencies, previous := make(map[int][]int), make(map[int]int)
		sizes := rapid.SampledFrom([]int{1, 100, 200, maxFragment - 1, maxFragment, MaxMessage})
		for i, size := range rapid.SliceOfN(sizes, 1, 20).Draw(t, "sizes") {
			sender := rapid.IntRange(0, len(senders)-1).Draw(t, "sender")
			sent = append(sent, bytes.Repeat([]byte{byte(i)}, size))
			senders[sender](sent[i])
			lastFragments = append(lastFragments, link.sendQueue.next()-1)
			dependencies[i] = upTo(i)
			if predecessor, exists := previous[sender]; exists && sender > 0 && size < maxFragment {
				dependencies[i] = []int{predecessor}
			}
			previous[sender] = i
		}
		var buffer reorderBuffer
		isDelivered, isReceived := make(map[int]bool), make(map[uint64]bool)
		isBlocked := func(i int) bool {
			return slices.ContainsFunc(dependencies[i], func(other int) bool { return !isDelivered[other] })
		}
		for _, index := range rapid.Permutation(slices.Repeat(upTo(len(link.sendQueue.fragments)), 2)).Draw(t, "order") {
			fragment, _ := readRecord(bytes.NewReader(link.sendQueue.fragments[index]))
			buffer.add(fragment)
			isReceived[fragment.number] = true
			for message, kind, _ := buffer.takeMessage(); kind != 0; message, kind, _ = buffer.takeMessage() {
				i := int(message[0])
				if isDelivered[i] || isBlocked(i) || !bytes.Equal(message, sent[i]) {
					t.Fatalf("message %d is repeated, early or corrupt", i)
				}
				isDelivered[i] = true
			}
			for i := range sent {
				if len(sent[i]) <= maxFragment && isReceived[lastFragments[i]] && !isBlocked(i) && !isDelivered[i] {
					t.Fatalf("message %d is withheld", i)
				}
			}
		}
		link.sendQueue.release(buffer.next)
		if len(isDelivered) != len(sent) || link.sendQueue.size != 0 || len(buffer.pending) != 0 {
			t.Fatalf("%d of %d messages arrived; %d bytes are queued and %d fragments pending",
				len(isDelivered), len(sent), link.sendQueue.size, len(buffer.pending))
		}
	})
}

func upTo(n int) (all []int) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

// feed sends a stream and a data packet to a listener, from a site that has the secret.
func feed(t *testing.T, stream []byte, packet dataPacket) *site {
	n := newInternet(t)
	listener := n.listener()
	id, transport := newID[InstanceID](), n.newQUICClient("10.0.1.1")
	config, _ := newTLS(n.secret, identity{ID: id})
	conn, err := transport.Dial(t.Context(), listenerUDP, config, quicConfig())
	if err != nil {
		t.Fatal(err)
	}
	out, _ := conn.OpenUniStream()
	out.SetWriteDeadline(time.Now().Add(time.Second))
	out.Write(stream)
	time.Sleep(oneWay)
	key, _ := exportPacketKey(conn, id)
	packet.number = 1
	transport.Conn.WriteTo(key.encrypt(packet), listenerUDP)
	time.Sleep(time.Second)
	return listener
}

var greeting = records(hello{sender: 1}.record())

type badInput struct {
	stream []byte
	packet dataPacket
}

func badInputs() map[string]badInput {
	full := make([]byte, maxFragment)
	return map[string]badInput{
		"an unknown kind":                    {stream: records(record{kind: kindPeerInfo + 1})},
		"a second hello":                     {stream: greeting},
		"a gap":                              {stream: records(record{kindLast, 1, nil})},
		"an ack for unsent fragments":        {packet: dataPacket{delivered: 9}},
		"an ack for unsent packets":          {packet: dataPacket{ack: packetAck{largest: 9}}},
		"an empty sequence record":           {stream: records(record{kind: kindSequence})},
		"a sequence record inside a message": {stream: records(record{kindPart, 0, full}, record{kindSequence, 1, full})},
		"a note that is none":                {stream: records(record{kindPeerInfo, 0, []byte("{")})},
		"too many addresses": {stream: records(record{kindPeerInfo, 0,
			[]byte(`{"local":[` + strings.Repeat(`"10.0.0.1:1",`, 8) + `""]}`)})},
		"an oversized fragment": {stream: records(record{kindLast, 0, append(full, 0)})},
		"a message too long": {stream: records(record{kindPart, 0, full}, record{kindPart, 1, full},
			record{kindPart, 2, full}, record{kindPart, 3, full}, record{kindLast, 4, full[:1]})},
		"a truncated fragment": {packet: dataPacket{fragment: records(record{kindLast, 0, full})[:20]}},
		"a goodbye as a copy":  {packet: dataPacket{fragment: records(record{kind: kindClose})}},
	}
}

func isUp(s Site) bool { return s.State != Down }

func TestBadRecordsEndTheLink(t *testing.T) {
	for name, input := range badInputs() {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener := feed(t, slices.Concat(greeting, input.stream), input.packet)
				if drops := listener.counter.Counts(); drops[string(dropProtocol)] != 1 ||
					slices.ContainsFunc(listener.Snapshot().Sites, isUp) {
					t.Errorf("counted %v, with sites %v", drops, listener.Snapshot().Sites)
				}
			})
		})
	}
}

func FuzzLink(f *testing.F) {
	for _, input := range badInputs() {
		f.Add(slices.Concat(greeting, input.stream), input.packet.fragment)
	}
	f.Add(slices.Concat(greeting, records(record{kindPart, 0, []byte("a")})), records(record{kindLast, 1, []byte("b")}))
	f.Fuzz(func(t *testing.T, stream, fragment []byte) {
		synctest.Test(t, func(t *testing.T) {
			listener := feed(t, stream, dataPacket{fragment: fragment})
			if listener.stop(); len(listener.Links()) == 0 {
				return
			}
			link := listener.link()
			for message := range link.Messages() {
				if len(message) > MaxMessage {
					t.Errorf("a message of %d bytes", len(message))
				}
			}
			if err := link.Err(); !errors.Is(err, ErrProtocol) && err != ErrRemoteClosed && err != ErrClosed {
				t.Errorf("the link ended with %v", err)
			}
		})
	})
}

func FuzzPeerInfo(f *testing.F) {
	f.Add([]byte(`{"sites":[{"id":"01","name":"\u001b[2J"}],"public":["198.51.100.1:1"],"local":["[fe80::1%x]:50100"]}`))
	f.Fuzz(func(t *testing.T, message []byte) {
		n, err := parsePeerInfo(message)
		if err != nil {
			return
		}
		for _, site := range n.Sites {
			if len(site.Name) > MaxName || strings.ContainsFunc(site.Name, unicode.IsControl) {
				t.Errorf("the name %q", site.Name)
			}
		}
		for _, addr := range selectCandidates(n, n) {
			if !addr.IsValid() || addr.Addr().IsMulticast() || wire.IsGamePort(addr.Port()) {
				t.Errorf("%v would be probed", addr)
			}
		}
	})
}

func FuzzProbe(f *testing.F) {
	untrusted := newProber(NewSecret(), 1, nil)
	f.Add(untrusted.encode(probe{Kind: kindProbeRequest, Requester: 1}))
	f.Add(untrusted.encode(probe{Kind: kindProbeResponse, Requester: 2, Responder: 1}))
	secret := NewSecret()
	f.Fuzz(func(t *testing.T, packet []byte) {
		// With no socket, an answer would panic.
		newProber(secret, 2, func(InstanceID, flow) { t.Error("it was believed") }).receive(nil, packet,
			listenerUDP)
	})
}
