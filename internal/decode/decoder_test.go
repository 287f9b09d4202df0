package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/partylinkd/partylinkd/internal/capture"
	"github.com/partylinkd/partylinkd/internal/test"
	"github.com/partylinkd/partylinkd/partylink/check"
	"github.com/partylinkd/partylinkd/partylink/record"
	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/survey"
)

func TestVectorWithItsKey(t *testing.T) {
	d := decode(t, vectorFile, withKey)
	if d.Frames != vectorFrames || d.Read != vectorFrames || len(d.Skipped) > 0 || d.Damage != "" ||
		len(d.findings()) > 0 {
		t.Errorf("summary: %+v", d.Summary)
	}
	// Every byte that UDP and TCP carried is in a frame.
	carried, framed := 0, 0
	for _, p := range vector() {
		if ip, tcp := p.parts(); tcp == nil {
			carried += len(ip.Payload) - 8
		}
		carried += p.streamBytes()
	}
	for _, e := range d.events {
		framed += e.Size
	}
	if carried != framed {
		t.Errorf("frames hold %d of %d bytes", framed, carried)
	}
	host, guest := netip.MustParseAddr("192.168.172.11"), netip.MustParseAddr("192.168.172.12")
	var players []string
	party := d.parties[0]
	for cab, p := range party.Players() {
		players = append(players, fmt.Sprint(cab.Addr, " ", p.Standing))
	}
	want := []string{
		"192.168.172.11 {ＲＥＦＣＡＢ Master 1 100.5000% 0 FC false}",
		"192.168.172.12 {ＧＵＥＳＴ２ Master 2 98.7654% 0 FC false}",
		"192.168.172.12 {ＧＵＥＳＴ Expert 2 98.7654% 0 FC false}",
	}
	d.wantParties(t, record.Finished)
	if party.Host != host || party.Guest != guest || party.Music != 11692 || party.MaxChain != 72 || party.Partial ||
		!slices.Equal(players, want) {
		t.Errorf("%+v", party)
	}
}

func TestVectorWithoutItsKey(t *testing.T) {
	opened, sealed := decode(t, vectorFile, withKey), decode(t, vectorFile, Options{})
	for i, e := range sealed.events {
		name := opened.events[i].Command.String()
		if strings.HasPrefix(name, "HeartBeat") {
			name = "heartbeat"
		}
		if e.Note == "" && !strings.Contains(e.Guess, name) {
			t.Errorf("%s of %d bytes is taken for %q", name, e.Size, e.Guess)
		}
	}
	sealed.wantParties(t, record.NotDecrypted)
	if detail := sealed.parties[0].Cause; detail.Stage != record.EstimatedWholeSong ||
		len(sealed.findings()) > 0 {
		t.Errorf("%q, with findings %v", detail, sealed.findings())
	}
	if roles := sealed.LANs[0].Cabs[0].Roles; len(roles) != 4 {
		t.Errorf("the host's roles are %v", roles)
	}
}

func TestVectorWithAnotherKey(t *testing.T) {
	d := decode(t, vectorFile, Options{Framing: wire.Encrypted(wire.NewKey([16]byte{1}, [16]byte{}))})
	if got := d.findings(); !slices.Equal(got, []diag.Kind{survey.WrongKey}) {
		t.Errorf("findings: %v", got)
	}
}

func tagged(p captured, vlans ...byte) captured {
	for _, vlan := range vlans {
		p = p.with(p.data[:12], []byte{0x81, 0, 0, vlan}, p.data[12:])
	}
	return p
}

func cooked2(p captured, device byte) captured {
	return p.with([]byte{8, 0, 0, 0, 0, 0, 0, device, 0, 1, 0, 6}, p.data[6:14], p.data[14:])
}

func asWindowsPcapng(packets []captured) []byte {
	var file bytes.Buffer
	writer := test.Must(pcapgo.NewNgWriterInterface(&file, pcapgo.NgInterface{Name: "USBPcap1", LinkType: 249},
		pcapgo.NgWriterOptions{}))
	index := test.Must(writer.AddInterface(pcapgo.NgInterface{Name: `\Device\NPF_{0}`, Description: "イーサネット",
		LinkType: layers.LinkTypeEthernet}))
	for _, p := range packets {
		if p.InterfaceIndex = index; p.streamBytes() > 0 { // segmentation offload leaves the length out
			p = p.with(p.data[:16], []byte{0, 0}, p.data[18:])
		}
		writer.WritePacket(p.CaptureInfo, p.data)
	}
	writer.Flush()
	return file.Bytes()
}

