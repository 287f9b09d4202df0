package survey

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/partylinkd/partylinkd/wire"
	"github.com/partylinkd/partylinkd/wire/diag"
	"github.com/partylinkd/partylinkd/wire/lan"
)

func TestFindings(t *testing.T) {
	plain := func(m *model) { m.codec.Framing = wire.Plain() }
	second := func(change func(*model)) []model { return []model{parent(), child(12).with(change)} }
	tests := map[string]struct {
		models  []model
		want    []diag.Kind
		keyless []diag.Kind
		details string // part of the first finding's JSON
	}{
		"healthy":       {models: []model{parent(), child(12), child(13)}},
		"healthy plain": {models: []model{parent().with(plain), child(12).with(plain)}},
		"one parent replaces another": {
			models: []model{parent().with(func(m *model) { m.from = 5 }),
				parent().with(func(m *model) { m.source, m.announced, m.until = host(12), host(12), 1 })},
		},
		"a server falls silent on hearing a rival": {
			[]model{parent().with(func(m *model) { m.from = 3 }),
				child(12).with(func(m *model) { m.delivery, m.until = true, 3 })},
			[]diag.Kind{TwoDeliveryServers}, []diag.Kind{TwoDeliveryServers},
			`{"previous":"192.168.172.12","successor":"192.168.172.11"}`,
		},
		"a delivery server of another version": {
			models: []model{
				parent().with(func(m *model) { m.delivery = false }),
				child(1).with(func(m *model) { m.delivery, m.recruits, m.codec.Versions = true, false, updated }),
			},
		},
		"silence": {want: []diag.Kind{Silence}, keyless: []diag.Kind{Silence}},
		"two delivery servers": {
			second(func(m *model) { m.delivery = true }), []diag.Kind{TwoDeliveryServers}, []diag.Kind{TwoDeliveryServers},
			`"cabs":["192.168.172.11","192.168.172.12"]`,
		},
		"two setting hosts": {
			second(func(m *model) { m.setting = true }), []diag.Kind{TwoSettingHosts}, []diag.Kind{TwoSettingHosts},
			`"cabs":["192.168.172.11","192.168.172.12"]`,
		},
		"no delivery server": {[]model{parent().with(func(m *model) { m.delivery = false })},
			[]diag.Kind{NoDeliveryServer}, []diag.Kind{NoDeliveryServer}, ""},
		"no setting host": {[]model{parent().with(func(m *model) { m.setting = false })}, []diag.Kind{NoSettingHost},
			[]diag.Kind{NoSettingHost}, ""},
		"ROM versions": {
			second(func(m *model) { m.codec.Versions.ROM = 1_050_000 }), []diag.Kind{ROMVersionsDiffer},
			[]diag.Kind{SealedDiffer},
			`{"cabs":["192.168.172.12"],"value":"1.50.00"}`,
		},
		"data versions": {
			second(func(m *model) { m.codec.Versions = updated }), []diag.Kind{DataVersionsDiffer}, []diag.Kind{SealedDiffer},
			`{"cabs":["192.168.172.12"],"value":"1.55.04"}`,
		},
		"event modes": {second(func(m *model) { m.eventMode = true }), []diag.Kind{EventModesDiffer}, nil,
			`{"cabs":["192.168.172.12"],"value":true}`},
		"groups": {second(func(m *model) { m.group = wire.GroupOff }), []diag.Kind{GroupsDiffer}, nil,
			`{"cabs":["192.168.172.12"],"value":"OFF"}`},
		"one address announced twice": {
			second(func(m *model) { m.announced = host(11) }), []diag.Kind{AddressTwice, AddressNotSource}, nil,
			`{"address":"192.168.172.11","cabs":["192.168.172.11","192.168.172.12"]}`,
		},
		"two machines with one address": {
			[]model{parent(), parent().with(func(m *model) { m.sender++ })}, []diag.Kind{AddressTwice},
			[]diag.Kind{AddressTwice}, `{"address":"192.168.172.11"}`,
		},
		"a cab that restarts": {
			models: []model{parent().with(func(m *model) { m.until = 5 }),
				parent().with(func(m *model) { m.sender, m.from = 50001, 6 })},
		},
		"an address that is not the source": {
			second(func(m *model) { m.announced = host(99) }), []diag.Kind{AddressNotSource}, nil,
			`{"announced":"192.168.172.99","source":"192.168.172.12"}`,
		},
		"a byte-swapped address": {
			second(func(m *model) { m.announced = netip.MustParseAddr("12.172.168.192") }), []diag.Kind{AddressSwapped}, nil,
			`{"announced":"12.172.168.192","source":"192.168.172.12"}`,
		},
		"plain and encrypted": {second(plain), []diag.Kind{MixedFraming}, []diag.Kind{MixedFraming},
			`{"cabs":["192.168.172.12"],"value":"plain"}`},
		"a wrong key": {second(func(m *model) { m.codec.Framing = otherKey }), []diag.Kind{WrongKey},
			[]diag.Kind{SealedDiffer},
			`"cabs":["192.168.172.12"]`},
	}
	var provoked []diag.Kind
	for name, test := range tests {
		provoked = slices.Concat(provoked, test.want, test.keyless)
		t.Run(name, func(t *testing.T) {
			for framing, want := range map[wire.Framing][]diag.Kind{ourKey: test.want, {}: test.keyless} {
				s, end := surveyOf(framing, 10, test.models...)
				summary := s.Summary(end)
				if diff := cmp.Diff(want, kindsOf(summary.Findings)); diff != "" {
					t.Fatalf("%v: findings (-want +got):\n%s", framing, diff)
				}
				if len(want) > 0 && framing == ourKey {
					encoded, err := json.Marshal(summary.Findings[0])
					if err != nil || !strings.Contains(string(encoded), test.details) {
						t.Errorf("%s lacks %s: %v", encoded, test.details, err)
					}
				}
				if diff := cmp.Diff(want, kindsOf(s.Current(end).Findings)); diff != "" {
					t.Errorf("%v: current findings (-want +got):\n%s", framing, diff)
				}
			}
		})
	}
	for _, kind := range Kinds() {
		if !slices.Contains(provoked, kind) {
			t.Errorf("no case provokes %s", kind)
		}
	}
}