// inIP returns a function that wraps a frame, from offset on, in header and an outer IP packet.
func inIP(protocol layers.IPProtocol, header string, offset int) func(captured) captured {
	return func(p captured) captured {
		outer := &layers.IPv4{Version: 4, TTL: 64, Protocol: protocol, SrcIP: []byte{10, 0, 0, 1}, DstIP: []byte{10, 0, 0, 2}}
		buffer := gopacket.NewSerializeBuffer()
		gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, outer,
			gopacket.Payload(header), gopacket.Payload(p.data[offset:]))
		return p.with(p.data[:14], buffer.Bytes())
	}
}

func inUDP(port uint16, header string) func(captured) captured {
	return func(p captured) captured {
		udp := binary.BigEndian.AppendUint16([]byte{0x9c, 0x40}, port)
		udp = binary.BigEndian.AppendUint16(udp, uint16(8+len(header)+len(p.data)))
		return inIP(layers.IPProtocolUDP, string(udp)+"\x00\x00"+header, 0)(p)
	}
}

func TestRouterSnifferStreamHoldsOneFinishedParty(t *testing.T) {
	d := decode(t, test.Must(os.ReadFile("../../testdata/tzsp.pcap")), withKey)
	d.wantParties(t, record.Finished)
	// The parent in this capture sends a track count of 4.
	if d.Read != vectorFrames || len(d.Violations) != 1 || d.Violations[0].Rule != check.WrongTrackCount {
		t.Errorf("%d frames and the violations %v", d.Read, d.Violations)
	}
}