func TestReportDescribesACab(t *testing.T) {
	s, end := surveyOf(ourKey, 10, parent())
	want := []Cab{{
		Source: host(11), Announced: host(11), Framing: Encrypted, Versions: current, DeliveryVersions: current,
		Roles: []Role{PartyHost, SettingHost, DeliveryServer}, Group: new(wire.GroupOn), EventMode: new(false),
		Recruit: &Recruit{Music: 834, Players: []string{"ＡＢＣ"}},
		Sizes: map[uint16]int{50100: len(parent().seal(&wire.StartRecruit{RecruitInfo: parent().recruit()})),
			50101: 52, 50103: 36},
		LastHeard: epoch.Add(9 * time.Second),
	}}
	if diff := cmp.Diff(want, s.Summary(end).Cabs, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if text, _ := json.Marshal(s.Summary(end)); strings.Contains(string(text), "10420007") {
		t.Errorf("the report holds a user id: %s", text)
	}
}

func TestCurrentForgetsWhatFellSilent(t *testing.T) {
	s, end := surveyOf(ourKey, 30, parent(), child(12).with(func(m *model) { m.delivery, m.until = true, 10 }))
	if got := s.Current(end); len(got.Findings) != 0 || len(got.Cabs) != 2 || len(got.Cabs[1].Roles) != 0 ||
		got.Cabs[1].Recruit != nil {
		t.Errorf("20 s after the rival stopped: %+v", got)
	}
	if got := kindsOf(s.Summary(end).Findings); !slices.Equal(got, []diag.Kind{TwoDeliveryServers}) {
		t.Errorf("the summary has %v, want the rival still", got)
	}
	if got := s.Current(end.Add(cabMemory)); len(got.Cabs) != 0 {
		t.Errorf("cabs outlive their memory: %+v", got.Cabs)
	}
}

func TestJunkDoesNotChangeWhatIsKnownOfACab(t *testing.T) {
	for _, silence := range []time.Duration{0, time.Minute} {
		s, end := surveyOf(ourKey, 10, parent())
		end = end.Add(silence)
		stray := parent().with(func(m *model) { m.codec.Framing = otherKey })
		if err := s.Hear(stray.packet(end, &wire.AdvocateDelivery{Addr: host(11)})); !errors.Is(err, wire.ErrDecrypt) {
			t.Errorf("Hear = %v", err)
		}
		if got := s.Summary(end); len(got.Findings) != 0 || got.Cabs[0].Versions != current {
			t.Errorf("after %v of silence and one stray: %+v", silence, got)
		}
	}
}

func TestACommandOnTheWrongPortTeachesNothing(t *testing.T) {
	s, packet := New(ourKey, epoch), parent().packet(epoch, &wire.SettingHostAddress{Addr: host(11)})
	packet.To = netip.AddrPortFrom(host(255), wire.DeliveryPort)
	if err := s.Hear(packet); !errors.Is(err, errWrongPort) || len(s.Summary(epoch).Cabs) != 0 {
		t.Errorf("Hear = %v, cabs %+v", err, s.Summary(epoch).Cabs)
	}
}

func forged(i int) model {
	return child(0).with(func(m *model) {
		m.source = netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
		m.announced = m.source
	})
}

func TestAFloodOfSourcesIsBoundedAndKeepsRealCabs(t *testing.T) {
	s, end := surveyOf(ourKey, 10, parent())
	for i := range 5 * maxSources {
		s.Hear(forged(i).packet(end, &wire.SettingHostAddress{Addr: host(1)}))
		if want := i + 2; want <= maxSources && len(s.sources) != want || len(s.sources) > maxSources {
			t.Fatalf("%d sources after %d forged ones", len(s.sources), i+1)
		}
	}
	if s.sources[host(11)] == nil {
		t.Error("the flood pushed out a real cab")
	}
}

func FuzzHear(f *testing.F) {
	for _, message := range parent().says(0) {
		for _, framing := range []wire.Framing{ourKey, wire.Plain()} {
			f.Add(parent().with(func(m *model) { m.codec.Framing = framing }).seal(message), message.Command().UDPPort())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, port uint16) {
		for _, framing := range []wire.Framing{ourKey, wire.Plain(), {}} {
			s := New(framing, epoch)
			for i := range 3 {
				s.Hear(&lan.Packet{
					Data: data, At: epoch.Add(time.Duration(i) * time.Second),
					From: netip.AddrPortFrom(host(11), 1), To: netip.AddrPortFrom(host(255), port),
				})
			}
			if _, err := json.Marshal(s.Summary(epoch.Add(time.Minute))); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func BenchmarkHearARepeatedRecruit(b *testing.B) {
	s, end := surveyOf(ourKey, 10, parent())
	packet := parent().packet(end, &wire.StartRecruit{RecruitInfo: parent().recruit()})
	b.ReportAllocs()
	for b.Loop() {
		s.Hear(packet)
	}
}