func TestCaptureWithoutGameListsItsTraffic(t *testing.T) {
	p := vector()[0]
	vpn, arp := inUDP(1194, "")(p), p.with(p.data[:12], []byte{8, 6, 0, 1, 8, 0, 6, 4, 0, 1}, make([]byte, 20))
	findings := decode(t, ethernet([]captured{arp, vpn, vpn}), withKey).LANs[0].Findings
	if len(findings) != 1 || findings[0].Kind != capture.NoGameTraffic {
		t.Fatalf("findings are %+v", findings)
	}
	expected := []capture.Traffic{{Protocol: "UDP", Port: 1194, Packets: 2}, {Protocol: "ARP", Packets: 1}}
	if diff := cmp.Diff(expected, findings[0].Fields["traffic"]); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormOfTheVectorReadsTheSame(t *testing.T) {
	one := func(change func(captured) captured) []captured {
		return each(vector(), func(p captured) []captured { return []captured{change(p)} })
	}
	want := decode(t, vectorFile, withKey).messages()
	for name, file := range map[string][]byte{
		"Wireshark on Windows":  asWindowsPcapng(vector()),
		"VLAN":                  ethernet(one(func(p captured) captured { return tagged(p, 7) })),
		"two VLAN tags":         ethernet(one(func(p captured) captured { return tagged(p, 7, 9) })),
		"Ethernet trailers":     ethernet(one(func(p captured) captured { return p.with(p.data, make([]byte, 18)) })),
		"TZSP with tags":        ethernet(one(inUDP(37008, "\x01\x00\x00\x01\x00\x28\x02\x01\x01\x01"))),
		"VXLAN":                 ethernet(one(inUDP(4789, "\x08\x00\x00\x00\x00\x00\x07\x00"))),
		"VXLAN on Linux's port": ethernet(one(inUDP(8472, "\x08\x00\x00\x00\x00\x00\x07\x00"))),
		"Geneve":                ethernet(one(inUDP(6081, "\x00\x00\x65\x58\x00\x00\x07\x00"))),
		"GRE bridging":          ethernet(one(inIP(layers.IPProtocolGRE, "\x00\x00\x65\x58", 0))),
		"GRE":                   ethernet(one(inIP(layers.IPProtocolGRE, "\x00\x00\x08\x00", 14))),
		"ERSPAN":                ethernet(one(inIP(layers.IPProtocolGRE, "\x10\x00\x88\xbe\x00\x00\x00\x01\x10\x00\x00\x01\x00\x00\x00\x00", 0))),
		"EtherIP":               ethernet(one(inIP(layers.IPProtocolEtherIP, "\x30\x00", 0))),
		"IP in IP":              ethernet(one(inIP(layers.IPProtocolIPv4, "", 14))),
		"MPLS": ethernet(one(func(p captured) captured {
			return p.with(p.data[:12], []byte{0x88, 0x47, 0, 1, 1, 64}, p.data[14:])
		})),
		"PPP": asPcap(layers.LinkTypePPP, one(func(p captured) captured { return p.with([]byte{0, 0x21}, p.data[14:]) })),
		"raw IP": asPcap(layers.LinkTypeRaw,
			one(func(p captured) captured { return p.with(p.data[14:]) })),
		"loopback": asPcap(layers.LinkTypeNull,
			one(func(p captured) captured { return p.with([]byte{2, 0, 0, 0}, p.data[14:]) })),
		"any, old tcpdump": asPcap(layers.LinkTypeLinuxSLL, one(func(p captured) captured {
			return p.with([]byte{0, 0, 0, 1, 0, 6}, p.data[6:14], p.data[12:])
		})),
		"any, on a bridge device": asPcap(layers.LinkTypeLinuxSLL2, each(vector(), func(p captured) []captured {
			in := p.data[29] // each cab has its own port
			return []captured{cooked2(p, in), cooked2(p, 23-in), cooked2(p, 2)}
		})),
	} {
		t.Run(name, func(t *testing.T) {
			d := decode(t, file, withKey)
			if diff := cmp.Diff(want, d.messages()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if d.wantParties(t, record.Finished); len(d.LANs) != 1 || len(d.findings()) > 0 {
				t.Errorf("LANs: %+v", d.LANs)
			}
		})
	}
}

func TestTCPIsReassembledHoweverItIsCut(t *testing.T) {
	packets, want := vector(), decode(t, vectorFile, withKey).messages()
	rapid.Check(t, func(r *rapid.T) {
		cut := each(packets, func(p captured) []captured {
			size := p.streamBytes()
			if size == 0 {
				return []captured{p}
			}
			at := rapid.IntRange(1, size-1).Draw(r, "cut")
			head, tail := p.slice(0, at), p.slice(at, size)
			orders := [][]captured{{head, tail}, {tail, head}, {head, p}, {p, tail, head}}
			return rapid.SampledFrom(orders).Draw(r, "order")
		})
		if diff := cmp.Diff(want, decode(t, ethernet(cut), withKey).messages()); diff != "" {
			r.Fatalf("(-want +got):\n%s", diff)
		}
	})
}

func TestVLANsAreSeparateLANs(t *testing.T) {
	d := decode(t, ethernet(each(vector(), func(p captured) []captured {
		other := p.with(p.data[:27], []byte{99}, p.data[28:31], []byte{99}, p.data[32:])
		return []captured{tagged(p, 1), tagged(other, 2)}
	})), withKey)
	if d.wantParties(t, record.Finished, record.Finished); len(d.LANs) != 2 ||
		slices.Contains(d.findings(), survey.TwoDeliveryServers) {
		t.Errorf("LANs: %+v", d.LANs)
	}
}

func TestACaptureMayStartAnywhere(t *testing.T) {
	packets, all := vector(), decode(t, vectorFile, withKey).messages()
	for start, first := range packets[:120] {
		rest := packets[start:]
		whole := decode(t, ethernet(rest), withKey)
		if got := whole.messages(); !slices.Equal(got, all[len(all)-len(got):]) || whole.Bad > 0 {
			t.Fatalf("from packet %d:\n%s", start, whole.text())
		}
		if whole.wantParties(t, record.Finished); whole.parties[0].Partial != (start > 4) {
			t.Errorf("from packet %d, partial is %t", start, whole.parties[0].Partial)
		}
		if size := first.streamBytes(); size > 0 { // and in the middle of a frame
			for _, options := range []Options{withKey, {}} {
				torn := decode(t, ethernet(slices.Concat([]captured{first.slice(5, size)}, rest[1:])), options)
				if torn.Frames != whole.Frames-1 || torn.Bad > 0 {
					t.Fatalf("from inside packet %d: %d frames of %d\n%s", start, torn.Frames, whole.Frames,
						torn.text())
				}
			}
		}
	}
}

func TestACaptureMayEndAnywhere(t *testing.T) {
	all := decode(t, vectorFile, withKey).messages()
	for _, file := range [][]byte{vectorFile, asWindowsPcapng(vector())} {
		for end := 301; end < len(file); end += 202 {
			d := decode(t, file[:end], withKey)
			if got := d.messages(); !slices.Equal(got, all[:len(got)]) {
				t.Fatalf("up to byte %d:\n%s", end, d.text())
			}
		}
		d := decode(t, file[:len(file)*3/4+1], withKey)
		if d.wantParties(t, record.Unfinished); !strings.Contains(d.Damage, "cut short") ||
			d.parties[0].Cause.State != wire.StatePlay {
			t.Errorf("%q; %q", d.Damage, d.parties[0].Reason)
		}
	}
}

func TestAMissedSegmentCostsOnlyItsFrame(t *testing.T) {
	for name, change := range map[string]func(captured) []captured{
		"dropped": func(captured) []captured { return nil },
		"snapped": func(p captured) []captured {
			p.data, p.CaptureLength = p.data[:96], 96
			return []captured{p}
		},
	} {
		packets := vector()
		i := slices.IndexFunc(packets, func(p captured) bool { return p.streamBytes() == 228 })
		d := decode(t, ethernet(slices.Concat(packets[:i], change(packets[i]), packets[i+1:])), withKey)
		if d.wantParties(t, record.Finished); d.Read != vectorFrames-1 || d.Bad > 0 ||
			!strings.Contains(d.text(), "has missed") {
			t.Errorf("%s: %+v\n%s", name, d.Summary, d.text())
		}
	}
}

func TestJoinedCapturesAreReadInTurn(t *testing.T) {
	d := decode(t, ethernet(slices.Concat(vector(), vector())), withKey)
	if d.wantParties(t, record.Finished, record.Finished); d.Read != 2*vectorFrames {
		t.Errorf("%+v", d.Summary)
	}
}

func TestACaptureWithoutTheLinkIsSilence(t *testing.T) {
	if got := decode(t, ethernet(nil), Options{}).findings(); !slices.Equal(got, []diag.Kind{survey.Silence}) {
		t.Errorf("findings: %v", got)
	}
}

func TestHex(t *testing.T) {
	frame := test.Must(wire.Codec{Framing: withKey.Framing}.Append(nil, &wire.ClientState{State: wire.StateReady}))
	digits := hex.EncodeToString(frame)
	for _, text := range []string{
		digits, strings.ToUpper(digits) + "\r\n", "0x" + digits, fmt.Sprintf("% x", frame), fmt.Sprintf("% #x", frame),
		strings.ReplaceAll(fmt.Sprintf("% x", frame), " ", ":"), "\ufeff\n" + digits[:32] + "\n" + digits[32:],
		test.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(digits + "\r\n")),
		digits + strings.Repeat(" ", maxHexText-len(digits)),
	} {
		if got := decode(t, []byte(text), withKey).text(); got != "ClientState Ready\n" {
			t.Errorf("%.80q gives %q", text, got)
		}
	}
}

func TestBadInputSaysWhatIsWrong(t *testing.T) {
	for input, want := range map[string]string{
		"":                                "empty",
		"dear diary":                      "not a pcap",
		"140":                             "odd number",
		"14000000":                        "4 of 20 bytes",
		"0000 14 00 00 00":                "without offsets",
		strings.Repeat("0", maxHexText+2): "64 KiB",
		"\x1f\x8b\x08\x00":                "gunzip",
	} {
		if _, err := Decode(strings.NewReader(input), Options{}, new(decoded)); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v, want %q", input, err, want)
		}
	}
}

func TestDecodeRejectsUnusableCaptureHeader(t *testing.T) {
	for input, expected := range map[string]diag.Kind{
		string(vectorFile[:10]): capture.DamagedHeader,
		"\n\r\r\n":              capture.DamagedHeader,
		string(asPcap(layers.LinkTypeLinuxUSB, nil)): capture.UnsupportedLinkType,
	} {
		_, err := Decode(strings.NewReader(input), Options{}, new(decoded))
		if !errors.Is(err, expected) {
			t.Errorf("%.20q: %v, expected %v", input, err, expected)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(ethernet(vector()[:12]))
	f.Add(asWindowsPcapng(vector()[3:10]))
	f.Add([]byte("14000000181910001b191000010000000baca8c0"))
	f.Add([]byte(strings.Join(relayedLines(), "")))
	f.Add(recordSession(f, script{join, refusal}.play))
	f.Fuzz(func(t *testing.T, input []byte) {
		var d decoded
		summary, err := Decode(bytes.NewReader(input), withKey, &d)
		if err != nil {
			return
		}
		if summary.Frames != summary.Read+summary.Sealed+summary.Bad {
			t.Errorf("the counts do not add up: %+v", summary)
		}
		if text := d.text(); strings.ContainsAny(text, "\x1b\r\u009b") {
			t.Errorf("control codes in %q", text)
		}
		if _, err := json.Marshal([]any{summary, d.events, d.parties}); err != nil {
			t.Error(err)
		}
	})
}

// Windows hands out ports from 49152 up, so in an unfiltered capture some other
// program soon has the link's.
func TestAProgramWithTheLinksPortByChanceIsLeftOut(t *testing.T) {
	for _, tc := range []struct {
		server  uint16
		withSYN bool
	}{{443, true}, {443, false}, {8080, true}} {
		var packets []captured
		for _, p := range vector() {
			_, tcp := p.parts()
			if tcp == nil || uint16(tcp.SrcPort) != wire.PartyPort && uint16(tcp.DstPort) != wire.PartyPort ||
				tcp.SYN && !tc.withSYN {
				continue
			}
			ports := []uint16{wire.PartyPort, tc.server} // of the end that dials, and the other
			if uint16(tcp.SrcPort) == wire.PartyPort {
				slices.Reverse(ports)
			}
			packets = append(packets,
				p.with(p.data[:34], test.Must(binary.Append(nil, binary.BigEndian, ports)), p.data[38:]))
		}
		if d := decode(t, ethernet(packets), withKey); len(packets) == 0 || len(d.events)+len(d.parties) > 0 {
			t.Errorf("%+v: %d packets give %d events and %d parties", tc, len(packets), len(d.events), len(d.parties))
		}
	}
}
